"""The questions that wait for someone, and answering them."""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from robotlab import limits
from robotlab.connector import Card
from robotlab.errors import UsageError
from robotlab.people import routing
from robotlab.people.questions import QuestionState
from robotlab.people.wording import status_line
from robotlab.runtime import cards, questions
from robotlab.runtime.records import Recipient, Run
from robotlab.web.console import broadcasts
from robotlab.web.console.paging import Pager, lazily
from robotlab.web.console.views import BROADCAST_FORMS, NotFound, Redirect, View, Viewer, address

_HOME = "/console"
#: The store cannot find questions for "anyone", so a page looks through this many for them.
_MOST_SEARCHED = 100


@dataclass(frozen=True)
class Shown:
    question: QuestionState
    card: Card
    run: Run | None
    #: Why there are no buttons for this viewer, though the question is open.
    barred: str


def shown(viewer: Viewer, question: QuestionState) -> Shown:
    commit, barred = viewer.commit, ""
    card = cards.card(question)
    if question.form == "acknowledgement" and viewer.name in question.voters:
        card = replace(card, buttons=())
    if card.buttons and not routing.may_answer(question, viewer.name, commit.now, commit.directory):
        card = replace(card, buttons=())
        own = viewer.name in question.excluded
        barred = "Someone else has to approve this." if own else "This is not for you to answer."
    return Shown(question, card, viewer.visible_run(question.run) if question.run else None, barred)


def owed(viewer: Viewer) -> Iterator[QuestionState]:
    """Oldest first, so that a new one never moves the button that someone is about to press."""
    return heapq.merge(_put_to(viewer), _put_to_anyone(viewer), key=lambda q: q.created_at)


def _put_to_anyone(viewer: Viewer) -> Iterator[QuestionState]:
    """Those with no room, which are shown nowhere else. A room may be private to its members."""
    commit, name = viewer.commit, viewer.name
    latest = commit.tx.find(
        QuestionState, status="open", room=None, newest_first=True, limit=_MOST_SEARCHED
    )
    for question in reversed(latest):
        if (
            routing.open_to_anyone(question)
            and not question.is_broadcast
            and name not in (*question.people, *question.voters, *question.excluded)
        ):
            yield question


def _put_to(viewer: Viewer) -> Iterator[QuestionState]:
    commit, name = viewer.commit, viewer.name
    for row in lazily(lambda limit: commit.tx.find(Recipient, person=name, open=True, limit=limit)):
        question = commit.require(QuestionState, row.question)
        passed_on = question.people[name] == "handed over"
        if question.form != "notice" and name not in question.voters and not passed_on:
            yield question


def waiting(viewer: Viewer) -> View:
    everyone = viewer.is_admin and viewer.params.get("for") == "everyone"
    pager = Pager(viewer, **{"for": "everyone" if everyone else None})
    find = viewer.commit.tx.find
    still_open = lazily(lambda limit: find(QuestionState, status="open", limit=limit))
    page = pager.cut((q for q in still_open if q.form != "notice") if everyone else owed(viewer))
    values = {"page": page, "cards": [shown(viewer, q) for q in page.rows], "everyone": everyone}
    return View("questions.html", "Questions", _HOME, values, _confirmation(viewer))


def one(viewer: Viewer) -> View:
    return _page_of(viewer, _named(viewer))


def answer(viewer: Viewer, form: Mapping[str, str]) -> View | Redirect:
    question, value, typed = _named(viewer), form.get("value", ""), form.get("text", "")
    try:
        limits.check_length(typed, "The answer")
        reading = cards.read_button(question, value, typed)
        refusal = questions.answer(viewer.commit, question, viewer.name, reading, None).refusal
    except UsageError as mistake:
        refusal = str(mistake)
    if refusal:
        view = _page_of(viewer, question)
        values = {**view.values, "draft": {value: typed} if typed else {}}
        return replace(view, values=values, notice=refusal, status=422)
    # The form names only the kind of page to go back to, so it can lead nowhere else.
    back = {"run": f"/console/runs/{question.run}", "question": viewer.path}
    return Redirect(address(back.get(form.get("back", ""), _HOME), answered=question.id))


def _page_of(viewer: Viewer, question: QuestionState) -> View:
    values = {"shown": shown(viewer, question)}
    if question.form in BROADCAST_FORMS:
        tally = broadcasts.recipients(viewer, question)
        return View("question.html", "Broadcast", "/console/broadcasts", values | tally)
    return View("question.html", f"Question {question.label}", _HOME, values)


def _named(viewer: Viewer) -> QuestionState:
    if question := viewer.visible_question(viewer.params["id"]):
        return question
    raise NotFound


def _confirmation(viewer: Viewer) -> str:
    """The question has left the list, so say what became of it."""
    question = viewer.visible_question(viewer.params.get("answered", ""))
    if question and viewer.name in question.voters:
        return f"Your answer to {question.label} is counted. {status_line(question)}"
    return ""
