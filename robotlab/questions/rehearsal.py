"""A question played through the real rules, with nobody answering."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from datetime import UTC, datetime

from robotlab.questions import rules
from robotlab.questions.model import Ask, Directory, QuestionState


@dataclass(frozen=True)
class Page:
    at: datetime
    #: Counted from 1, through the repeats. None marks the end, when nobody is left to ask.
    step: int | None
    #: Empty for a step that was skipped.
    people: list[str]


def rehearse(ask: Ask, start: float, directory: Directory) -> list[Page]:
    question = QuestionState(**vars(ask), id="rehearsal", created_at=start)
    now, effects = start, rules.begin(question, start, directory)
    pages: list[Page] = []
    while True:
        at = datetime.fromtimestamp(now, UTC)
        for notification in effects.notifications:
            pages.append(Page(at, len(pages) + 1, notification.people))
        if (due := question.due) is None:
            return pages if question.status == "open" else [*pages, Page(at, None, [])]
        now, effects = due, rules.tick(question, due, directory)


def rest_of(question: QuestionState, directory: Directory) -> Iterator[Page]:
    """The steps that an open question has yet to take, and its end."""
    question = deepcopy(question)
    question.next_reminder_at = None
    while (due := question.due) is not None:
        at, effects = datetime.fromtimestamp(due, UTC), rules.tick(question, due, directory)
        for notification in effects.notifications:
            if notification.people:
                yield Page(at, question.steps_begun, notification.people)
        if question.status != "open" or question.unread_until is not None:
            yield Page(at, None, [])
