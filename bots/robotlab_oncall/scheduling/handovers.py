"""Tells people when they go on and off call. A record of who was told makes it happen once."""

from datetime import timedelta

from robotlab import Transaction
from robotlab_oncall import incidents
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.scheduling import check_ins, edits, leavers, rota, running
from robotlab_oncall.wording import names

#: An override that is made during a pause may start before the pause ends.
_LONGEST_DELAY = timedelta(minutes=15)


@bot.repeat
async def handovers() -> timedelta | None:
    delay = await bot.transaction(announce)
    return delay if settings().schedules else None


@bot.on_directory_change
async def after_a_leaver() -> None:
    await handovers()


def announce(tx: Transaction) -> timedelta:
    """Returns the time until it is worth looking again."""
    for name in settings().schedules:
        edits.announce(tx, name)
    running.store(tx)
    next_look = tx.now + _LONGEST_DELAY
    for name in settings().schedules:
        if running.is_unread(running.schedule(tx.records, name)):
            continue
        leavers.announce(tx, name)
        current = rota.shifts(tx, name, tx.now, tx.now + _LONGEST_DELAY)[0]
        next_look = min(next_look, current.end, check_ins.look(tx, name) or next_look)
        before, people = tx.records.get(f"told/{name}"), list(current.duty.people)
        if before != people:
            tx.records.put(f"told/{name}", people)
        if before not in (None, people):
            _tell(tx, name, before, people)
    return next_look - tx.now


def schedule_changed(tx: Transaction, schedule: str) -> None:
    announce(tx)
    for incident in incidents.still_open(tx):
        if incident.status == "held" and incident.policy.hold_for == schedule:
            incidents.page_again(tx, incident, "")


def _tell(tx: Transaction, name: str, before: list[str], people: list[str]) -> None:
    schedule, now = settings().schedules[name], rota.describe(tx, name, tx.now)
    if schedule.room:
        tx.post(schedule.room, f"Handover from {names(before)}. {now}")
    if not schedule.notices:
        return
    if arriving := [person for person in people if person not in before]:
        tx.tell(arriving, f"You are on call. {now}\n{incidents.handover(tx, name)}", urgent=True)
    if leaving := [person for person in before if person not in people and exists(person)]:
        tx.tell(leaving, f"You are off call. {now}")
