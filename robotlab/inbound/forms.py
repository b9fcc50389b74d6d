"""The form that a connector is to show to the sender of an event."""

import asyncio
import time
from dataclasses import asdict

from robotlab.connector import ActionEvent, CommandEvent, Form, FormField, Sender
from robotlab.questions.kinds.form import form_of
from robotlab.questions.model import QuestionState
from robotlab.services import policy
from robotlab.services.policy import Actor
from robotlab.store.database import Database
from robotlab.store.records import InboxItem
from robotlab.store.unit_of_work import UnitOfWork

#: Real seconds. Slack and Discord give three in all, and a longer check reports in the thread.
_LONGEST_CHECK, _INTERVAL = 1.5, 0.02


async def of_question(database: Database, connector: str, event: ActionEvent) -> Form | None:
    def look(uow: UnitOfWork) -> tuple[bool, Form | None]:
        question, by = (
            uow.tx.get(QuestionState, event.question),
            _name(uow, connector, event.sender),
        )
        if question is None or not question.fields or by is None:
            return False, None
        is_being_checked = question.status in ("open", "provisional") and by in question.votes
        is_owed = policy.may_answer(uow, Actor(by), question) and by not in question.votes
        return is_being_checked, form_of(question, by) if is_owed else None

    give_up_at = time.monotonic() + _LONGEST_CHECK
    while True:
        is_being_checked, form = await database.read(look)
        if not is_being_checked or time.monotonic() > give_up_at:
            return form
        await asyncio.sleep(_INTERVAL)


def offer(uow: UnitOfWork, connector: str, event: CommandEvent, form: Form) -> None:
    """It is kept beside its event, and pruned with that. No run begins before it is filled in."""
    key, kept = _key(connector, event), asdict(form)
    uow.tx.put(
        InboxItem(id=key, source=connector, status="done", payload=kept, received_at=uow.now)
    )


def of_command(uow: UnitOfWork, connector: str, event: CommandEvent) -> Form | None:
    if (item := uow.tx.get(InboxItem, _key(connector, event))) is None:
        return None
    kept = item.payload
    return Form(**kept | {"fields": [FormField(**field) for field in kept["fields"]]})


def _key(connector: str, event: CommandEvent) -> str:
    return f"{connector} {event.id} form"


def _name(uow: UnitOfWork, connector: str, sender: Sender) -> str | None:
    """None for a guest who is not listed."""
    by = uow.directory.name_for(connector, sender.address)
    return None if sender.outsider and not uow.directory.is_listed(by) else by
