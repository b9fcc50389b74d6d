"""PagerDuty's shift-based schedules, whose rotations are made of recurring events."""

from datetime import datetime

from robotlab_oncall.importing.account import Account, moment, title_of
from robotlab_oncall.importing.api import Api, Json, objects
from robotlab_oncall.importing.comparing import AHEAD, Entry, rendering
from robotlab_oncall.importing.schedules import DAY, WEEK, Override, Rotation, Source, zone_of
from robotlab_oncall.scheduling.walltime import instant, wall_time

_DAYS = ["MO", "TU", "WE", "TH", "FR", "SA", "SU"]
_PERIODS = {"HOURLY": 3600, "DAILY": DAY, "WEEKLY": WEEK}


async def read(api: Api, account: Account, listed: Json) -> Source:
    title, now = title_of(listed), account.now
    query = {"since": now.isoformat(), "until": (now + AHEAD).isoformat()}
    path, query = f"/v3/schedules/{listed['id']}", query | {"include[]": "final_schedule"}
    if not (whole := await api.get(f"the details of {title!r}", path, "schedule", query)):
        raise ValueError("its details could not be read")
    source = Source(listed["id"], title, zone_of(whole.get("time_zone")), concurrent=True)
    for rotation in objects(whole.get("rotations")):
        for event in objects(rotation.get("events")):
            with account.reading(source.part(title_of(event))):
                source.rotations.append(_rotation(account, source, rotation["id"], event))

    final, entries = whole.get("final_schedule", {}), []
    for shift in objects(final.get("computed_shift_assignments")):
        if not (user := _user(shift.get("member", {}))):
            continue
        start, end, origin = (
            moment(shift["start_time"]),
            moment(shift["end_time"]),
            shift.get("source", {}),
        )
        entries.append(Entry(start, end, [account.label(user)]))
        if origin.get("type") == "schedule_rotation_override":
            source.overrides.append(Override(user, start, end, [origin["rotation_id"]]))
        elif origin.get("type", "").startswith("custom_shift") and (
            person := account.person(user, source.subject, "their custom shift is left out")
        ):
            source.rotations.append(Rotation("", "custom shift", [[person]], WEEK, start, end))
    if "computed_shift_assignments" in final:
        source.rendering = rendering(now, now + AHEAD, entries)
    reach = f"after the next {AHEAD.days} days" if source.rendering else "that it may have"
    account.note(source.subject, f"overrides and custom shifts {reach} are left out.")
    return source


def _rotation(account: Account, source: Source, id: str, event: Json) -> Rotation:
    first, last = (_wall_time(source, event[key]) for key in ("start_time", "end_time"))
    length, anchor = int((last - first).total_seconds()), instant(first, source.zone)
    rotation = Rotation(
        id=id,
        title=title_of(event),
        turns=_turns(account, source, event["assignment_strategy"]),
        every=length,
        start=max(anchor, moment(event.get("effective_since", anchor.isoformat()))),
        end=moment(event["effective_until"]) if "effective_until" in event else None,
        anchor=anchor,
        skips_closed_turns=False,
    )
    written = " ".join(event["recurrence"])
    rule = dict(part.partition("=")[::2] for part in written.removeprefix("RRULE:").split(";"))
    unknown = ValueError(f"its recurrence {written!r} is no rotation that a schedule can have")
    if " " in written or set(rule) - {"FREQ", "INTERVAL", "BYDAY", "WKST"}:
        raise unknown
    period = _PERIODS.get(rule["FREQ"], 0) * int(rule.get("INTERVAL", 1))
    days = [_DAYS.index(day) for day in rule.get("BYDAY", "").split(",") if day]
    if days and not (rule["FREQ"] == "WEEKLY" and days == [first.weekday()]):
        if period not in (DAY, WEEK):
            raise unknown
        period, rotation.skips_closed_turns = DAY, len(days) < 7
    else:
        days = list(range(7)) if period == DAY else [first.weekday()]
    if length > period or (length < period and period not in (DAY, WEEK)):
        raise unknown
    if length < period or rotation.skips_closed_turns:
        opens = first.hour * 3600 + first.minute * 60 + first.second
        rotation.windows = [(day * DAY + opens, length) for day in days]
    rotation.every = period
    return rotation


def _wall_time(source: Source, written: Json) -> datetime:
    if zone_of(written.get("time_zone", source.zone.key)) != source.zone:
        raise ValueError("its time zone is not the schedule's")
    at = datetime.fromisoformat(written["date_time"])
    return wall_time(at, source.zone) if at.tzinfo else at


def _turns(account: Account, source: Source, strategy: Json) -> list[list[str] | None]:
    turns: list[list[str] | None] = []
    for user in map(_user, objects(strategy.get("members"))):
        person = account.person(user, source.subject, "their turn is empty") if user else None
        turns.append([person] if person else None if user else [])
    if strategy["type"].startswith("every_member"):
        return [[person for turn in turns for person in turn or ()]]
    shifts = min(int(strategy.get("shifts_per_member", 1)), 1000)
    return [turn for turn in turns for _ in range(shifts)]


def _user(member: Json) -> Json | None:
    return {"id": member["user_id"]} if "user_id" in member else None
