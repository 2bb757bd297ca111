"""Left and right swapped: what becomes of an observation and of an action.

The joints' partners follow from the body. The observation's follow from showing the pipeline
random moments and their mirror images, so a new term needs no rule of its own.
"""

from collections.abc import Callable, Mapping, Sequence

import mujoco
import numpy as np
from scipy.spatial.distance import cdist

from forlac_core.arrays import Array
from forlac_core.errors import ForlacError
from forlac_core.policies.description import Description
from forlac_core.policies.pipeline import Pipeline
from forlac_core.policies.terms import GaitPhase
from forlac_core.profile import Profile
from forlac_core.signals.torso import Torso
from forlac_lab.training.gait import Feet
from forlac_policy.sac.environments import Mirror, Swap
from forlac_sim.faults import FAULTS
from forlac_sim.plant import Plant

Truth = Callable[[Torso, Array, Mapping[str, Array]], list[Array]]
_PLACE = np.array([1, -1, 1])  # in the torso's frame; an axis of rotation takes the opposite signs
_TORSO = np.array(Torso(1, -1, 1, -1, 1, -1, 1, 1, -1, 1, -1, 1, -1))
_COMMAND = np.array([1, -1, -1])
_ROBOTS, _STEPS, _TOLERANCE = 4, 64, 0.01


def find_mirror(
    profile: Profile, plant: Plant, feet: Feet, kinds: Sequence[str], truth: Truth
) -> Mirror:
    """`truth` gives the entries that follow the policy's, from faults of these `kinds`."""

    def require(holds: object, what: str) -> None:
        if not holds:
            raise ForlacError(f"recipe: mirror: {what} of profile {profile.name} is not symmetric")

    joints, partners, error = _partners(plant, feet)
    require(error < _TOLERANCE, "the body")
    require(np.allclose((feet.phases[partners] - feet.phases) % 1, 0.5), "the gait")
    servos = np.array([*profile.k0, profile.column("effort")])
    require(np.allclose(servos, servos[:, joints.source]), "a gain or a limit")

    description, names = profile.described(), profile.names
    driven = [names.index(name) for name in description.action.joints]
    require(set(joints.source[driven]) == set(driven), "the choice of driven joints")
    actions = Swap(np.array([driven.index(j) for j in joints.source[driven]]), joints.sign[driven])

    rng, seen, images = np.random.default_rng(0), [], []
    pipeline = Pipeline(description, names, _ROBOTS)
    other = Pipeline(_half_a_stride_on(description), names, _ROBOTS)
    for _ in range(_STEPS):
        state = rng.uniform(-0.5, 0.5, (_ROBOTS, len(_TORSO)))
        torso, image = Torso._make(state.T), Torso._make((state * _TORSO).T)
        position, velocity, strength = rng.uniform(-1, 1, (3, _ROBOTS, len(names)))
        command, heights = rng.uniform(-1, 1, (_ROBOTS, 3)), rng.random((_ROBOTS, len(partners)))
        levels = {kind: rng.random(position.shape) for kind in kinds}
        swapped = {kind: _swapped(kind, level, joints) for kind, level in levels.items()}
        ours = pipeline.observe(torso, position, velocity, command, strength)
        theirs = other.observe(
            image,
            joints(position),
            joints(velocity),
            command * _COMMAND,
            strength[:, joints.source],
        )
        seen.append(np.hstack([ours, *truth(torso, heights, levels)]))
        images.append(np.hstack([theirs, *truth(image, heights[:, partners], swapped)]))
        action = rng.uniform(-1, 1, (_ROBOTS, len(driven)))
        require(np.allclose(joints(pipeline.act(action)), other.act(actions(action))), "the action")
    observations, error = _match(np.vstack(images).T, np.vstack(seen).T)
    require(error < 1e-6, "the observation")
    return Mirror(observations, actions)


def _match(images: Array, originals: Array) -> tuple[Swap, float]:
    """For each row of `images`, the nearest of ±`originals`; and the largest such distance."""
    distances = cdist(images, np.vstack((originals, -originals)))
    negated, source = np.divmod(distances.argmin(1), len(originals))
    return Swap(source, 1.0 - 2 * negated), float(distances.min(1).max())


def _partners(plant: Plant, feet: Feet) -> tuple[Swap, np.ndarray, float]:
    """Of the joints and of the feet, with all angles at zero; and the worst misfit."""
    data = mujoco.MjData(plant.model)
    mujoco.mj_kinematics(plant.model, data)
    origin, frame = data.xpos[plant.torso_id], data.xmat[plant.torso_id].reshape(3, 3)
    anchors = (data.xanchor[plant.joint_ids] - origin) @ frame
    axes = data.xaxis[plant.joint_ids] @ frame
    alignment = (axes * -_PLACE) @ axes.T
    misfit = cdist(anchors * _PLACE, anchors) + 1 - np.abs(alignment)
    source = misfit.argmin(1)
    joints = Swap(source, np.sign(alignment[np.arange(len(source)), source]))
    places = (feet.places(data.xpos, data.xmat) - origin) @ frame
    apart = cdist(places * _PLACE, places)
    partners = np.array([row.argmin() for row in apart], np.intp)
    return joints, partners, max(row.min() for row in (*misfit, *apart))


def _swapped(kind: str, level: Array, joints: Swap) -> Array:
    return joints(level) if FAULTS[kind].amount.key == "offset" else level[:, joints.source]


def _half_a_stride_on(description: Description) -> Description:
    """In a mirror the other foot leads, as it would half a period later."""
    terms = [
        term.model_copy(update={"start": term.start + term.period / 2})
        if isinstance(term, GaitPhase)
        else term
        for term in description.observation
    ]
    return description.model_copy(update={"observation": tuple(terms)})
