"""A training job, and the header by which a checkpoint knows its own."""

import json
from pathlib import Path
from typing import Any

from forlac_core.arrays import unpack
from forlac_core.errors import ForlacError
from forlac_core.files import Schema, validate
from forlac_core.model import check_format
from forlac_core.profile import Profile
from forlac_policy.sac.recipe import Recipe

CHECKPOINT, CHECKPOINT_FORMAT = "checkpoint.npz", 2
_FILES = {"mjcf", "urdf"}  # a body may move between a checkpoint and its resumption


class Job(Schema):
    profile: Profile
    recipe: Recipe
    steps: int
    seed: int
    sampled: bool = False  # the deployed policy draws its actions
    device: str = "cpu"
    threads: int = 1

    def identity(self) -> dict[str, Any]:
        """What must not change between a checkpoint and its resumption."""
        profile = {"model": True, "body": _FILES, "task": {"steps"}}
        skipped: Any = {"threads": True, "profile": profile}
        return self.model_dump(mode="json", exclude=skipped)

    def header(self) -> str:
        return json.dumps({"format": CHECKPOINT_FORMAT, "job": self.identity()})

    def resuming(self, checkpoint: Path) -> "Job":
        """This job as the checkpoint goes on with it, or an error if it is another's."""
        state = unpack(checkpoint.read_bytes(), checkpoint)
        if "header" not in state:
            raise ForlacError(f"{checkpoint}: not a checkpoint of forlac")
        header = json.loads(state["header"].item())
        check_format(header["format"], CHECKPOINT_FORMAT, checkpoint)
        ours, theirs = self.model_dump(mode="json"), header["job"]
        body, their_body = ours["profile"]["body"] or {}, theirs["profile"]["body"]
        reward, their_reward = (job["profile"]["task"]["reward"] for job in (ours, theirs))
        their_body |= {key: body.get(key) for key in _FILES}
        if header["format"] == 1:  # what it did without saying, and a default that it wrote out
            their_reward["along"], their_body["keyframe"] = "x", False
            if their_body["torso"] == "torso" and not body.get("torso"):
                their_body["torso"] = None
        # A run keeps these two, unless the profile says otherwise.
        if "along" not in self.profile.task.reward.model_fields_set:
            reward["along"] = their_reward["along"]
        if self.profile.body and "keyframe" not in self.profile.body.model_fields_set:
            body["keyframe"] = their_body["keyframe"]
        # Validation fills in the keys that were added since the checkpoint was made.
        job, made = validate(Job, ours, "the job"), validate(Job, theirs, checkpoint).identity()
        if changed := [key for key, value in job.identity().items() if made[key] != value]:
            raise ForlacError(f"{checkpoint} was made with another {' and '.join(changed)}")
        return job
