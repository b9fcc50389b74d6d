"""A bot's console page, as one person has it open."""

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from robotlab.bot import visits
from robotlab.bot.pages import Parts, Visit
from robotlab.errors import Refused, UsageError
from robotlab.names import suggest
from robotlab.services import policy
from robotlab.services.views import runs
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.times.marks import format_time, localize

if TYPE_CHECKING:
    from robotlab.testing.lab import Lab


@dataclass(frozen=True)
class OpenPage:
    #: As the page's function gave them.
    parts: Parts
    #: All the words, numbers and times in them, with spaces between, in the reader's zone.
    text: str
    _lab: "Lab"
    _name: str
    _visit: Visit
    _offers: list[visits.Offer]

    @classmethod
    async def open(
        cls, lab: "Lab", by: str, name: str, item: str | None, after: str | None
    ) -> "OpenPage":
        def look(uow: UnitOfWork) -> OpenPage:
            user = uow.directory.person(by)
            visit = Visit(user, policy.is_admin(uow, policy.Actor(user)), item, after)
            opened = _open(uow, name, visit)
            text = localize(_words(opened.parts), uow.directory.zone(user))
            return cls(opened.parts, text, lab, name, visit, list(opened.offers.values()))

        return await lab.platform.database.read(look)

    @property
    def buttons(self) -> list[str]:
        return [offer.action.label for offer in self._offers]

    async def press(self, label: str, /, **typed: str) -> str:
        """Press the first button with this label, and give the reply.

        Raises `Refused` with what the page would show in red.
        """
        if label not in self.buttons:
            raise AssertionError(f"The page has no button {label!r}. It has {self.buttons}.")
        shown, user = self._offers[self.buttons.index(label)], self._visit.user
        entered = {field.name: field.value for field in shown.form.fields}
        if unknown := typed.keys() - entered.keys():
            raise AssertionError(f"{label} has no field {min(unknown)!r}. It has {list(entered)}.")
        entered |= typed

        def start(uow: UnitOfWork) -> str:
            try:
                offer = _open(uow, self._name, self._visit).offer(shown.key)
                if complaint := offer.filled_in(uow, entered).complaint:
                    raise Refused(complaint)
                return offer.start(uow, entered)
            except UsageError as mistake:
                raise Refused(str(mistake)) from None

        def hear(uow: UnitOfWork) -> str:
            state, text = visits.outcome(uow, runs.find(uow, policy.OPERATOR, run))
            text = localize(text, uow.directory.zone(user))
            if state == "refused":
                raise Refused(text)
            return text

        run = await self._lab.platform.database.commit(start, via="web")
        await self._lab.settle()
        return await self._lab.platform.database.read(hear)


def _words(parts: Parts) -> str:
    shown = (
        format_time(one) if isinstance(one, datetime) else str(one)
        for one in visits.pieces(parts)
        if isinstance(one, str | int | float | datetime)
    )
    return " ".join(" ".join(shown).split())


def _open(uow: UnitOfWork, name: str, visit: Visit) -> visits.Opened:
    if name not in (pages := visits.pages_of(uow, visit.user)):
        raise UsageError(f"{visit.user} can open no page {name!r}. {suggest(name, pages)}")
    return visits.Opened.of(uow, pages[name], visit)
