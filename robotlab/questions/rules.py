"""What happens to a question, for the library and the platform alike.

Each rule takes a question, an event and the time. It updates the question and returns what
should be done about it. Nothing here reads a clock, stores or sends.
"""

from collections.abc import Collection
from math import inf

from robotlab.questions import routing
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import (
    WITHDRAWAL,
    Directory,
    ParsedAnswer,
    QuestionState,
    Status,
    Unplaced,
)
from robotlab.questions.routing import Effects, Notification
from robotlab.questions.wording import UNREADABLE, how_to_answer, status_line
from robotlab.text import join_names


def begin(question: QuestionState, now: float, directory: Directory) -> Effects:
    effects = Effects(log=[("asked", question.requester, question.text)])
    if question.timeout is not None:
        question.deadline = now + question.timeout
    if question.remind_every is not None:
        question.next_reminder_at = now + question.remind_every
    routing.begin_step(question, now, now, directory, effects)
    routing.route(question, now, directory, effects)
    if not question.awaited and not routing.open_to_anyone(question):
        _close(question, "undeliverable", now, effects, _why_nobody(question))
    _close_if_short_of_a_quorum(question, now, directory, effects)
    _finish_notice(question, now, effects)
    return effects


def answer(
    question: QuestionState,
    by: str,
    parsed: ParsedAnswer | None,
    *,
    via: str,
    at: float,
    now: float,
    directory: Directory,
    unread_until: float | None = None,
) -> Effects:
    """Count an answer that the provider received at `at`. `parsed` is None if it was unclear.

    With `unread_until`, an answer that would decide the question makes it wait for its threads.
    """
    if parsed == WITHDRAWAL:
        return _withdraw(question, by, at, now, directory)
    effects, kind = Effects(), kind_of(question)
    vetoes = parsed is not None and kind.vetoes(parsed)
    # Until a gate has opened, it is never too late to keep it shut.
    in_time = vetoes and routing.still_needed(question) <= 0
    if refusal := _why_not(question, by, -inf if in_time else at, now, directory):
        if vetoes and question.status == "approved" and at < (question.closed_at or 0):
            refusal += " Your rejection was read too late to stop it."
        return _refuse(effects, by, refusal)
    if parsed is None and kind.is_gate and by in question.votes:
        return _refuse(effects, by, 'Your approval still counts. Reply "withdraw" to take it back.')
    if parsed is None:
        return _ask_again(question, by, now, effects)
    if (parsed := kind.assemble(question, by, parsed)) is None:
        return effects
    if not vetoes and _is_older(at, question.doubts.get(by, -inf), now):
        return _refuse(effects, by, "You had doubts after that yes. Approve again if you mean to.")
    confirms = question.unreadable_at is not None and at >= question.unreadable_at
    if not kind.is_gate and routing.has_its_votes(question):
        if at >= question.last_vote["at"]:
            return _refuse(effects, by, f"That has been answered. {status_line(question)}")
        question.votes = {}  # This one was first, and has only now been read.
    was_waiting = routing.needs_confirming(question)
    overrides = was_waiting and question.unplaced and at >= routing.clarification_ends(question)
    if by in question.votes and not (vetoes or overrides or (confirms and was_waiting)):
        why = f" {status_line(question)}" if was_waiting else ""
        return _refuse(effects, by, f"Your answer is already counted.{why}")

    question.votes.pop(by, None)
    question.votes[by] = {"by": by, "value": parsed.value, "at": at, "via": via}
    if confirms:
        question.votes[by]["confirms"] = True
    question.deferred.pop(by, None)
    if vetoes:
        effects.log.append(("voted", by, f"reject: {parsed.note}".removesuffix(": ")))
        _close(question, "rejected", at, effects, parsed.note)
    else:
        effects.log.append(("voted", by, kind.describe_vote(parsed.value)))
        if by in question.unplaced and at >= question.unplaced[by]["at"]:
            del question.unplaced[by]
        if overrides and question.unplaced:
            writers, question.unplaced = join_names(list(question.unplaced)), {}
            effects.log.append(("confirmed", by, f"without hearing what {writers} rejected"))
        if not routing.has_its_votes(question):
            effects.asks_to_confirm = routing.needs_confirming(question) and not was_waiting
            routing.route(question, now, directory, effects, after_a_vote=True)
            if "unreachable" in question.people.values():
                _close_if_nobody_is_left(question, now, effects)
        else:
            _decide_once_read(question, at, now, unread_until, effects)
    return effects


