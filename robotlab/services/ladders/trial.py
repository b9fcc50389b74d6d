"""A page with which someone tries their own ladder."""

from robotlab.errors import Refused, UsageError
from robotlab.ids import new_id
from robotlab.questions.model import Ask
from robotlab.services import questions
from robotlab.services.ladders import rungs
from robotlab.services.ladders.ringing import TEST
from robotlab.store.unit_of_work import UnitOfWork

#: Seconds after its last rung.
_TIME_TO_ANSWER = 600.0


def begin(uow: UnitOfWork, person: str, by: str | None) -> str:
    """Returns the question's id."""
    if not (ladder := rungs.usable(uow, person)):
        raise UsageError(f"{person} has no ladder to test. Add a `phone` under [people.{person}].")
    for earlier in uow.tx.open_questions_for(person):
        if TEST in earlier.metadata:
            raise Refused(f"A test is under way, as [{earlier.label}]. Acknowledge that first.")
    asker = f", by {by}" if by and by != person else ""
    ask = Ask(
        text=f"This is only a test of your ladder{asker}.",
        form="choice",
        choices=["Acknowledge"],
        steps=[{"to": [person], "wait": None}],
        priority="page",
        requester=person,  # so that no stand-in is brought in
        timeout=ladder[-1].after + _TIME_TO_ANSWER,
        metadata={TEST: True},
    )
    question = questions.open_question(uow, new_id("q"), ask)
    uow.audit("ladder tested", person, by=by, question=question.id)
    return question.id
