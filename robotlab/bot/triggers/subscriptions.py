"""Events between bots: `Transaction.emit` starts a run of each function that `Bot.on` has."""

import re
from dataclasses import dataclass
from typing import Any

from robotlab.bot.triggers.automatic import Automatic, stored_params
from robotlab.errors import UsageError
from robotlab.services.starting import RunInput, next_depth, start_run
from robotlab.store.records import Run
from robotlab.store.unit_of_work import UnitOfWork


@dataclass(frozen=True, kw_only=True)
class Subscription(Automatic):
    event: str

    def __post_init__(self) -> None:
        _check_name(self.event)

    @property
    def description(self) -> str:
        return f"On the event {self.event}"

    def trial(self, now: float, params: Any, event: str | None = None) -> RunInput:
        return super().trial(now, params, self.event)


def emit(
    uow: UnitOfWork, event: str, data: Any, about: Run | None, emitter: Run | None, title: str
) -> list[str]:
    """Returns the ids of the runs that it started."""
    _check_name(event)
    if not (listeners := [one for one in uow.registry.all(Subscription) if one.event == event]):
        return []
    params = stored_params(data() if callable(data) else data, event)
    depth = next_depth(uow, emitter, f"The event {event} was not emitted")

    def start(one: Subscription) -> str:
        thread = about.room if about and not one.workflow.room else None
        given = RunInput(
            title or f"{one.name} on {event}",
            params=params,
            thread=thread,
            heading=False,
            depth=depth,
        )
        return start_run(uow, one.workflow, given, None)

    return [start(one) for one in listeners]


def _check_name(event: str) -> None:
    if not isinstance(event, str) or not re.fullmatch(r"[\w.:/-]{1,100}", event):
        raise UsageError(
            f'{str(event)[:100]!r} cannot name an event. Use one word, such as "deploy.finished".'
        )
