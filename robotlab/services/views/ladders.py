"""A person's ladder, and how far the ladders of a run's open questions have got."""

from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from robotlab.durations import format_duration
from robotlab.questions.model import QuestionState
from robotlab.questions.rehearsal import Page, rest_of
from robotlab.services import question_messages
from robotlab.services.ladders import rungs
from robotlab.store.records import Climb, Delivery, StoredRing
from robotlab.store.unit_of_work import UnitOfWork


@dataclass(frozen=True)
class RungInfo:
    #: Seconds since the person was asked.
    after: float
    #: "sms", "call", or a connector's name.
    by: str
    #: Why it cannot work, and the remedy.
    problem: str = ""

    def __str__(self) -> str:
        when = f"after {format_duration(self.after)}" if self.after else "at once"
        return f"{self.by} {when}" + (f" (skipped. {self.problem})" if self.problem else "")


@dataclass(frozen=True)
class Attempt:
    at: datetime
    by: str
    #: Why it did not reach them, such as "busy".
    failure: str = ""


@dataclass(frozen=True)
class Reach:
    """How one person is being reached about one question."""

    person: str
    question: str
    tried: list[Attempt]
    next: Attempt | None


def ladder_of(uow: UnitOfWork, person: str) -> list[RungInfo]:
    """It has no addresses, so anyone may see it. It is empty for someone who has only chat."""
    ladder = rungs.written(uow, person)
    return [RungInfo(after, by, rungs.problem(uow, person, by)) for after, by in ladder]


def describe(ladder: list[RungInfo]) -> str:
    return ", ".join(map(str, ladder))


def problems(uow: UnitOfWork) -> list[str]:
    """The rungs that cannot work, each with its remedy."""
    sentences = []
    for name in uow.directory.people:
        found = {rung.by: rung.problem for rung in ladder_of(uow, name) if rung.problem}
        for why in dict.fromkeys(found.values()):
            failing = " or ".join(by for by in found if found[by] == why)
            sentences.append(f"{name} cannot be reached by {failing}. {why}")
    return sentences


def reaching(uow: UnitOfWork, run: str) -> list[Reach]:
    """Everyone from whom an answer is awaited."""
    return [
        reach(uow, question, person)
        for question in uow.tx.questions_of(run)
        if question.status == "open" and not question.optional
        for person in question.yet_to_vote
        if question.people[person] in ("asked", "unreachable")
    ]


def upcoming(uow: UnitOfWork, run: str, limit: int) -> list[Page]:
    owed = (one for one in uow.tx.questions_of(run, "open") if not one.optional)
    pages = (page for one in owed for page in islice(rest_of(one, uow.directory), limit))
    return sorted(pages, key=lambda page: page.at)[:limit]


def asked(uow: UnitOfWork, run: str) -> list[tuple[str, datetime]]:
    """Once for each question and person. A message that was never sent has asked nobody."""
    owed = {one.id: one for one in uow.tx.questions_of(run) if not one.optional}
    first: dict[tuple[str, str], float] = {}
    for sent in sorted(uow.tx.rows_of_run(Delivery, run), key=lambda one: one.created_at):
        if sent.status != "dropped" and (question := owed.get(sent.question or "")):
            for person in filter(question.people.__contains__, sent.people):
                first.setdefault((question.id, person), sent.created_at)
    return [(person, datetime.fromtimestamp(at, UTC)) for (_, person), at in first.items()]


def reach(uow: UnitOfWork, question: QuestionState, person: str) -> Reach:
    tried = [
        _attempt(one.created_at, one.connector, one.error)
        for one in question_messages.seen_by(uow, question, person)
        if person in one.people
    ]
    climb = uow.tx.get(Climb, question.id, person) or Climb(question=question.id, person=person)
    for at, by, ring_id in climb.tried:
        ring = uow.tx.get(StoredRing, ring_id)
        tried.append(_attempt(at, by, ring.failure if ring else ""))
    coming = [_attempt(due, by) for due, by in climb.rungs]
    coming += [_attempt(due, by) for by, due in climb.held.items()]
    tried = sorted(dict.fromkeys(tried), key=lambda one: one.at)
    return Reach(person, question.id, tried, min(coming, key=lambda one: one.at, default=None))


def _attempt(at: float, by: str, failure: str = "") -> Attempt:
    return Attempt(datetime.fromtimestamp(at, UTC), by, failure)
