"""What happens to a question, for the library and the platform alike.

Each rule takes a question, an event and the time. It updates the question and returns what
should be done about it. Nothing here reads a clock, stores or sends.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from robotlab import limits
from robotlab.errors import UsageError
from robotlab.people.answers import Reading
from robotlab.people.questions import ANYONE, Ask, Directory, QuestionState, Status, Step
from robotlab.people.wording import how_to_answer, join_names, status_line

#: When everyone asked is away, the next step comes this soon at the latest.
AWAY_STEP_WAIT = 120.0
#: A step that begins this long after it was due is marked late.
LATE_AFTER = 60.0


@dataclass(frozen=True)
class Notification:
    people: list[str]
    why: Literal["asked", "escalated", "reminded", "handed over"]
    late: bool = False


@dataclass
class Effects:
    notifications: list[Notification] = field(default_factory=list)
    #: For the audit trail: the action, who took it, and the particulars.
    log: list[tuple[str, str | None, str]] = field(default_factory=list)
    #: Why an answer or a handover did not count, for the person who tried.
    refusal: str | None = None
    #: The refused answer was from the right person, who should try again.
    unclear: bool = False


def check(ask: Ask, possible: Collection[str]) -> None:
    """Refuse a question that cannot work. `possible` is everyone its steps could ever reach."""
    limits.check_length(ask.text + ask.detail, "The question")
    if not ask.text.strip():
        raise UsageError("The question has no text. Say what you are asking.")
    if len(possible) > limits.AUDIENCE_SIZE:
        raise UsageError(
            f"The audience has {len(possible):,} people and the limit is "
            f"{limits.AUDIENCE_SIZE:,}. Split it, or post in a room."
        )
    if len(ask.choices) > limits.CHOICES:
        raise UsageError(
            f"There are {len(ask.choices)} choices and the limit is {limits.CHOICES}. "
            "Ask for text and validate it."
        )
    if not ask.steps:
        raise UsageError("The question has no audience. Give it at least one step.")
    if ask.quorum < 1:
        raise UsageError(f"A quorum of {ask.quorum} would need nobody. Use 1 or more.")
    if ask.remind_every == 0:
        raise UsageError("remind= must be longer than zero. Leave it out for no reminders.")
    eligible = sorted(set(possible) - set(ask.excluded))
    open_to_all = ask.quorum == 1 and any(ANYONE in step["to"] for step in ask.steps)
    if ask.form == "approval" and len(eligible) < ask.quorum and not open_to_all:
        barred = [person for person in ask.excluded if person in possible]
        raise UsageError(
            f"This approval needs {ask.quorum} but can reach {join_names(eligible) or 'nobody'}"
            + (f" ({join_names(barred)} asked for it and cannot approve)" if barred else "")
            + ". Widen the audience or lower the quorum."
        )


def begin(question: QuestionState, now: float, directory: Directory) -> Effects:
    effects = Effects(log=[("asked", question.requester, question.text)])
    if question.timeout is not None:
        question.deadline = now + question.timeout
    if question.remind_every is not None:
        question.next_reminder_at = now + question.remind_every
    _begin_step(question, now, now, directory, effects)
    _route(question, now, directory, effects)
    if not _awaited(question) and not _open_to_anyone(question):
        _close(question, "undeliverable", now, effects, _why_nobody(question))
    _finish_notice(question, now, effects)
    return effects


def answer(
    question: QuestionState,
    by: str,
    reading: Reading | None,
    *,
    via: str,
    at: float,
    now: float,
    directory: Directory,
) -> Effects:
    """Count an answer that the provider received at `at`. No reading means it was unclear."""
    effects = Effects()
    if refusal := _why_not(question, by, at, now, directory):
        return _refuse(effects, by, refusal)
    if reading is None:
        return _ask_again(question, by, now, effects)
    vetoes = question.form == "approval" and reading.value is not True
    if by in question.voters and not vetoes:
        return _refuse(effects, by, "Your answer is already counted.")

    question.votes = [vote for vote in question.votes if vote["by"] != by]
    question.votes.append({"by": by, "value": reading.value, "at": at, "via": via})
    question.deferred.pop(by, None)
    if vetoes:
        effects.log.append(("voted", by, f"reject: {reading.note}".removesuffix(": ")))
        _close(question, "rejected", at, effects, reading.note)
    else:
        said = {"approval": "approve", "acknowledgement": "acknowledge"}.get(question.form)
        effects.log.append(("voted", by, said or str(reading.value)))
        if _still_needed(question) <= 0:
            _close(question, "approved" if question.form == "approval" else "answered", at, effects)
        else:
            _route(question, now, directory, effects)
            if "unreachable" in question.people.values():
                _close_if_nobody_is_left(question, now, effects)
    return effects


def tick(question: QuestionState, now: float, directory: Directory) -> Effects:
    """Do whatever has come due."""
    effects = Effects()
    if question.status != "open":
        return effects
    if question.deadline is not None and question.deadline <= now:
        _close(question, "expired", now, effects)
        return effects
    if awake := [person for person, until in question.deferred.items() if until <= now]:
        for person in awake:
            del question.deferred[person]
            question.people[person] = "asked"
        effects.notifications.append(Notification(awake, "asked"))
    while (due := question.next_step_at) is not None and due <= now:
        if not _has_next_step(question):
            _close(question, "expired", now, effects)
            return effects
        _begin_step(question, due, now, directory, effects)
    _route(question, now, directory, effects)
    if question.next_reminder_at is not None and question.next_reminder_at <= now:
        _remind(question, now, directory, effects)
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
    if by == to or by in question.voters:
        return _refuse(effects, by, "You can hand over only what you still owe, to someone else.")
    if not _may_take_over(question, to, now, directory):
        return _refuse(effects, by, f"{to} may not answer this one, so it stays with you.")
    if directory.presence(to, now).at(now) == "offline":
        return _refuse(effects, by, f"{to} is offline, so it stays with you.")
    question.people |= {by: "handed over", to: "asked"}
    question.deferred.pop(by, None)
    question.deferred.pop(to, None)
    effects.notifications.append(Notification([to], "handed over"))
    effects.log.append(("handed over", by, f"to {to}"))
    _route(question, now, directory, effects)
    return effects


def presence_changed(
    question: QuestionState, person: str, now: float, directory: Directory
) -> Effects:
    effects = Effects()
    standing = question.people.get(person)
    if question.status != "open" or standing not in ("asked", "deferred", "offline"):
        return effects
    if person in question.voters:
        return effects
    # Someone who has the question already is not sent it again; their stand-in may be.
    told = [person] if standing == "asked" else []
    if people := [one for one in _ask(question, [person], now, directory) if one not in told]:
        effects.notifications.append(Notification(people, "asked"))
    if question.away_timeout is not None and _enough_are_present(question, now, directory):
        # They are back, so the shorter wait for people who are away no longer applies.
        timeout = question.timeout
        question.deadline = None if timeout is None else question.created_at + timeout
    _route(question, now, directory, effects)
    _finish_notice(question, now, effects)
    return effects


def unreachable(question: QuestionState, person: str, now: float, directory: Directory) -> Effects:
    """Every address of this person has failed."""
    effects = Effects(log=[("unreachable", person, "")])
    if person not in question.people:
        return effects
    question.people[person] = "unreachable"
    if question.status == "open":
        _route(question, now, directory, effects)
        _close_if_nobody_is_left(question, now, effects)
    return effects


def may_answer(question: QuestionState, person: str, now: float, directory: Directory) -> bool:
    """Decided afresh each time, so that leaving a group ends the right to approve."""
    if person in question.excluded:
        return False
    if question.quorum > 1 and not directory.is_listed(person):
        return False
    if _open_to_anyone(question):
        return True
    if question.form != "approval":
        if person in question.people:
            return question.people[person] != "handed over"
        if question.form == "acknowledgement":
            return False
    return person in directory.resolve(_audience_so_far(question), now)


def _why_not(
    question: QuestionState, by: str, at: float, now: float, directory: Directory
) -> str | None:
    if question.status != "open":
        return f"That question is closed. {status_line(question)}"
    if question.deadline is not None and at > question.deadline:
        return "That came after the deadline, so it does not count."
    if by in question.excluded:
        return "You asked for this, so someone else has to approve it."
    if not may_answer(question, by, now, directory):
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


def _begin_step(
    question: QuestionState, due: float, now: float, directory: Directory, effects: Effects
) -> None:
    """Begin the next step, and skip past it at once if it has nobody to ask."""
    while True:
        question.steps_begun += 1
        step = _current_step(question)
        late = now - due > LATE_AFTER
        # After downtime, pages keep their spacing instead of going out in a burst.
        start = now if late and question.priority == "page" else due
        question.next_step_at = None if step["wait"] is None else start + step["wait"]
        audience = directory.resolve(step["to"], now)
        people = _ask(question, audience, now, directory)
        if question.steps_begun == 1:
            effects.notifications.append(Notification(people, "asked"))
        else:
            effects.notifications.append(Notification(people, "escalated", late))
            effects.log.append(("escalated", None, f"to {join_names(people) or 'nobody'}"))
        if people or ANYONE in step["to"] or not question.deferred.keys().isdisjoint(audience):
            return
        if not _has_next_step(question):
            if step["wait"] is not None:
                question.next_step_at = now
            return


def _ask(question: QuestionState, people: list[str], now: float, directory: Directory) -> list[str]:
    """Put these people, and stand-ins for the absent, on the question. Gives those to tell now."""
    to_tell = []
    done = {*question.excluded, *question.voters}
    queue = [person for person in people if person not in done]
    done.update(queue)
    for person in queue:
        presence = directory.presence(person, now)
        state = presence.at(now)
        quiet_until = presence.quiet_until if question.priority == "routine" else None
        # A broadcast keeps until it is read, and nothing excuses a page.
        reaches_offline = question.priority == "page" or _is_broadcast(question)
        if person == question.requester and not _is_broadcast(question):
            state, quiet_until = "online", None
        question.deferred.pop(person, None)
        if state == "offline" and not reaches_offline:
            question.people[person] = "offline"
        elif quiet_until is not None and question.people.get(person) != "asked":
            question.people[person] = "deferred"
            question.deferred[person] = quiet_until
        else:
            question.people[person] = "asked"
            to_tell.append(person)
        stand_in = presence.stand_in if state != "online" or quiet_until is not None else None
        if stand_in is None or stand_in in done or stand_in in question.people:
            continue
        if _may_take_over(question, stand_in, now, directory):
            done.add(stand_in)
            queue.append(stand_in)
    return to_tell


def _route(question: QuestionState, now: float, directory: Directory, effects: Effects) -> None:
    """Go on at once if too few people can answer, and soon if too few are at their desks."""
    if _is_broadcast(question):
        return
    while not _open_to_anyone(question):
        if len(_awaited(question)) < _still_needed(question) and _has_next_step(question):
            _begin_step(question, now, now, directory, effects)
            continue
        enough = _enough_are_present(question, now, directory)
        if _has_next_step(question):
            if not enough or _current_step_is_absent(question, now, directory):
                question.next_step_at = _earlier(question.next_step_at, now + AWAY_STEP_WAIT)
        elif not enough and question.away_timeout is not None:
            question.deadline = _earlier(question.deadline, now + question.away_timeout)
        return


def _remind(question: QuestionState, now: float, directory: Directory, effects: Effects) -> None:
    just_told = {person for note in effects.notifications for person in note.people}
    missing = [
        person
        for person in _awaited(question)
        if person not in just_told
        and may_answer(question, person, now, directory)
        and (question.priority != "routine" or directory.presence(person, now).quiet_until is None)
    ]
    question.next_reminder_at = now + (question.remind_every or 0)
    if missing:
        question.reminders += 1
        effects.notifications.append(Notification(missing, "reminded"))
        effects.log.append(("reminded", None, join_names(missing)))


def _close_if_nobody_is_left(question: QuestionState, now: float, effects: Effects) -> None:
    if _awaited(question) or "offline" in question.people.values() or _open_to_anyone(question):
        return
    # The same outcome whether the last delivery fails before the last acknowledgement or after.
    if question.form == "acknowledgement" and question.votes:
        _close(question, "answered", now, effects)
    else:
        _close(question, "undeliverable", now, effects, _why_nobody(question))


def _finish_notice(question: QuestionState, now: float, effects: Effects) -> None:
    if question.form == "notice" and question.status == "open" and not question.deferred:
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
    effects.log.append((status, by, status_line(question)))


def _may_take_over(question: QuestionState, person: str, now: float, directory: Directory) -> bool:
    """A stand-in or a handover never widens who may approve, or acknowledges for another."""
    if question.form == "approval":
        return person not in question.voters and may_answer(question, person, now, directory)
    return not _is_broadcast(question) and person not in question.excluded


def _is_present(question: QuestionState, person: str, now: float, directory: Directory) -> bool:
    if person == question.requester:
        return True
    return person not in question.deferred and directory.presence(person, now).at(now) == "online"


def _enough_are_present(question: QuestionState, now: float, directory: Directory) -> bool:
    present = sum(_is_present(question, person, now, directory) for person in _awaited(question))
    return present >= _still_needed(question)


def _current_step_is_absent(question: QuestionState, now: float, directory: Directory) -> bool:
    """The people of earlier steps may be at their desks, but they have had their time."""
    audience = directory.resolve(_current_step(question)["to"], now)
    if any(question.people.get(person) in (None, "handed over") for person in audience):
        return False  # someone else has it now, by a handover or a change of shift
    stand_ins = {directory.presence(person, now).stand_in for person in audience}
    asked = stand_ins.union(audience)
    return not any(
        person in asked and _is_present(question, person, now, directory)
        for person in _awaited(question)
    )


def _awaited(question: QuestionState) -> list[str]:
    voters = set(question.voters)
    return [
        person
        for person, standing in question.people.items()
        if standing in ("asked", "deferred") and person not in voters
    ]


def _still_needed(question: QuestionState) -> int:
    if question.form == "acknowledgement":
        return len(_awaited(question))
    return question.quorum - len(question.votes)


def _is_broadcast(question: QuestionState) -> bool:
    return question.form in ("acknowledgement", "notice")


def _current_step(question: QuestionState) -> Step:
    return question.steps[(question.steps_begun - 1) % len(question.steps)]


def _has_next_step(question: QuestionState) -> bool:
    return question.steps_begun < len(question.steps) * (1 + question.repeats)


def _audience_so_far(question: QuestionState) -> list[str]:
    return [name for step in question.steps[: question.steps_begun] for name in step["to"]]


def _open_to_anyone(question: QuestionState) -> bool:
    return ANYONE in _audience_so_far(question)


def _why_nobody(question: QuestionState) -> str:
    absent = [
        f"{person} is {standing}"
        for person, standing in question.people.items()
        if standing in ("offline", "unreachable")
    ]
    return join_names(absent) or "there is nobody to ask"


def _earlier(first: float | None, second: float) -> float:
    return second if first is None else min(first, second)