def await_clarification(question: QuestionState, by: str, rejection: Unplaced) -> Effects:
    """This person has rejected something, and is being asked whether it is this."""
    is_news = not question.unplaced
    question.unplaced[by] = rejection
    effects = Effects(log=[("unplaced", by, "a rejection that could be for several questions")])
    effects.asks_to_confirm = is_news and routing.needs_confirming(question)
    return effects


def placed_elsewhere(
    question: QuestionState, by: str, now: float, unread_until: float | None
) -> Effects:
    del question.unplaced[by]
    effects = Effects(log=[("placed", by, "the rejection was for another question")])
    if routing.has_its_votes(question):
        _decide_once_read(question, now, now, unread_until, effects)
    return effects


def note_doubt(question: QuestionState, by: str, at: float) -> None:
    """Their yes may be still on its way, or in a part of the thread that has not been read."""
    question.doubts[by] = max(at, question.doubts.get(by, at))


def threads_read(question: QuestionState, now: float, directory: Directory) -> Effects:
    """All that was written up to `unread_until` has been counted."""
    read_up_to, question.unread_until = question.unread_until or 0, None
    if not routing.has_its_votes(question):
        return tick(question, now, directory, read_up_to)
    effects = Effects()
    _decide(question, now, effects)
    return effects


def threads_unreadable(question: QuestionState, now: float) -> Effects:
    """The question can wait for its threads no longer. An approval then needs confirming."""
    effects = Effects(log=[("unreadable", None, UNREADABLE)])
    question.unread_until = None
    has_its_votes = routing.has_its_votes(question)
    if has_its_votes and (not kind_of(question).is_gate or question.unreadable_at is not None):
        _decide(question, now, effects)
    elif routing.is_overdue(question, now):
        _close(question, "expired", now, effects, "replies to it could not be read")
    elif has_its_votes:
        effects.asks_to_confirm = True
    if has_its_votes or question.status != "open":
        question.unreadable_at = now
    return effects


def tick(
    question: QuestionState, now: float, directory: Directory, read_up_to: float = inf
) -> Effects:
    """Do whatever has come due. It expires only if its threads have been read up to that time."""
    effects = Effects()
    if question.status != "open":
        return effects
    if question.deadline is not None and question.deadline <= now:
        _expire(question, question.deadline, read_up_to, now, effects)
        return effects
    if awake := [person for person, until in question.deferred.items() if until <= now]:
        for person in awake:
            del question.deferred[person]
            question.people[person] = "asked"
        effects.notifications.append(Notification(awake, "asked"))
    while (due := question.next_step_at) is not None and due <= now:
        if not routing.has_next_step(question):
            _expire(question, due, read_up_to, now, effects)
            return effects
        routing.begin_step(question, due, now, directory, effects)
    routing.route(question, now, directory, effects)
    if _close_if_short_of_a_quorum(question, now, directory, effects):
        return effects
    if question.next_reminder_at is not None and question.next_reminder_at <= now:
        routing.remind(question, now, directory, effects)
    _finish_notice(question, now, effects)
    return effects


def cancel(question: QuestionState, now: float, reason: str = "", by: str | None = None) -> Effects:
    effects = Effects()
    if question.status == "open":
        _close(question, "cancelled", now, effects, reason, by)
    return effects


