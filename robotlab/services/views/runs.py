"""Runs, as people and programs look at them."""

import re
import string
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, get_args

from robotlab.errors import Refused, UsageError
from robotlab.network.pipeline import Pipeline
from robotlab.questions.kinds import KINDS, kind_of
from robotlab.questions.model import QuestionState
from robotlab.services import policy
from robotlab.services.policy import Actor
from robotlab.services.starting import Origin
from robotlab.services.views import outcomes
from robotlab.services.views.paging import in_batches
from robotlab.services.views.tasks import task_statuses
from robotlab.store.records import OPEN_RUN_STATUSES, Run, RunStatus, StoredAction
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import decode
from robotlab.times.periods import timestamp

STATUSES = get_args(RunStatus)
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
BROADCAST_FORMS = tuple(name for name, kind in KINDS.items() if kind.is_broadcast)


@dataclass(frozen=True)
class RunInfo:
    id: str
    status: RunStatus
    command: str
    title: str
    requester: str | None
    #: Why it is held, failed or cancelled.
    reason: str
    created_at: float
    finished_at: float | None

    @property
    def is_open(self) -> bool:
        return self.status in OPEN_RUN_STATUSES

    @classmethod
    def of(cls, run: Run) -> "RunInfo":
        return cls(
            run.id,
            run.status,
            run.command,
            run.title,
            run.requester,
            run.reason,
            run.created_at,
            run.finished_at,
        )


@dataclass(frozen=True)
class Search:
    """What is empty narrows nothing down."""

    #: Each of these must be in a run's id, title or reason.
    words: str = ""
    command: str = ""
    requester: str = ""
    not_commands: Sequence[str] = ()


def listing(
    uow: UnitOfWork,
    actor: Actor,
    status: str | None = None,
    after: str | None = None,
    search: Search | None = None,
) -> Iterator[RunInfo]:
    """Newest first."""
    whose = None if policy.is_admin(uow, actor) else actor.name
    query = partial(uow.tx.list_runs, whose, BROADCAST_FORMS, (status,) if status else None)
    if search:
        query = partial(
            query,
            command=search.command or None,
            not_commands=tuple(search.not_commands),
            requester=search.requester or None,
            patterns=tuple(map(_patterns_for, search.words.split())),
        )
    for run in in_batches(query, after):
        if policy.may_see_run(uow, actor, run):
            yield RunInfo.of(run)


def _patterns_for(word: str) -> tuple[str, ...]:
    """The databases fold only the case of A to Z, so other letters are tried as people write."""
    escaped = re.sub("[/%_]", r"/\g<0>", word)
    spellings = (escaped, escaped.lower(), escaped.upper(), escaped.capitalize())
    return tuple(dict.fromkeys(f"%{one.translate(_ASCII_LOWER)}%" for one in spellings))


def latest_of(uow: UnitOfWork, command: str) -> RunInfo | None:
    """Whoever asks: for a schedule, whose last time and status are no secret."""
    found = uow.tx.list_runs(None, (), None, None, 1, command=command)
    return RunInfo.of(found[0]) if found else None


def thread_of(uow: UnitOfWork, run_id: str) -> str | None:
    return uow.require(Run, run_id).room


def find(uow: UnitOfWork, actor: Actor, typed_id: str) -> RunInfo:
    """Raises `UsageError` if no one run has such an id, and `Refused` if it is not the actor's."""
    run = uow.by_id(Run, typed_id)
    if not policy.may_see_run(uow, actor, run):
        raise Refused(f"Run {run.id} is not yours, and has not asked you anything.")
    return RunInfo.of(run)


def visible(uow: UnitOfWork, actor: Actor, run_id: str) -> RunInfo | None:
    """By its whole id. What is hidden cannot be told from what does not exist."""
    run = uow.tx.get(Run, run_id)
    return RunInfo.of(run) if run and policy.may_see_run(uow, actor, run) else None


def exists(uow: UnitOfWork, typed_id: str) -> bool:
    with suppress(UsageError):
        return bool(uow.by_id(Run, typed_id))
    return False


def started_by(uow: UnitOfWork, person: str, limit: int) -> list[RunInfo]:
    """The open ones, newest first."""
    found = uow.tx.list_runs_started_by(person, OPEN_RUN_STATUSES, limit)
    return [RunInfo.of(run) for run in found]


def in_thread(uow: UnitOfWork, actor: Actor, origin: Origin) -> list[RunInfo]:
    """Those that have posted there. Whoever is in a run's own thread sees the run already."""
    thread = uow.find_thread(origin.connector, origin.place)
    if thread is None:
        return []
    return [
        RunInfo.of(run)
        for run in uow.tx.list_runs_in_thread(thread.id)
        if thread.id in (run.room, run.origin) or policy.may_see_run(uow, actor, run)
    ]


def tasks(uow: UnitOfWork, info: RunInfo) -> tuple[Pipeline, dict[str, str]]:
    """The run's graph, and each task's status."""
    return task_statuses(uow, uow.require(Run, info.id))


def outcome(uow: UnitOfWork, info: RunInfo) -> dict[str, Any]:
    """What has become of a run, with its decisions, as programs are given it."""
    result = decode((run := uow.require(Run, info.id)).result)
    # A question loses its path when changed code makes it void.
    questions = [q for q in uow.tx.questions_of(info.id) if q.path]
    approvals = {q.status for q in questions if kind_of(q).is_gate}
    approved = None
    if approvals - {"approved", "open"}:
        approved = False
    elif approvals == {"approved"} and info.status == "done":
        approved = True
    statuses = task_statuses(uow, run)[1]
    return asdict(info) | {
        "created_at": timestamp(info.created_at),
        "finished_at": timestamp(info.finished_at),
        "ended": not info.is_open,
        "approved": approved,
        "outcome": outcomes.in_a_word(run, questions, statuses.values()),
        "waiting_for": outcomes.waiting_for(uow, run, questions),
        "messages": outcomes.messages(uow, run),
        "decisions": [decision(question) for question in questions],
        "result": None if result is None else str(result),
        "value": getattr(result.value, "value", result.value) if result else None,
        "tasks": statuses,
        "errors": result.errors if result else {},
    }


def decision(question: QuestionState) -> dict[str, Any]:
    shown = ("name", "label", "hint", "required", "choices", "many")
    fields = [{key: field[key] for key in shown} for field in question.fields]
    return {
        "question": question.id,
        "text": question.text,
        "form": question.form,
        "status": question.status,
        "by": question.outcome.by,
        "reason": question.reason,
        "deadline": timestamp(question.deadline),
        **({"fields": fields} if fields else {}),
    }


def buttons(uow: UnitOfWork, run: RunInfo) -> list[dict[str, str]]:
    """The latest of those that its messages have, each with the command line that it runs."""
    return [
        {
            "id": one.id,
            "label": one.label,
            "runs": " ".join([f"/{one.command}", *(f"{k}={v}" for k, v in one.arguments.items())]),
        }
        for one in uow.tx.rows_of_run(StoredAction, run.id)[-100:]
    ]
