"""Stored presence. A change reroutes the questions that are waiting for the person."""

from datetime import datetime

from robotlab.errors import UsageError
from robotlab.questions.presence import Presence
from robotlab.services import questions
from robotlab.store.directory import Directory
from robotlab.store.records import StoredPresence, Timer
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.times.marks import format_time


def check(directory: Directory, person: str, new: Presence) -> str | None:
    """Returns the stand-in's listed name."""
    stand_in = directory.person(new.stand_in) if new.stand_in else None
    if stand_in == person:
        raise UsageError("You cannot be your own stand-in. Name someone else.")
    return stand_in


def change(uow: UnitOfWork, person: str, new: Presence) -> None:
    stand_in = check(uow.directory, person, new)
    stored = uow.tx.get(StoredPresence, person) or StoredPresence(person=person)
    stored.state, stored.until, stored.stand_in = new.state, new.until, stand_in
    uow.tx.put(stored)
    if new.until is None:
        uow.tx.delete(Timer, "presence", person, "")
    else:
        uow.set_timer(Timer(kind="presence", subject=person, due=new.until))
    until = "" if new.until is None else f" until {format_time(new.until)}"
    uow.audit(
        "presence", new.state + until + (f", stand-in {stand_in}" if stand_in else ""), by=person
    )
    questions.reroute_for(uow, person)


def describe(uow: UnitOfWork, person: str) -> str:
    """For the person who has just set it."""
    found, zone = uow.directory.presence(person, uow.now), uow.directory.zone(person)
    if found.at(uow.now) == "online":
        return "You are online."
    reply = f"You are {found.state}"
    if found.until is not None:
        reply += f" until {datetime.fromtimestamp(found.until, zone):%a %d %b %H:%M} ({zone.key})"
    if found.stand_in:
        reply += f". {found.stand_in} stands in for you. That gives no right to approve"
    return reply + "."


def set_quiet_hours(uow: UnitOfWork, person: str, hours: str) -> None:
    stored = uow.tx.get(StoredPresence, person) or StoredPresence(person=person)
    stored.quiet_hours = hours
    uow.tx.put(stored)
    uow.audit("presence", f"quiet hours {hours or 'off'}", by=person)
    questions.reroute_for(uow, person)
