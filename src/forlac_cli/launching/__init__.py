"""From launch arguments to running nodes, under `forlac run` and `ros2 launch`."""
