"""Answering a question. What a form sends counts whole, or is given back with the reason."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from robotlab import limits
from robotlab.errors import UsageError
from robotlab.questions import cards
from robotlab.questions.answers import read
from robotlab.questions.kinds import kind_of
from robotlab.questions.kinds.form import fields_of
from robotlab.questions.model import ParsedAnswer, QuestionState
from robotlab.services import operations
from robotlab.web.console.form_inputs import entered_in
from robotlab.web.console.questions import DEFAULT, named, page_of
from robotlab.web.console.views import (
    Later,
    Redirect,
    View,
    Viewer,
    address,
    field_of,
    typed_in,
)
from robotlab.workers import answer_checks

_CORRECT_IT = "Nothing was counted yet. Correct what is marked, and send the form again."


def answer(viewer: Viewer, form: Mapping[str, str]) -> View | Redirect | Later:
    """The second of a double click's two requests gets the response that the first would have."""
    question, refusals = named(viewer), []

    def count() -> str:
        if refusal := _count(viewer, question, form):
            refusals.append(refusal)
        return "" if refusal else question.id

    if not viewer.once(form, count):
        return _refuse(viewer, form, refusals[0])

    def respond(viewer: Viewer) -> View | Redirect:
        if refusal := answer_checks.refusal(viewer.uow, named(viewer), viewer.name):
            return _refuse(viewer, form, _CORRECT_IT if question.fields else refusal)
        return _go_back(viewer, form)

    return Later(partial(answer_checks.until_checked, typed_id=question.id), respond)


def _count(viewer: Viewer, question: QuestionState, form: Mapping[str, str]) -> str:
    """Returns the refusal, if any."""
    try:
        if question.fields:
            values = entered_in(form, fields_of(question))
            return operations.fill(viewer.uow, viewer.actor, question.id, values, drawn=True)
        parsed = _read(question, form)
    except UsageError as mistake:
        return str(mistake)
    # A reload sends the form again, which must not use up another try.
    key = ascii([question.id, viewer.name, form.get("tries"), form.get("value"), typed_in(form)])
    receipt = hashlib.sha256(key.encode()).hexdigest()
    return operations.answer_form(viewer.uow, viewer.actor, question.id, parsed, receipt)


def _read(question: QuestionState, form: Mapping[str, str]) -> ParsedAnswer | None:
    value, typed = form.get("value", ""), typed_in(form)
    prompts = {button.value: button.prompt for button in cards.card(question).buttons}
    # A reason goes with either of the two buttons that reject.
    takes_text = prompts.get(value) or (value == "no" and kind_of(question).is_gate)
    text = typed.pop(field_of(value), "") if takes_text else ""
    if typed and prompts:
        raise UsageError(
            "Nothing was counted: that button does not send what you wrote. "
            "Press the button under your text, or delete the text first."
        )
    if prompts.get(value) and not text:
        raise UsageError("Nothing was counted: the box is empty. Write something in it first.")
    limits.check_length(text, "The answer")
    if value == DEFAULT and question.default is not None:
        return read(question, question.default)
    return cards.read_button(question, value, text)


def _refuse(viewer: Viewer, form: Mapping[str, str], refusal: str) -> View:
    view = page_of(viewer, named(viewer))
    values = {**view.values, "draft": typed_in(form)}
    return replace(view, values=values, notice=refusal, status=422)


def _go_back(viewer: Viewer, form: Mapping[str, str]) -> Redirect:
    # The form names only the kind of page to go back to, so it can lead nowhere else.
    question = named(viewer)
    back = {"run": f"/console/runs/{question.run}", "question": f"/console/questions/{question.id}"}
    return Redirect(address(back.get(form.get("back", ""), "/console"), answered=question.id))
