"""What robots and people have in common: they are tasks, bus peers and users of memory."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from robotlab.assignment import current_assignment
from robotlab.memory import Memory
from robotlab.results import FlowResult, RobotResult


class Member(ABC):
    #: People take no `max_concurrent_robots` slot, and a task's timeout is their deadline.
    is_person = False

    def __init__(
        self, name: str, *, bus: Any = None, memory: Memory | Mapping[str, Any] | None = None
    ) -> None:
        self.name = name
        self.bus = bus
        self.memory = memory if isinstance(memory, Memory) else Memory(memory)

    @abstractmethod
    async def run(self, message: str, **context: Any) -> RobotResult:
        """Answer one message."""

    async def call(self, result: FlowResult) -> FlowResult:
        """Do this member's task in a network. Override it to route: see `FlowResult.activate`."""
        context = self.extract_run_context(result)
        return result.continue_with(await self.run(context.pop("message"), **context))

    def extract_run_context(self, result: FlowResult) -> dict[str, Any]:
        """The arguments for `run` in this task: `message` and the run's parameters."""
        if assignment := current_assignment():
            return {**assignment.params, "message": assignment.message}
        return {**result.context.get("run_params", {}), "message": str(result)}

    def revive(self, result: RobotResult) -> RobotResult:
        """Restore what a trip through JSON took from one of this member's results."""
        return result

    def join_poller_group(self, group: str) -> None:
        """Handle bus messages in the named lane."""
        self.poller_group = group
