"""Questions, as people and programs look at them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

from robotlab.errors import UsageError
from robotlab.questions.model import QuestionState
from robotlab.services import policy
from robotlab.services.policy import Actor
from robotlab.services.views.paging import in_batches
from robotlab.services.views.runs import BROADCAST_FORMS, RunInfo
from robotlab.store.records import Run
from robotlab.store.unit_of_work import UnitOfWork


@dataclass(frozen=True)
class QuestionInfo:
    id: str
    text: str
    status: str
    run: str | None
    detail: str
    form: str
    choices: list[str]
    #: Who has been asked so far, and who has answered.
    asked: list[str]
    answered_by: list[str]
    quorum: int
    created_at: float
    deadline: float | None

    @classmethod
    def of(cls, q: QuestionState) -> "QuestionInfo":
        asked = [person for person, standing in q.people.items() if standing != "handed over"]
        return cls(
            q.id,
            q.text,
            q.status,
            q.run,
            q.detail,
            q.form,
            q.choices,
            asked,
            q.voters,
            q.quorum,
            q.created_at,
            q.deadline,
        )


def list_questions(
    uow: UnitOfWork, run: str | None, person: str | None, limit: int | None
) -> list[QuestionInfo]:
    """For an operator: the open ones, oldest first. With `person`, those that wait for them."""
    name = person and uow.directory.person(person)
    found: Iterable[QuestionState]
    if run:
        asked = of_run(uow, policy.OPERATOR, RunInfo.of(uow.by_id(Run, run)))
        found = (question for question in asked if not name or policy.waits_for(question, name))
    else:
        found = waiting_for(uow, name) if name else still_open(uow, policy.OPERATOR)
    return [QuestionInfo.of(question) for question in islice(found, limit)]


def waiting_for(uow: UnitOfWork, person: str, after: str | None = None) -> Iterator[QuestionState]:
    """Oldest first, so that a new one never moves the button that someone is about to press."""
    put = in_batches(partial(uow.tx.list_questions_put_to, person), after)
    return (question for question in put if policy.waits_for(question, person))


def urgent_for(uow: UnitOfWork, person: str, limit: int) -> list[QuestionState]:
    """Those of `waiting_for` that cannot wait their turn: pages, and then what is urgent."""
    put = uow.tx.list_urgent_put_to(person, limit)
    return [one for one in put if not one.optional and policy.waits_for(one, person)]


def still_open(uow: UnitOfWork, actor: Actor, after: str | None = None) -> Iterator[QuestionState]:
    """Whoever they wait for. Oldest first."""
    found = in_batches(uow.tx.list_open_questions, after)
    return (question for question in found if policy.may_see_question(uow, actor, question))


def broadcasts(uow: UnitOfWork, actor: Actor, after: str | None = None) -> Iterator[QuestionState]:
    """Newest first."""
    whose = None if policy.is_admin(uow, actor) else actor.name
    found = in_batches(partial(uow.tx.list_broadcasts, whose, BROADCAST_FORMS), after)
    return (question for question in found if policy.may_see_question(uow, actor, question))


def of_run(uow: UnitOfWork, actor: Actor, run: RunInfo) -> list[QuestionState]:
    """The open ones."""
    asked = uow.tx.questions_of(run.id, "open")
    return [question for question in asked if policy.may_see_question(uow, actor, question)]


def visible(uow: UnitOfWork, actor: Actor, question_id: str) -> QuestionState | None:
    """By its whole id. What is hidden cannot be told from what does not exist."""
    question = uow.tx.get(QuestionState, question_id)
    return question if question and policy.may_see_question(uow, actor, question) else None


def find(uow: UnitOfWork, typed_id: str) -> QuestionState:
    """For an operator. Raises `UsageError` if no one question has such an id."""
    return uow.by_id(QuestionState, typed_id)


def exists(uow: UnitOfWork, typed_id: str) -> bool:
    with suppress(UsageError):
        return bool(find(uow, typed_id))
    return False