def hand_over(
    question: QuestionState, by: str, to: str, now: float, directory: Directory
) -> Effects:
    effects = Effects()
    if refusal := _why_not(question, by, now, now, directory):
        return _refuse(effects, by, refusal)
    if by == to or by in question.votes:
        return _refuse(effects, by, "You can hand over only what you still owe, to someone else.")
    if not routing.may_take_over(question, to, now, directory):
        return _refuse(effects, by, f"{to} may not answer this one, so it stays with you.")
    if directory.presence(to, now).at(now) == "offline":
        return _refuse(effects, by, f"{to} is offline, so it stays with you.")
    question.people |= {by: "handed over", to: "asked"}
    question.deferred.pop(by, None)
    question.deferred.pop(to, None)
    effects.notifications.append(Notification([to], "handed over"))
    effects.log.append(("handed over", by, f"to {to}"))
    routing.route(question, now, directory, effects)
    return effects


def presence_changed(
    question: QuestionState, person: str, now: float, directory: Directory
) -> Effects:
    effects = Effects()
    standing = question.people.get(person)
    if question.status != "open" or standing not in ("asked", "deferred", "offline"):
        return effects
    if person in question.votes:
        return effects
    # Someone who has the question already is not sent it again; their stand-in may be.
    told = [person] if standing == "asked" else []
    if people := [
        one for one in routing.bring_in(question, [person], now, directory) if one not in told
    ]:
        effects.notifications.append(Notification(people, "asked"))
    if question.away_timeout is not None and routing.enough_are_present(question, now, directory):
        # They are back, so the shorter wait for people who are away no longer applies.
        timeout = question.timeout
        question.deadline = None if timeout is None else question.created_at + timeout
    routing.route(question, now, directory, effects)
    _finish_notice(question, now, effects)
    return effects


def unreachable(question: QuestionState, person: str, now: float, directory: Directory) -> Effects:
    """Every address of this person has failed."""
    effects = Effects(log=[("unreachable", person, "")])
    if person not in question.people:
        return effects
    question.people[person] = "unreachable"
    if question.status == "open":
        routing.route(question, now, directory, effects)
        _close_if_nobody_is_left(question, now, effects)
    return effects


def people_left(
    question: QuestionState, people: Collection[str], now: float, directory: Directory
) -> Effects:
    """They have left a group or the directory. It goes on without those who now may not answer.

    A yes stands, unless it came from someone who has been deactivated or removed.
    """
    effects = Effects()
    if question.status != "open":
        return effects
    for person in people:
        if person not in question.people and person not in question.votes:
            continue
        is_missing = bool(directory.missing_from([person], now))
        if not is_missing and routing.may_answer(question, person, now, directory):
            continue
        if question.vote_of(person):
            if not (kind_of(question).is_gate and is_missing):
                continue
            del question.votes[person]
        question.people.pop(person, None)
        question.deferred.pop(person, None)
        effects.log.append(("left", person, ""))
    if effects.log:
        routing.route(question, now, directory, effects)
        gone = [str(person) for action, person, _ in effects.log if action == "left"]
        why = f"{join_names(gone)} can no longer answer"
        if not _close_if_short_of_a_quorum(question, now, directory, effects, why):
            _close_if_nobody_is_left(question, now, effects, why)
    return effects


def _withdraw(
    question: QuestionState, by: str, at: float, now: float, directory: Directory
) -> Effects:
    """Neither the deadline nor the loss of the right to approve is in the way of this."""
    effects, vote = Effects(), question.vote_of(by)
    if question.status != "open":
        return _refuse(effects, by, f"That question is closed. {status_line(question)}")
    if vote or routing.may_answer(question, by, now, directory):
        note_doubt(question, by, at)
    if vote is None:
        return _refuse(effects, by, "You have no approval to withdraw.")
    if _is_older(at, vote["at"], now):
        return _refuse(effects, by, "You approved after that, and your approval still counts.")
    del question.votes[by]
    effects.log.append(("withdrawn", by, ""))
    routing.route(question, now, directory, effects)
    effects.withdrawn = f"Your approval is withdrawn. {status_line(question)}"
    return effects


def _is_older(at: float, other: float, now: float) -> bool:
    """What is given this very moment is the latest, even if a service's clock is ahead of ours."""
    return at < other and at != now


