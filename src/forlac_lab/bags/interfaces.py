"""Every topic and service of the stack: for the recorder, the bag reader and the manual.

A test compares this list with the graph of the running nodes.
"""

from typing import NamedTuple

from forlac_mrac.parameters import COLUMNS

_JOINTS, _SWITCH, _TRIGGER = (
    "sensor_msgs/msg/JointState",
    "std_srvs/srv/SetBool",
    "std_srvs/srv/Trigger",
)
_HEALTH = {
    "motor": "Motor strength over nominal",
    "stiffness": "Stiffness over nominal; with no nominal, its change in N·m/rad",
    "damping": "Damping over nominal; with no nominal, its change in N·m·s/rad",
    "dry_friction": "Change of dry friction, in N·m",
}
_SIGNALS = ("the angle", "the velocity", "the smoothed sign of the velocity")
_GAINS = {
    "inner": ("The PD loop's gain on", ("the reference", *_SIGNALS)),
    "outer": ("The compensation's gain on", ("the PD loop's torque", *_SIGNALS)),
}


class Interface(NamedTuple):
    name: str
    type: str
    text: str
    recorded: bool = True
    usual: bool = True  # a simulation with the default settings has it


TOPICS = (
    Interface(
        "joint_states",
        _JOINTS,
        "From the robot: position [rad], velocity [rad/s] and, if it has it, effort [N·m]",
    ),
    Interface(
        "imu",
        "sensor_msgs/msg/Imu",
        "From the robot: orientation, angular velocity and specific force, in the sensor's frame",
    ),
    Interface(
        "odom",
        "nav_msgs/msg/Odometry",
        "From the robot: the torso's pose, z above the ground; the twist in the torso's frame",
    ),
    Interface(
        "cmd_vel",
        "geometry_msgs/msg/Twist",
        "To the policy: forward and sideways [m/s], and turning [rad/s]",
        usual=False,
    ),
    Interface(
        "joy", "sensor_msgs/msg/Joy", "To the policy: a gamepad's sticks and buttons", usual=False
    ),
    Interface(
        "robot_description",
        "std_msgs/msg/String",
        "Latched: the profile's URDF, if any",
        usual=False,
    ),
    Interface("joint_references", _JOINTS, "From the policy: position [rad]"),
    Interface("joint_commands", _JOINTS, "From the controller: effort [N·m]"),
    Interface(
        "motor_commands",
        _JOINTS,
        "With `command_form:=pd`: [targets and gains](drivers.md#motors-that-close-the-loop)",
        usual=False,
    ),
    Interface(
        "driver_fault",
        "std_msgs/msg/String",
        "Optional, from the robot: why it must not be driven, or empty if it may be",
        usual=False,
    ),
    Interface(
        "joint_command_array",
        "std_msgs/msg/Float64MultiArray",
        "The efforts of `joint_commands` in the order of `array_order`, if that is set",
        recorded=False,
    ),
    Interface(
        "controller/state",
        "std_msgs/msg/UInt8",
        "0 disarmed, 1 ramping, 2 active, 3 damping, 4 limp, 5 stopped, 6 rising, 7 standing, "
        "8 lowering, 9 halting",
    ),
    Interface(
        "controller/armed",
        _JOINTS,
        "`armed` is 1 while the references drive, and a policy's memory restarts with it; "
        "`halting` is 1 while the policy should stop walking",
    ),
    Interface(
        "controller/estimate",
        _JOINTS,
        "[The whole estimate](health.md#the-estimate), once a policy step",
    ),
    Interface("controller/error", _JOINTS, "Reference minus position [rad]"),
    Interface(
        "controller/saturation",
        _JOINTS,
        "Torque wanted beyond the effort limit, as a share of it; a mean over about 1 s",
    ),
    Interface("controller/delay", "std_msgs/msg/Float64", "The estimated actuation delay [s]"),
    *(Interface(f"controller/health/{name}", _JOINTS, text) for name, text in _HEALTH.items()),
    *(
        Interface(f"controller/gains/{side}/{column}", _JOINTS, f"{text} {signal}")
        for side, (text, signals) in _GAINS.items()
        for column, signal in zip(COLUMNS, signals, strict=True)
    ),
    Interface(
        "simulator/fallen",
        "std_msgs/msg/Bool",
        "Whether the robot has fallen; once a second",
        recorded=False,
    ),
    Interface(
        "/diagnostics",
        "diagnostic_msgs/msg/DiagnosticArray",
        "The controller's state, each joint's health, the simulator's falls and late commands",
    ),
    Interface("/clock", "rosgraph_msgs/msg/Clock", "Simulated time, at the policy's rate"),
)
SERVICES = (
    Interface("controller/enable", _SWITCH, "Arm or disarm; a refusal gives the reason"),
    Interface("controller/stand", _TRIGGER, "Stand up, or stop walking and stand still"),
    Interface("controller/lie_down", _TRIGGER, "Lie down, and disarm"),
    Interface("controller/stop", _TRIGGER, "Latch the emergency stop: zero torque"),
    Interface(
        "controller/emergency_stop",
        _SWITCH,
        "True latches the emergency stop. False releases it, and is refused if it is not latched",
    ),
    Interface(
        "controller/reset",
        _TRIGGER,
        "Forget what was learned, and what was found about the sensors",
    ),
    Interface("controller/save", _TRIGGER, "Write what was learned to the file `memory`"),
    Interface(
        "controller/save_baseline",
        _TRIGGER,
        "Save, and measure faults against this state from now on",
    ),
    Interface(
        "unitree/release",
        _TRIGGER,
        "Take the motors from [Unitree's motion service](hardware.md). A Go2 lies down first",
        usual=False,
    ),
    Interface("simulator/pause", _SWITCH, "Sets the parameter `paused`"),
    Interface("simulator/reset", _TRIGGER, "Stand the robot up; time goes on and faults stay"),
)
