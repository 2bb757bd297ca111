"""The torso as a policy sees it: from `imu`, from `odom`, or from both."""

from forlac_core.profile import Profile
from forlac_core.signals.imu import Imu
from forlac_core.signals.torso import Torso

_UNSEEN = Torso()


def policy_sensors(profile: Profile) -> list[str]:
    """Those of the robot's sensors that its policy reads. The IMU is preferred for attitude."""
    description = profile.described()
    attitude = "imu" if "imu" in profile.sensors else "odom"
    wanted = {attitude: description.uses("attitude")}
    return [s for s in profile.sensors if wanted.get(s) or (s == "odom" and description.uses(s))]


def fuse(odom: Torso | None = None, imu: Imu | None = None) -> Torso:
    """Place and velocity from the odometry; orientation and angular velocity from the IMU."""
    odom = odom or _UNSEEN
    if not imu:
        return odom
    return Torso(*odom.position, *imu.orientation, *odom.linear_velocity, *imu.angular_velocity)
