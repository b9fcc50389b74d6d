"""Mistakes that stop the start, and weak spots that `robotlab check` reports."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from robotlab import Transaction, UsageError
from robotlab_oncall.definition import bot, exists, settings
from robotlab_oncall.fields import find
from robotlab_oncall.scheduling import rota, running
from robotlab_oncall.scheduling.ical import refreshing
from robotlab_oncall.scheduling.schedules import Duty, Schedule
from robotlab_oncall.wording import count, span, when

_GAPS_SHOWN = 3
#: A calendar that ends sooner than this has a gap.
_NOTICE = timedelta(days=14)
#: A failing address is tried three times, for up to ten seconds each, before the next one.
_SHORTEST_WAIT = 60
_SHORTEST_KEY = 16


@bot.on_load
def check_names() -> None:
    chosen = settings()
    rooms = {"room": chosen.room}
    with _about("responders"):
        bot.check_audience(chosen.responders, trusted=True)
    for name, schedule in chosen.schedules.items():
        rooms[f"schedules.{name}.room"] = schedule.room
        # From here on, names are spelt as in [people].
        with _about(f"schedules.{name}"):
            for layer in (schedule, *schedule.layers):
                layer.rotation = [list(map(_person, turn)) for turn in layer.rotation]
            for override in schedule.overrides:
                override.person = override.person and _person(override.person)
                override.in_place_of = override.in_place_of and _person(override.in_place_of)
    for name, policy in chosen.policies.items():
        rooms[f"policies.{name}.fallback_room"] = policy.fallback_room
        for position, step in enumerate(policy.steps):
            with _about(f"policies.{name}.steps[{position}].to"):
                step.to = list(map(_recipient, step.to))
    for name, service in chosen.services.items():
        rooms[f"services.{name}.room"] = service.room
        for position, route in enumerate(service.routes):
            rooms[f"services.{name}.routes[{position}].room"] = route.room
    for key, room in rooms.items():
        if room is not None:
            with _about(key):
                bot.check_room(room)


@bot.on_check
async def weak_spots() -> list[str]:
    calendars = await refreshing.read_now(settings().schedules, await bot.read(lambda tx: tx.now))
    return [*calendars, *await bot.read(lambda tx: list(_gaps(tx))), *_weak_settings()]


def _gaps(tx: Transaction) -> Iterator[str]:
    for name, schedule in settings().schedules.items():
        if schedule.allow_gaps and all(map(exists, schedule.members)):
            continue
        if running.is_unread(schedule):
            continue
        end, within, zone = tx.now + rota.YEAR, "the coming year", schedule.timezone
        if schedule.calendar and schedule.calendar.end < end:  # Feeds hold only a few months.
            end = max(schedule.calendar.end, tx.now + _NOTICE)
            within = f"the time until {when(end, zone)}"
        shifts = rota.shifts(tx, name, tx.now, end)
        if gaps := [shift for shift in shifts if _is_a_gap(shift.duty, schedule)]:
            shown = [f"{when(g.start, zone)} to {when(g.end, zone)}" for g in gaps[:_GAPS_SHOWN]]
            shown += ["…"] * (len(gaps) > _GAPS_SHOWN)
            total = span(sum((gap.end - gap.start).total_seconds() for gap in gaps))
            yield (
                f"oncall.schedules.{name}: nobody is on call for {total} of {within}, in "
                f"{count(len(gaps), 'gap')}: {'; '.join(shown)}. "
                "Add a layer or an override, or set allow_gaps = true."
            )


def _is_a_gap(duty: Duty, schedule: Schedule) -> bool:
    return duty.is_vacant if schedule.allow_gaps else not duty.people


def _weak_settings() -> Iterator[str]:
    for name, policy in settings().policies.items():
        for position, step in enumerate(policy.steps):
            if step.wait < _SHORTEST_WAIT:
                yield (
                    f"oncall.policies.{name}.steps[{position}].wait: {span(step.wait)} may be over "
                    "before a person's second address is tried. Wait a minute or more."
                )
    for name, service in settings().services.items():
        if service.key and len(service.key.get_secret_value()) < _SHORTEST_KEY:
            yield (
                f"oncall.services.{name}.key: it is short enough to guess. "
                "Make one with: openssl rand -hex 16"
            )


def _person(name: str) -> str:
    if ":" in name or name == "anyone":
        raise UsageError(f"{name!r} is not one person. Give a name from [people].")
    return bot.check_audience(name.strip())[0]


def _recipient(name: str) -> str:
    if name == "anyone":
        raise UsageError('"anyone" would page nobody. Name a person, a group or a schedule.')
    if name.startswith("callout:"):
        return "callout:" + find("call-out", name.removeprefix("callout:"), settings().callouts)
    bot.check_audience(name)
    return name


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        raise UsageError(f"{key}: {error}") from None
