"""A running controller's health report: the estimate's verdicts, and what the supervisor saw."""

from typing import Any

from forlac_mrac.controller import Controller
from forlac_mrac.estimator.windows import has_gap
from forlac_mrac.supervision.supervisor import Supervisor
from forlac_mrac.verdicts import UNSEEN, Assessment, JointHealth, Verdict

__all__ = ["ControllerHealth", "Health", "JointHealth", "Verdict"]


class ControllerHealth(Assessment):
    """Of a controller that has no supervisor."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        super().__init__(controller.profile, controller.estimator)

    def joint(self, j: int) -> JointHealth:
        controller = self._controller
        if problem := controller.encoders.problem(j):
            return JointHealth(Verdict.SUSPECT, problem)
        if not controller.estimator:
            reason = f"there is no reference model: {controller.why_no_estimator}"
            return JointHealth(Verdict.UNKNOWN, reason)
        return self.judge(j, controller.health_threshold[j])

    def texts(self) -> dict[str, str]:
        return {name: str(self.joint(j)) for j, name in enumerate(self._names)}

    def estimates(self) -> dict[str, Any]:
        """As `forlac evaluate --json` prints them."""
        return self.written([self.joint(j) for j in range(len(self._names))])


class Health(ControllerHealth):
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        super().__init__(supervisor.controller)

    def joint(self, j: int) -> JointHealth:
        supervisor = self._supervisor
        if supervisor.states_stale():
            return JointHealth(Verdict.UNKNOWN, "there are no usable joint states")
        if supervisor.strain.stalled[j] and not self._controller.encoders.problem(j):
            return JointHealth(Verdict.SUSPECT, "it is stalled, and its torque has been eased off")
        found = super().joint(j)
        if found is UNSEEN:
            return found._replace(reason=self._why_unseen() or found.reason)
        if found.faults and not found.beyond_help and supervisor.strain.spent[j]:
            return found._replace(reason=f"{found.reason}, torque reserve spent", beyond_help=True)
        return found

    def numbers(self, j: int) -> dict[str, float]:
        """What /diagnostics holds for a joint."""
        numbers = {"velocity_lag": self._controller.encoders.joints["lag"][j]}
        for quantity, k in self.quantities.items():
            numbers |= {quantity: self.values[j, k], f"{quantity}_sigma": self.sigmas[j, k]}
        return {name: float(f"{number:.4g}") for name, number in numbers.items()}

    def _why_unseen(self) -> str | None:
        supervisor = self._supervisor
        rate = supervisor.states.rate.hertz
        if rate and has_gap(1 / rate, self._controller.profile.period):
            return f"the joint states come at {rate:.0f} Hz, too seldom to learn from"
        if supervisor.punctuality.late_share > 0.05:
            return "the joint states come late and in bursts, so nothing is learned from them"
        return None if supervisor.armed else "it is not driven"
