"""What all triggers share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from robotlab import limits
from robotlab.connector import Event
from robotlab.errors import Refused
from robotlab.network.approval import Approval
from robotlab.network.network import Network, networks_within
from robotlab.questions.model import ANYONE
from robotlab.registry import Workflow
from robotlab.services.policy import check_is_active
from robotlab.services.starting import RunInput, Startable
from robotlab.store.database import Database
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode


def network_of(name: str, task: str, function: Callable[..., Any], idempotent: bool) -> Network:
    """A function has no allowlist to set, so a robot that it runs keeps its own tools."""
    return Network(name).task(task, function, idempotent=idempotent, tools="inherit", mcp="inherit")


@dataclass(frozen=True, kw_only=True)
class Trigger(Startable):
    """Turns something that happened into a `RunInput`, for `start_run`."""

    #: What it adds to `Connector.needs`.
    needs: ClassVar[tuple[str, ...]] = ()
    workflow: Workflow
    allow: Sequence[str] = (ANYONE,)

    @property
    def label(self) -> str:
        """As people write it."""
        return self.name

    @property
    def help(self) -> str:
        """Its line in `help`, if people can start it."""
        return ""

    def validate(self, database: Database) -> None:
        """At loading. Raises `ValueError` for a mistake in its graph, its audiences or its room."""
        self.workflow.network.pipeline  # noqa: B018 (building the graph checks it)
        database.directory.check_audience(self.allow, trusted=True)
        for network in networks_within(self.workflow.network):
            for task in network.tasks.values():
                if isinstance(task.member, Approval):
                    database.directory.check_audience(task.member.audience, trusted=True)
        if self.workflow.room:
            database.connectors.room(self.workflow.room)

    def allows(self, uow: UnitOfWork, by: str | None) -> bool:
        try:
            self.check_allowed(uow, by)
        except Refused:
            return False
        return True

    def check_allowed(self, uow: UnitOfWork, by: str | None) -> None:
        check_is_active(uow, by or "")
        if (
            by is not None
            and ANYONE not in self.allow
            and by not in uow.directory.resolve(self.allow, uow.now)
        ):
            raise Refused(f"{self.label} is only for {', '.join(self.allow)}.")

    def read(
        self, uow: UnitOfWork, by: str | None, text: str, named: Mapping[str, Any] | None = None
    ) -> RunInput:
        """What someone asks for by naming it. Raises `Refused` or `UsageError`."""
        self.check_allowed(uow, by)
        params = dict(named or {})
        limits.check_length(text + "".join(map(str, params.values())), "The command")
        return self.parse(uow, by, text, params)

    def parse(self, uow: UnitOfWork, by: str | None, text: str, params: dict[str, Any]) -> RunInput:
        """A network takes its text as one message."""
        text = params.pop("message", text)
        return RunInput(f"{self.label} {text}".strip(), text.strip(), encode(params))


class Listener(Trigger):
    """The router offers it each event that has a sender, before anything else looks at that."""

    def hear(self, uow: UnitOfWork, connector: str, event: Event, by: str) -> bool:
        """Returns whether it keeps the event to itself.

        An event that nothing keeps is not stored, so a run that is started on the way past needs
        `uow.event` in its idempotency key.
        """
        raise NotImplementedError
