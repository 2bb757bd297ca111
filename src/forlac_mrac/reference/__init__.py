"""Reference models: what the healthy robot would have needed for the motion that was seen."""

from forlac_core.errors import ForlacError
from forlac_core.profile import Profile
from forlac_mrac.checks.encoders import Encoders
from forlac_mrac.reference.base import ReferenceModel
from forlac_mrac.reference.fitted import FittedModels
from forlac_mrac.reference.learned import LearnedModel


def choose_reference(
    wanted: str, profile: Profile, fitted: FittedModels | None, encoders: Encoders
) -> tuple[ReferenceModel | None, str]:
    """The model that the parameter `reference_model` asks for, or why there is none.

    `auto` prefers `body`, unless there is a `learned` one and no IMU.
    """
    if wanted == "none":
        return None, "reference_model is none"
    unfitted, unfit = "the model folder has no fitted one: run `forlac identify`", ""
    if wanted == "body" or (wanted == "auto" and ("imu" in profile.sensors or not fitted)):
        try:
            from forlac_mrac.reference.body import BodyReference  # MuJoCo takes 0.1 s to import

            return BodyReference(profile, encoders), ""
        except ForlacError as error:
            unfit = f"the body cannot serve, for {error}"
    if fitted and wanted != "body":
        return LearnedModel(profile, fitted), ""
    if wanted == "auto":
        return None, f"{unfit}, and {unfitted}"
    raise ForlacError(f"reference_model: {unfit or unfitted}")
