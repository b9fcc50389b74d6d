"""A person's ladder, as the connectors that are in use can serve it."""

from robotlab.config import LOCAL
from robotlab.config.ladders import CHAT, Rung
from robotlab.connector.phones import CALL, SMS
from robotlab.store.unit_of_work import UnitOfWork

_USUAL_DELAYS = {SMS: 60.0, CALL: 180.0}


def written(uow: UnitOfWork, person: str) -> list[Rung]:
    """Their own ladder, or else the usual one. Someone with neither it nor a phone has none."""
    known = uow.directory.people.get(person)
    if known is None or not (known.phones or known.ladder):
        return []
    chat = next(iter(uow.directory.addresses(person)))
    if known.ladder:
        return [Rung(after, chat if by == CHAT else by) for after, by in known.ladder]
    ladder = sorted(Rung(_USUAL_DELAYS.get(by, 0.0), by) for by in known.phones)
    if has_chat(uow, person):
        return [Rung(0.0, chat), *ladder]
    # With no chat, there is nothing to wait for.
    first = next((after for after, by in ladder if uow.connectors.phone_for(by)), 0.0)
    return [Rung(max(after - first, 0.0), by) for after, by in ladder]


def has_chat(uow: UnitOfWork, person: str) -> bool:
    return next(iter(uow.directory.addresses(person))) != LOCAL or LOCAL in uow.connectors.names


def usable(uow: UnitOfWork, person: str) -> list[Rung]:
    return [rung for rung in written(uow, person) if not problem(uow, person, rung.by)]


def problem(uow: UnitOfWork, person: str, by: str) -> str:
    """Why this rung cannot reach this listed person, with the remedy."""
    if by in uow.directory.people[person].phones:
        if uow.connectors.phone_for(by):
            return ""
    elif uow.directory.address_on(by, person) or by == LOCAL:
        return ""
    elif by in uow.connectors.names:
        if not uow.directory.is_complete:  # A service that has yet to be read may give it.
            return ""
        return f"There is no {by} address. Add one under [people.{person}]."
    table = "twilio" if by in (SMS, CALL) else by
    if uow.connectors.is_switched_off(table):
        return "Only `robotlab serve` sends it."
    return f"Nothing sends it. Add a [{table}] table."
