"""A load that is on from the start, which the estimator may take for a loss in every motor.

A robot moves alike if its mass, its motors and its friction are all scaled together. For a slight
loss the load is far likelier, so the history is scaled back.
"""

import numpy as np

from forlac_core.arrays import Array
from forlac_lab.diagnosis.findings import SECOND
from forlac_lab.diagnosis.recording import Recording
from forlac_lab.diagnosis.replay import History
from forlac_mrac.estimator.quantities import MOTOR

_SLIGHT = 0.75, 0.93  # of their strength
_FIRST_STRIDES, _FIRST_WALK = 3.0, 12.0  # s of walking
DOUBT = 0.25  # of such a load


def seeming_strength(recording: Recording, history: History) -> float:
    """That of all motors, where a load explains it better; else 1."""
    walked = np.interp(
        history.time, recording.time, np.cumsum(recording.walking) * recording.period
    )
    common = _common(history)[walked <= _FIRST_WALK]
    if not (slight := common < _SLIGHT[1]).any():
        return 1.0
    first = int(slight.argmax())
    seen_to_happen = np.isfinite(history.jumped[max(first - 1, 0) : first + 1]).any()
    strength = float(np.median(common[first : first + 5 * SECOND]))
    if (seen_to_happen and walked[first] > _FIRST_STRIDES) or strength < _SLIGHT[0]:
        return 1.0
    return strength if strength < _SLIGHT[1] else 1.0


def as_a_load(history: History, strength: float, mass: float) -> History:
    """`mass` is the file's, in kg."""
    if strength == 1:
        return history
    scale = np.clip(_common(history), strength, 1.0)  # it comes back when the load is taken off
    values = history.values / scale[:, None, None]
    load, (payload, sigma) = mass * (1 / scale - 1), history.payload.T
    doubt = np.hypot(sigma, DOUBT * mass * (1 / strength - 1))
    payloads = np.column_stack([load + payload / scale, doubt])
    found = min(int(np.argmax(scale < _SLIGHT[1])) + SECOND, len(scale) - 1)
    payloads[:found] = payloads[found]
    return history._replace(values=values, payload=payloads)


def _common(history: History) -> Array:
    """The motors' median strength, over that which the estimate started from."""
    motors = history.values[:, :, MOTOR]
    return np.asarray(np.median(motors, axis=1) / np.median(motors[0]))
