"""Broadcasts to people, with their tallies."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from robotlab.questions.model import QuestionState
from robotlab.services import broadcasts, policy
from robotlab.services.views import questions
from robotlab.web.console import paging
from robotlab.web.console.views import View, Viewer

_WORST_FIRST = ["failed", "queued", "sent", "acknowledged"]


def listing(viewer: Viewer) -> View:
    notes = viewer.params.get("show") == "notes"

    def of_this_kind(after: str | None) -> Iterator[QuestionState]:
        found = questions.broadcasts(viewer.uow, viewer.actor, after)
        return (question for question in found if policy.is_note(question) == notes)

    page = paging.of_listing(viewer, of_this_kind, show="notes" if notes else None)
    counts = {q.id: Counter(broadcasts.tally(viewer.uow, q.id).values()) for q in page.rows}
    values = {"page": page, "counts": counts, "notes": notes}
    return View("broadcasts.html", "Broadcasts", "/console/broadcasts", values)


def recipients(viewer: Viewer, question: QuestionState) -> dict[str, Any]:
    states = broadcasts.tally(viewer.uow, question.id)
    people = sorted(states.items(), key=lambda item: (_WORST_FIRST.index(item[1]), item[0]))
    return {
        "page": paging.of_list(viewer, people),
        "counts": Counter(states.values()),
        "votes": question.votes,
    }
