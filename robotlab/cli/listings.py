"""`questions`, `runs`, `failures` and `costs`, as tables and as JSON."""

import shlex
import time
from collections.abc import Callable
from dataclasses import asdict
from itertools import islice
from typing import Any, TypeVar

from robotlab.cli.database import open_database
from robotlab.cli.output import remark, show, show_json, show_table
from robotlab.config import Config
from robotlab.services.costs import by_command, day_of
from robotlab.services.policy import OPERATOR
from robotlab.services.views.failures import Failure, list_failures
from robotlab.services.views.questions import QuestionInfo, list_questions
from robotlab.services.views.runs import RunInfo, find, listing
from robotlab.services.views.timeline import Moment
from robotlab.services.views.timeline import timeline as moments_of
from robotlab.store.protocol import StoreMissing
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.text import one_line
from robotlab.times.periods import timestamp

T = TypeVar("T")
_TIMES = ("at", "created_at", "finished_at", "deadline")


async def questions(config: Config, run: str | None, person: str | None, *, as_json: bool) -> None:
    found = await _list(config, lambda uow: list_questions(uow, run, person, None))
    if as_json:
        show_json([_as_json(question) for question in found])
    elif found:
        rows = [
            [q.id, q.run or "", _waiting_for(q), _time(q.deadline), q.form, _question(q)]
            for q in found
        ]
        show_table(["ID", "RUN", "WAITING FOR", "DEADLINE", "FORM", "QUESTION"], rows)
    else:
        remark("No question is open.")


async def runs(config: Config, status: str | None, limit: int, *, as_json: bool) -> None:
    found = await _list(config, lambda uow: list(islice(listing(uow, OPERATOR, status), limit + 1)))
    if as_json:
        show_json([_as_json(run) for run in found[:limit]])
    elif found:
        rows = [
            [run.id, run.status, _time(run.created_at), run.requester or "", _run(run)]
            for run in found[:limit]
        ]
        show_table(["ID", "STATUS", "STARTED", "BY", "COMMAND"], rows)
    else:
        remark(f"No run is {status}." if status else "There are no runs.")
    if len(found) > limit:
        remark(f"These are the newest {limit}. For more, raise --limit.")


async def timeline(config: Config, typed_id: str, *, as_json: bool) -> None:
    def look(uow: UnitOfWork) -> tuple[RunInfo, list[Moment]]:
        run = find(uow, OPERATOR, typed_id)
        return run, moments_of(uow, run.id)

    async with open_database(config) as database:
        run, moments = await database.read(look)
    if as_json:
        show_json(_as_json(run) | {"timeline": [_as_json(moment) for moment in moments]})
        return
    show(f"{run.id}  {run.status}  {_run(run)}\n")
    rows = [[_time(m.at), m.what, m.by or "", m.via or "", m.detail] for m in moments]
    show_table(["TIME", "WHAT", "BY", "VIA", "DETAIL"], rows)


async def failures(config: Config, limit: int, *, as_json: bool) -> None:
    found = await _list(config, lambda uow: list_failures(uow, limit + 1))
    if as_json:
        show_json([_as_json(failure) for failure in found[:limit]])
    elif found:
        rows = [
            [shlex.quote(f.id), f.kind, _time(f.at), f.via, one_line(f.what, 80), f.error]
            for f in found[:limit]
        ]
        show_table(["ID", "KIND", "TIME", "VIA", "WHAT", "ERROR"], rows)
        remark("Once the cause is mended, try one again with: robotlab redo ID")
    else:
        remark("No message is undeliverable, and no event is dead-lettered.")
    if len(found) > limit:
        remark(f"These are the newest {limit}. For more, raise --limit.")


async def costs(config: Config, days: int, *, as_json: bool) -> None:
    first_day = day_of(time.time(), days - 1)
    found = await _list(config, lambda uow: by_command(uow, first_day))
    if as_json:
        show_json([asdict(cost) for cost in found])
    elif found:
        rows = [
            [
                c.command,
                c.model,
                *map(str, (c.calls, c.input_tokens, c.output_tokens)),
                "unknown" if c.unpriced_calls == c.calls else f"{c.dollars:.4f}",
            ]
            for c in found
        ]
        show_table(["COMMAND", "MODEL", "CALLS", "INPUT", "OUTPUT", "DOLLARS"], rows)
        remark(f"Since {first_day}, in UTC: ${sum(cost.dollars for cost in found):.4f}.")
        if unpriced := sum(cost.unpriced_calls for cost in found):
            remark(
                f"Calls whose price is unknown, and so is left out: {unpriced:,}. "
                "Set input_cost_per_token and output_cost_per_token for their models."
            )
    else:
        remark(f"No run has called a model since {first_day}.")


async def _list(config: Config, look: Callable[[UnitOfWork], list[T]]) -> list[T]:
    try:
        async with open_database(config) as database:
            return await database.read(look)
    except StoreMissing as missing:
        remark(str(missing))
        return []


def _waiting_for(question: QuestionInfo) -> str:
    missing = [person for person in question.asked if person not in question.answered_by]
    tally = f" ({len(question.answered_by)} of {question.quorum})" if question.quorum > 1 else ""
    return one_line(", ".join(missing) or "anyone", 40) + tally


def _question(question: QuestionInfo) -> str:
    """Whole, because someone may approve it from this alone."""
    choices = f"[{' | '.join(question.choices)}]" if question.choices else ""
    return " ".join([question.text, choices, f"— {question.detail}" if question.detail else ""])


def _run(run: RunInfo) -> str:
    return one_line(run.title, 100) + (f" ({one_line(run.reason, 300)})" if run.reason else "")


def _as_json(record: QuestionInfo | RunInfo | Moment | Failure) -> dict[str, Any]:
    fields = asdict(record)
    return fields | {name: timestamp(fields[name]) for name in _TIMES if name in fields}


def _time(at: float | None) -> str:
    return timestamp(at) or ""
