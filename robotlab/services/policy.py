"""Who may see what, and who may do what. Chat, the command line, the API and the console ask here.

Whose answer counts is part of a question's own rules, and who may start a command is its `allow`.
"""

from dataclasses import dataclass

from robotlab.errors import Refused
from robotlab.questions import routing
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import QuestionState
from robotlab.services.starting import Startable
from robotlab.store.records import Run
from robotlab.store.unit_of_work import UnitOfWork

_APPROVAL_LASTS = 86_400


@dataclass(frozen=True)
class Actor:
    """Who is looking or acting."""

    name: str | None
    #: Has the database itself, as the command line and `Platform` do, and so an admin's rights.
    is_operator: bool = False


OPERATOR = Actor(None, is_operator=True)


def operator(uow: UnitOfWork, name: str | None) -> Actor:
    """An operator who acts in the name of a listed person, or of a "connector:address"."""
    if name is None:
        return OPERATOR
    connector, colon, address = name.partition(":")
    person = uow.directory.name_for(connector, address) if colon else uow.directory.person(name)
    return Actor(person, is_operator=True)


def check_is_active(uow: UnitOfWork, person: str) -> None:
    if uow.directory.is_deactivated(person):
        raise Refused(f"{person} has been deactivated.")


def is_admin(uow: UnitOfWork, actor: Actor) -> bool:
    return actor.is_operator or (actor.name is not None and uow.directory.is_admin(actor.name))


def may_see_run(uow: UnitOfWork, actor: Actor, run: Run) -> bool:
    """Getting a run's broadcast is not being asked, and does not open the run."""
    if _owns(uow, actor, run.requester):
        return True
    asked = uow.tx.questions_of(run.id)
    return any(
        not kind_of(question).is_broadcast and _is_party_to(actor, question) for question in asked
    )


def may_see_question(uow: UnitOfWork, actor: Actor, question: QuestionState) -> bool:
    if actor.is_operator or _is_party_to(actor, question):
        return True
    if is_note(question):  # It may hold something of theirs, such as a calendar's address.
        return False
    if is_admin(uow, actor):
        return True
    run = uow.tx.get(Run, question.run) if question.run else None
    return bool(run and may_see_run(uow, actor, run)) or may_answer(uow, actor, question)


def is_note(question: QuestionState) -> bool:
    """A bot's message to one person."""
    return not (kind_of(question).takes_answers or question.requester) and len(question.people) == 1


def may_answer(uow: UnitOfWork, actor: Actor, question: QuestionState) -> bool:
    """Being an admin or an operator gives no right to."""
    if actor.name is None or question.status != "open":
        return False
    return routing.may_answer(question, actor.name, uow.now, uow.directory)


def waits_for(question: QuestionState, person: str) -> bool:
    """Whether it belongs on the list of what this person has yet to answer."""
    if question.status != "open" or not kind_of(question).takes_answers:
        return False
    if person in question.people:
        done = person in question.votes and not routing.needs_confirming(question)
        return not done and question.people[person] != "handed over"
    # One for anyone that was put to a room stays there, since the room may be private.
    for_anyone = routing.open_to_anyone(question) and not (
        question.room or kind_of(question).is_broadcast
    )
    return for_anyone and person not in (*question.votes, *question.excluded)


def check_may_cancel(uow: UnitOfWork, actor: Actor, what: Run | QuestionState) -> None:
    _check_owns(uow, actor, what.requester, "cancel")


def check_may_retry(uow: UnitOfWork, actor: Actor, run: Run) -> None:
    """A retry does the command's work, so a requester must still have the right to that."""
    _check_owns(uow, actor, run.requester, "retry")
    command = uow.registry.named(Startable).get(run.command)
    if is_admin(uow, actor):
        return
    if command:
        command.check_allowed(uow, actor.name)
    # An approval that had to come in time was given for then, and not for whenever they like.
    approvals = uow.tx.questions_of(run.id, "approved") if run.status == "failed" else []
    latest = max(approvals, key=lambda one: one.closed_at or 0, default=None)
    if latest and latest.timeout and uow.now - (latest.closed_at or 0) > _APPROVAL_LASTS:
        raise Refused(
            f"Run {run.id} was approved more than a day ago. Start it again, so that people are "
            "asked again, or have an admin retry it."
        )


def check_may_test_ladder(uow: UnitOfWork, actor: Actor, person: str) -> None:
    _check_owns(uow, actor, person, "test")


def check_may_release(uow: UnitOfWork, actor: Actor) -> None:
    if not is_admin(uow, actor):
        raise Refused("Only an admin can release a run. See also: robotlab release RUN")


def check_may_redo(uow: UnitOfWork, actor: Actor) -> None:
    _check_owns(uow, actor, None, "redo")


def check_may_broadcast(uow: UnitOfWork, actor: Actor) -> None:
    if is_admin(uow, actor):
        return
    if uow.config.admins:
        raise Refused("Only admins can broadcast.")
    if not uow.directory.is_listed(actor.name or ""):
        raise Refused("Only listed people can broadcast.")


def _owns(uow: UnitOfWork, actor: Actor, owner: str | None) -> bool:
    return (owner is not None and owner == actor.name) or is_admin(uow, actor)


def _check_owns(uow: UnitOfWork, actor: Actor, owner: str | None, verb: str) -> None:
    if not _owns(uow, actor, owner):
        raise Refused(f"Only {f'{owner} or ' if owner else ''}an admin can {verb} that.")


def _is_party_to(actor: Actor, question: QuestionState) -> bool:
    name = actor.name
    return name is not None and (
        name == question.requester or name in question.people or name in question.votes
    )
