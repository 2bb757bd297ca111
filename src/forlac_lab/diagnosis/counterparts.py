"""Joints that do the same job, such as a robot's knees. Each is a yardstick for the others."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from forlac_core.arrays import Array
from forlac_core.profile import Profile
from forlac_lab.diagnosis.timing import spans
from forlac_mrac.estimator.stuck import AT_STOP
from forlac_mrac.reference.body.skeleton import skeleton_of

_STRIDE = 1.0  # s, at least
_STILL, _STRIDING = 0.005, 0.04  # rad: the standard deviation of an angle over that time
_LOOK = 0.02  # s between the samples that are looked at


def counterparts_in_legs(profile: Profile) -> dict[int, list[int]]:
    """For each joint of a leg, those at the same place in the other legs."""
    skeleton = skeleton_of(profile)
    legs = [skeleton.chain(foot) for foot in skeleton.feet]
    return {
        joint: others
        for leg in legs
        for place, joint in enumerate(leg)
        if (others := [x[place] for x in legs if len(x) == len(leg) and x[place] != joint])
    }


def stuck(profile: Profile, time: Array, position: Array, period: float) -> np.ndarray:
    """Whether a joint stands still while its counterparts stride: shape (samples, joints).

    The controller tells this by its references, which a bag need not have.
    """
    every = max(round(_LOOK / period), 1)
    size, angles = round(_STRIDE / (every * period)) | 1, position[::every]
    mean, square = (uniform_filter1d(x, size, axis=0) for x in (angles, angles**2))
    spread, found = np.sqrt(np.abs(square - mean**2)), np.zeros(angles.shape, bool)
    low, high = profile.column("range").T
    still = (spread < _STILL) & (low + AT_STOP < mean) & (mean < high - AT_STOP)
    for joint, others in counterparts_in_legs(profile).items():
        striding = spread[:, others].min(1) > _STRIDING
        for first, end in spans(still[:, joint]):
            if striding[first:end].sum() >= size:
                found[first + striding[first:end].argmax() : end, joint] = True
    found = maximum_filter1d(found, size + 4, axis=0)
    return np.asarray(np.repeat(found, every, axis=0)[: len(time)])