def _why_not(
    question: QuestionState, by: str, at: float, now: float, directory: Directory
) -> str | None:
    if question.status == "provisional":
        return f"That does not count, because an answer came before it. {status_line(question)}"
    if question.status != "open":
        return f"That question is closed. {status_line(question)}"
    if question.deadline is not None and at > question.deadline:
        return "That came after the deadline, so it does not count."
    if by in question.excluded:
        return "You asked for this, so someone else has to approve it."
    if not routing.may_answer(question, by, now, directory):
        return f"That question is not for you. {status_line(question)}"
    return None


def _refuse(effects: Effects, by: str, refusal: str) -> Effects:
    effects.refusal = refusal
    effects.log.append(("refused", by, refusal))
    return effects


def _ask_again(question: QuestionState, by: str, now: float, effects: Effects) -> Effects:
    # With several people asked, one person's typing must not use up the others' chance.
    if question.retries is not None and list(question.people) == [by]:
        if question.retries == 0:
            _refuse(effects, by, "That is not an answer I can use either, so I have given up.")
            _close(question, "expired", now, effects, "no usable answer")
            return effects
        question.retries -= 1
    effects.unclear = True
    return _refuse(effects, by, f"That is not a clear answer. {how_to_answer(question)}")


def _close_if_short_of_a_quorum(
    question: QuestionState, now: float, directory: Directory, effects: Effects, why: str = ""
) -> bool:
    """Only if people are missing. Otherwise a change of shift may yet bring in enough."""
    if question.status != "open" or not kind_of(question).is_gate:
        return False
    if routing.has_next_step(question) or routing.open_to_anyone(question):
        return False
    audience = [name for step in question.steps for name in step["to"]]
    if not why and (missing := directory.missing_from(audience, now)):
        why = f"{join_names(missing)} can't be asked"
    if not why:
        return False
    entitled = directory.resolve([*audience, *question.also_allowed], now, question)
    able = {*question.voters, *(one for one in entitled if not directory.is_barred(one, question))}
    if len(able) < question.quorum:
        _close(question, "undeliverable", now, effects, f"{why}, which leaves too few to approve")
    return question.status != "open"


def _close_if_nobody_is_left(
    question: QuestionState, now: float, effects: Effects, why: str = ""
) -> None:
    if (
        question.awaited
        or "offline" in question.people.values()
        or routing.open_to_anyone(question)
        or question.unread_until is not None
        or routing.needs_confirming(question)
    ):
        return
    # The same outcome whether the last delivery fails before the last acknowledgement or after.
    if kind_of(question).is_broadcast and question.votes:
        _close(question, "answered", now, effects)
    else:
        _close(question, "undeliverable", now, effects, why or _why_nobody(question))


def _decide_once_read(
    question: QuestionState, at: float, now: float, unread_until: float | None, effects: Effects
) -> None:
    if unread_until is None:
        _decide(question, at, effects)
    else:
        given = (min(vote["at"], now) for vote in question.votes.values())
        question.unread_until = max(unread_until, question.unread_until or 0, *given)


def _decide(question: QuestionState, now: float, effects: Effects) -> None:
    _close(question, kind_of(question).success, now, effects)


def _expire(
    question: QuestionState, due: float, read_up_to: float, now: float, effects: Effects
) -> None:
    if read_up_to < due:
        question.unread_until = due
    else:
        reason = "the approval was not confirmed" if routing.needs_confirming(question) else ""
        _close(question, "expired", now, effects, reason)


def _finish_notice(question: QuestionState, now: float, effects: Effects) -> None:
    if not kind_of(question).takes_answers and question.status == "open" and not question.deferred:
        _close(question, "answered", now, effects)


def _close(
    question: QuestionState,
    status: Status,
    now: float,
    effects: Effects,
    reason: str = "",
    by: str | None = None,
) -> None:
    question.status, question.closed_at, question.reason = status, now, reason
    question.unread_until = None
    if status == "answered" and question.provisional:
        question.status = "provisional"
    else:
        effects.log.append((status, by, status_line(question)))


def _why_nobody(question: QuestionState) -> str:
    absent = [
        f"{person} is {standing}"
        for person, standing in question.people.items()
        if standing in ("offline", "unreachable")
    ]
    return join_names(absent) or "there is nobody to ask"
