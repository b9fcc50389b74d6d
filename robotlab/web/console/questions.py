"""The questions that wait for someone, and one question's own page."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from robotlab.connector import Button, Card, Form
from robotlab.errors import UsageError
from robotlab.questions import cards, routing
from robotlab.questions.answers import read
from robotlab.questions.kinds import kind_of
from robotlab.questions.kinds.form import form_of
from robotlab.questions.model import QuestionState
from robotlab.questions.wording import status_line, tries_left
from robotlab.services import policy
from robotlab.services.views import ladders, questions
from robotlab.services.views.runs import RunInfo
from robotlab.text import clip
from robotlab.web.console import broadcasts, paging
from robotlab.web.console.bot_pages import page_about
from robotlab.web.console.views import NotFound, View, Viewer

#: The value of the button that takes a question's default.
DEFAULT = "default"
_HOME = "/console"
_EXCERPT = 200


@dataclass(frozen=True)
class Shown:
    question: QuestionState
    card: Card
    run: RunInfo | None
    #: Why there are no buttons for this viewer, though the question is open.
    barred: str
    #: With this viewer's values, if it is a form that they can fill in.
    form: Form | None
    #: The address and title of a bot's page that is about it.
    page: tuple[str, str] | None

    @property
    def tries(self) -> str:
        """How many are left, where an answer can be unusable and they can run out."""
        question = self.question
        can_be_unusable = kind_of(question).checks_input or question.provisional
        return tries_left(question) if can_be_unusable else ""


def shown(viewer: Viewer, question: QuestionState) -> Shown:
    barred = ""
    card = cards.card(question)
    is_written = card.buttons and all(button.prompt for button in card.buttons)
    if is_written and read(question, question.default or ""):
        card = replace(card, buttons=(*card.buttons, Button("Use the default", DEFAULT)))
    acknowledged = kind_of(question).is_broadcast and viewer.name in question.votes
    if acknowledged or question.status != "open":
        card = replace(card, buttons=())
    if card.buttons and not policy.may_answer(viewer.uow, viewer.actor, question):
        card = replace(card, buttons=())
        own = viewer.name in question.excluded
        barred = "Someone else has to approve this." if own else "This is not for you to answer."
    buttons = [button for button in card.buttons if button != cards.WITHDRAW]
    if question.status == "open" and kind_of(question).is_gate and viewer.name in question.votes:
        if not routing.needs_confirming(question):
            buttons = [button for button in buttons if button.value != "yes"]
        buttons.append(cards.WITHDRAW)
    card = replace(card, buttons=buttons)
    form = form_of(question, viewer.name) if question.fields and buttons else None
    if form:  # Its errors stand beside its fields.
        card = replace(card, status=status_line(replace(question, reason="")))
    run = viewer.visible_run(question.run) if question.run else None
    return Shown(question, card, run, barred, form, page_about(viewer, question))


def waiting(viewer: Viewer) -> View:
    everyone = viewer.is_admin and viewer.params.get("for") == "everyone"

    urgent = [] if everyone else questions.urgent_for(viewer.uow, viewer.name, paging.PAGE_SIZE)

    def listing(after: str | None) -> Iterator[QuestionState]:
        if not everyone:
            on_top = {question.id for question in urgent}
            found = questions.waiting_for(viewer.uow, viewer.name, after)
            return (question for question in found if question.id not in on_top)
        still_open = questions.still_open(viewer.uow, viewer.actor, after)
        return (question for question in still_open if kind_of(question).takes_answers)

    page = paging.of_listing(viewer, listing, **{"for": "everyone" if everyone else None})
    listed = page.rows if page.first else [*urgent, *page.rows]
    values = {"page": page, "cards": [shown(viewer, q) for q in listed], "everyone": everyone}
    return confirming(viewer, View("questions.html", "Questions", _HOME, values))


def one(viewer: Viewer) -> View:
    return confirming(viewer, page_of(viewer, named(viewer)))


def page_of(viewer: Viewer, question: QuestionState) -> View:
    values = {"shown": shown(viewer, question)}
    if policy.is_note(question):
        return View("question.html", "Note", "/console/broadcasts", values)
    if kind_of(question).is_broadcast:
        tally = broadcasts.recipients(viewer, question)
        return View("question.html", "Broadcast", "/console/broadcasts", values | tally)
    is_rung = question.priority != "routine" and viewer.name in question.people
    reach = {"reach": ladders.reach(viewer.uow, question, viewer.name)} if is_rung else {}
    return View("question.html", f"Question {question.label}", _HOME, values | reach)


def named(viewer: Viewer) -> QuestionState:
    """By its id or its label."""
    with suppress(UsageError):
        found = questions.find(viewer.uow, viewer.params["id"])
        if question := viewer.visible_question(found.id):
            return question
    raise NotFound


def confirming(viewer: Viewer, view: View) -> View:
    """Say which question has just been answered, how, and what became of it."""
    question = viewer.visible_question(viewer.params.get("answered", ""))
    if question and viewer.name in question.doubts and viewer.name not in question.votes:
        return replace(view, notice=f"Your approval is withdrawn. {status_line(question)}")
    if question is None or viewer.name not in question.votes:
        return view
    subject = f'"{clip(question.text, _EXCERPT)}" [{question.label}]'
    outcome = status_line(question)
    if question.status == "provisional" or (
        question.status == "open" and routing.still_needed(question) <= 0
    ):
        return replace(
            view,
            notice=f"Your answer to {subject} has not decided it yet. {outcome}",
            tone="warning",
        )
    if question.status == "answered" and question.reason:
        notice, tone = f"Your answer to {subject} was not carried out as given.", "warning"
    else:
        notice, tone = f"Your answer to {subject} is counted.", "good"
    return replace(view, notice=f"{notice} {outcome}", tone=tone, answered=question.id)
