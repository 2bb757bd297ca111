"""Telling the log why an input of the controller is of no use."""

from forlac_core.ros.node import RobotNode
from forlac_core.signals.joints import JointReader
from forlac_mrac.checks.inputs import Input
from forlac_mrac.checks.torso import TorsoInput
from forlac_mrac.supervision.supervisor import Supervisor


class InputWarnings:
    def __init__(
        self, node: RobotNode, supervisor: Supervisor, states: JointReader, references: JointReader
    ) -> None:
        self._node, self._supervisor = node, supervisor
        self._states, self._references = states, references
        self._seen: dict[str, int | None] = {}  # each topic's last news, at the last review
        self._ignored = 0

    def review(self, waiting: bool) -> None:
        """Call twice a second. `waiting` is lock-step's, for a policy step's other messages."""
        node, supervisor = self._node, self._supervisor
        if not waiting:
            self._explain(supervisor.states, self._states)
        self._warn_of_second_publishers()
        self._explain(supervisor.references, self._references)
        for torso in supervisor.torsos.values():
            if torso.flaw:
                self._explain(torso)
            elif (
                problem := torso.problem or self._lowness(torso)
            ) and problem != supervisor.reason:
                node.warn_of_topic(torso.topic, f"keeps the controller from arming: {problem}")

    def _lowness(self, torso: TorsoInput) -> str | None:
        return None if self._node.profile.can_lie else torso.lowness

    def _warn_of_second_publishers(self) -> None:
        node = self._node
        ignored_before, self._ignored = self._ignored, self._states.publishers.ignored
        # A driver may split the joints over several publishers.
        whole = set(node.profile.driver_names) <= set(self._states.last_names)
        if self._ignored > ignored_before:
            node.warn_of_topic(
                "joint_states", "has a second publisher, whose messages are left out"
            )
        for topic in ["joint_states"] * whole + ["joint_references", *self._supervisor.torsos]:
            if node.count_publishers(node.resolve_topic_name(topic)) > 1:
                node.warn_of_topic(topic, "has a second publisher")

    def _explain(self, source: Input, reader: JointReader | None = None) -> None:
        news_before, self._seen[source.topic] = self._seen.get(source.topic), source.news_at
        if source.news_at is not None and source.news_at != news_before:
            return
        if source.flaw:
            self._node.warn_of_topic(source.topic, source.flaw)
        elif reader and (source.topic == "joint_states" or self._references_lack()):
            self._node.warn_of_missing(source.topic, reader.missing, reader.last_names)

    def _references_lack(self) -> bool:
        """While the states' clock stands still, so does the references' age."""
        supervisor = self._supervisor
        return not supervisor.references.heard or supervisor.references_stale() is not None
