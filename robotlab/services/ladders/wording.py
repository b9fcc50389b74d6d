"""What a ring says, and which answers a phone may give."""

from collections import Counter
from collections.abc import Sequence
from datetime import tzinfo

from robotlab.connector.phones import OPT_OUT_WORDS, SMS
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import ParsedAnswer, QuestionState
from robotlab.services.ladders.phones import spell
from robotlab.store.records import StoredRing
from robotlab.text import join_names, one_line
from robotlab.times.marks import localize

_LONGEST_TEXT = 200
_LONGEST_CHOICE = 40
_MOST_CHOICES = 9
_MOST_QUOTED = 3


def acknowledgement(question: QuestionState) -> ParsedAnswer | None:
    return kind_of(question).phone_tap(question)


def choices(questions: Sequence[QuestionState], rung: str) -> list[str]:
    """The first is the bare tap. Only a lone page has more."""
    # A text must not suggest a reply such as STOP, which opts out of all texts.
    silence = "Silence this" if rung == SMS else "Stop ringing"
    if len(questions) > 1:
        return ["Acknowledge all" if any(map(acknowledgement, questions)) else silence]
    [question] = questions
    tap = acknowledgement(question)
    offered = kind_of(question).phone_choices(question) if question.priority == "page" else []
    others = [
        choice
        for choice in (offered if tap else ())
        if ParsedAnswer(choice) != tap and len(choice) <= _LONGEST_CHOICE
        if not (rung == SMS and choice.lower() in OPT_OUT_WORDS)
    ]
    return ["Acknowledge" if tap else silence, *others][:_MOST_CHOICES]


def text(questions: Sequence[QuestionState], zone: tzinfo | None) -> str:
    if len(questions) == 1:
        [question] = questions
        start = "Approval needed: " if kind_of(question).is_gate else ""
        end = "" if acknowledgement(question) else " Answer in chat or the console."
    else:
        counts = Counter(map(_noun, questions))
        start = join_names([f"{n} {noun}{'s' * (n > 1)}" for noun, n in counts.items()])
        start, end = start + (", among them: " if len(questions) > _MOST_QUOTED else ": "), ""
    quoted = questions[:_MOST_QUOTED]
    room = (_LONGEST_TEXT - len(start) - len(end)) // len(quoted) - 2
    middle = "; ".join(one_line(localize(one.text, zone), room) for one in quoted)
    return start + middle + ("" if middle.endswith((".", "?", "!", "…")) else ".") + end


def _noun(question: QuestionState) -> str:
    if kind_of(question).is_gate:
        return "approval"
    return "page" if question.priority == "page" else "question"


def hint(ring: StoredRing) -> str:
    if ring.code is None:
        return ""
    ways = (
        f"{spell(code)} to {label[:1].lower()}{label[1:]}"
        for code, label in enumerate(ring.choices, ring.code)
    )
    return f"Reply {', '.join(ways)}."
