"""What passes between a robot and the stack: joints, motors, the IMU and the torso."""
