"""How a question reads, on every channel: its kind's words, and those that all kinds share."""

from robotlab.questions import routing
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import Ask, QuestionState
from robotlab.text import join_names
from robotlab.times.marks import format_time

CHECKING = "Earlier replies are being checked."
UNREADABLE = "Earlier replies could not be read, so an objection may have been missed."
CORRECT_IT = "The rest is kept, so give only what is wrong, as name: value."
CONFIRM = "Look through the question's threads, then approve again to confirm."


def how_to_answer(ask: Ask) -> str:
    hint = kind_of(ask).how_to_answer(ask)
    return hint if ask.default is None else f"{hint} The default is {ask.default}."


def tries_left(question: QuestionState) -> str:
    """Empty where nothing uses them up: unclear answers do so only for a lone person."""
    if question.retries is None or not (question.provisional or len(question.people) == 1):
        return ""
    return f"{question.retries + 1} tries are left." if question.retries else "One try is left."


def status_line(question: QuestionState, reader: str | None = None) -> str:
    """The tally while a question is open, and then its outcome."""
    kind = kind_of(question)
    if question.status != "open":
        return kind.outcome(question)
    if question.optional:  # It waits for nobody.
        return question.reason
    tally = kind.own_tally(question, reader) if reader else kind.tally(question)
    # While it is open, the reason is why the last answer was refused.
    progress = " ".join(filter(None, [tally, tally and _what_it_waits_for(question)]))
    return ("\n" if question.fields else " ").join(filter(None, [question.reason, progress]))


def _what_it_waits_for(question: QuestionState) -> str:
    parts, is_gate = [], kind_of(question).is_gate
    if is_gate and question.unplaced:
        writers = join_names(list(question.unplaced))
        parts.append(f"A rejection from {writers} may be for this question, and I have asked.")
        if routing.needs_confirming(question):
            ends = format_time(routing.clarification_ends(question))
            parts.append(f"To go on without their reply, approve again after {ends}.")
    elif question.unread_until is not None:
        return CHECKING
    elif is_gate and question.unreadable_at is not None:
        parts.append(UNREADABLE)
        if len(question.votes) >= question.quorum:
            parts.append(CONFIRM)
    if question.deadline is not None:
        parts.append(f"Open until {format_time(question.deadline)}.")
    return " ".join(parts)
