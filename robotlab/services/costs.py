"""What model calls have cost, by command and day."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from robotlab.store.records import ModelUsage
from robotlab.store.unit_of_work import UnitOfWork

#: For calls outside any run, as in a route or a repeating function.
NO_COMMAND = "(no command)"


@dataclass(frozen=True)
class Cost:
    command: str
    model: str
    calls: int
    #: Those whose price is unknown, and so is not in `dollars`.
    unpriced_calls: int
    input_tokens: int
    output_tokens: int
    dollars: float


def add(
    uow: UnitOfWork, command: str, model: str, tokens: tuple[int, int], dollars: float | None
) -> None:
    day = day_of(uow.now)
    usage = uow.tx.get(ModelUsage, day, command, model)
    usage = usage or ModelUsage(day=day, command=command, model=model)
    usage.calls += 1
    usage.unpriced_calls += dollars is None
    usage.input_tokens += tokens[0]
    usage.output_tokens += tokens[1]
    usage.dollars += dollars or 0.0
    uow.tx.put(usage)


def by_command(uow: UnitOfWork, first_day: str = "") -> list[Cost]:
    """The dearest first."""
    sums = uow.tx.sum_usage(first_day)
    found = [
        Cost(command, model, int(calls), int(unpriced), int(sent), int(received), dollars)
        for command, model, calls, unpriced, sent, received, dollars in sums
    ]
    return sorted(found, key=lambda cost: (-cost.dollars, cost.command, cost.model))


def day_of(at: float, days_before: int = 0) -> str:
    return (datetime.fromtimestamp(at, UTC).date() - timedelta(days_before)).isoformat()
