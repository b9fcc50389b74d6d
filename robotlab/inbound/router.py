"""What an event from a connector leads to: an answer, a command, a conversation, or nothing."""

from dataclasses import replace

from robotlab.bot.triggers.base import Listener
from robotlab.bot.triggers.listening import Reaction
from robotlab.connector import (
    ActionEvent,
    BounceEvent,
    CommandEvent,
    DeleteEvent,
    DirectoryEvent,
    Event,
    ReactionEvent,
)
from robotlab.inbound import deleted_votes, phones
from robotlab.inbound.commands import press, run_command
from robotlab.inbound.messages import route_message, too_long
from robotlab.inbound.typed_answers import Handled, refuse_outsider
from robotlab.questions import cards
from robotlab.questions.kinds.form import submitted
from robotlab.questions.model import QuestionState
from robotlab.questions.wording import status_line
from robotlab.services import live_checks, questions
from robotlab.services.delivery_results import record_failure
from robotlab.services.directory import syncing
from robotlab.store.records import Delivery
from robotlab.store.unit_of_work import UnitOfWork


def route(uow: UnitOfWork, connector: str, event: Event) -> Handled | None:
    """None if the event is no concern of ours, and need not be remembered."""
    if uow.connectors.capabilities[connector].rungs:
        return phones.route(uow, connector, event)
    if isinstance(event, BounceEvent):
        if delivery := uow.tx.get(Delivery, event.delivery):
            record_failure(uow, delivery, event.reason, bounced=True)
        elif live_checks.is_ours(event.delivery):
            live_checks.hear_bounce(uow, event)
        return Handled()
    if isinstance(event, DeleteEvent):
        return Handled() if deleted_votes.withdraw(uow, connector, event.message) else None
    if isinstance(event, DirectoryEvent):
        return Handled() if syncing.store_event(uow, connector, event) else None
    by = uow.directory.name_for(connector, event.sender.address)
    # Being listed is the operator's word that a guest belongs here.
    if event.sender.outsider and uow.directory.is_listed(by):
        event = replace(event, sender=replace(event.sender, outsider=False))
    elif uow.directory.is_deactivated(by):
        event = replace(event, sender=replace(event.sender, outsider=True))
    if any(one.hear(uow, connector, event, by) for one in uow.registry.all(Listener)):
        return Handled()
    if isinstance(event, ReactionEvent):
        taken = [one.offer(uow, connector, event, by) for one in uow.registry.all(Reaction)]
        return Handled() if any(taken) else None
    if isinstance(event, ActionEvent) and event.question.startswith("d"):  # a `Delivery`'s id
        return Handled(press(uow, event, by))
    if isinstance(event, ActionEvent) and live_checks.is_ours(event.question):
        return Handled(live_checks.hear_click(uow, event, by))
    if isinstance(event, ActionEvent):
        return Handled(_click(uow, event, by))
    if isinstance(event, CommandEvent):
        reply = run_command(uow, connector, event, by, event.name, event.text, event.arguments)
        return Handled(reply)
    return route_message(uow, connector, event, by)


def _click(uow: UnitOfWork, event: ActionEvent, by: str) -> str | None:
    question = uow.tx.get(QuestionState, event.question)
    if question is None:
        return "I do not know that question. It may belong to another installation."
    if event.sender.outsider:
        return refuse_outsider(uow, question, by)
    if complaint := too_long(event.text + "".join((event.fields or {}).values())):
        return complaint
    parsed = submitted(question, event.fields) or cards.read_button(
        question, event.value, event.text
    )
    effects = questions.answer(uow, question, by, parsed, event.at)
    if told := effects.refusal or effects.withdrawn:
        return told
    waits_for_others = question.status == "open" and question.unread_until is None
    is_a_page = bool(question.fields)
    return f"Counted. {status_line(question)}" if waits_for_others and not is_a_page else None
