"""The platform as one connector sees it."""

from collections.abc import Sequence
from typing import Any

from robotlab.bot.builtin_commands import slash_commands
from robotlab.bot.triggers.external_senders import ExternalMessage
from robotlab.bot.triggers.listening import Reaction
from robotlab.connector import ActionEvent, CommandEvent, CommandInfo, Event, Form, Sender
from robotlab.errors import StoreError
from robotlab.inbound import completion, forms
from robotlab.inbound.backfill import Backfill
from robotlab.inbound.inbox import Inbox
from robotlab.store.database import Database
from robotlab.store.records import Document
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.times.marks import has_times, localize


class ConnectorHost:
    def __init__(self, name: str, database: Database, inbox: Inbox, backfill: Backfill) -> None:
        self._name, self._database, self._inbox, self._backfill = name, database, inbox, backfill
        self._owner = f"connector {name}"
        self.clock = database.clock

    @property
    def commands(self) -> Sequence[CommandInfo]:
        return slash_commands(self._database.registry)

    @property
    def public_url(self) -> str:
        return self._database.config.http.public_url

    @property
    def takes_strangers(self) -> bool:
        listeners = self._database.registry.all(ExternalMessage)
        return any(listener.connector == self._name for listener in listeners)

    def takes_reaction(self, emoji: str) -> bool:
        return any(one.is_for(emoji) for one in self._database.registry.all(Reaction))

    async def accept(self, event: Event) -> str | None:
        try:
            await self._backfill.store_gaps()
            reply = await self._inbox.accept(self._name, event)
        except StoreError:
            self.reconnected()  # The service may give up on it before the database is back.
            raise
        if reply and has_times(reply) and isinstance(event, ActionEvent | CommandEvent):
            return await self._database.read(lambda uow: self._for(uow, event.sender, reply))
        return reply

    def _for(self, uow: UnitOfWork, reader: Sender, text: str) -> str:
        if uow.connectors.capabilities[self._name].times:
            return text
        return localize(
            text, uow.directory.own_zone(uow.directory.name_for(self._name, reader.address))
        )

    async def form_for(self, event: ActionEvent | CommandEvent) -> Form | None:
        if isinstance(event, CommandEvent):
            return await self._database.read(lambda uow: forms.of_command(uow, self._name, event))
        return await forms.of_question(self._database, self._name, event)

    async def complete(
        self, sender: Sender, command: str, parameter: str, typed: str
    ) -> Sequence[str]:
        return await completion.complete(
            self._database, self._name, sender, command, parameter, typed
        )

    def reconnected(self) -> None:
        self._backfill.after_a_gap(self._name)

    def person(self, address: str) -> str | None:
        if rungs := self._database.connectors.capabilities[self._name].rungs:
            return self._database.directory.owner_of_phone(rungs, address)
        name = self._database.directory.name_for(self._name, address)
        return name if self._database.directory.is_listed(name) else None

    async def load(self, key: str) -> Any:
        document = await self._database.read(lambda uow: uow.tx.get(Document, self._owner, key))
        return document.value if document else None

    async def save(self, key: str, value: Any, *, as_leader: bool = False) -> None:
        def put(uow: UnitOfWork) -> None:
            if not as_leader or uow.coordinator.leads(uow.tx):
                uow.tx.put(Document(owner=self._owner, key=key, value=value))

        await self._database.commit(put)
