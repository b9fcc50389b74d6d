"""The actions of /oncall that are about services. Each gives its reply."""

import re
from functools import partial
from zoneinfo import ZoneInfo

from robotlab import Transaction, UsageError, format_time
from robotlab_oncall import incidents
from robotlab_oncall.alerting import heartbeats, maintenance
from robotlab_oncall.definition import settings
from robotlab_oncall.fields import find
from robotlab_oncall.numbering import is_number
from robotlab_oncall.wording import names, span, split_note, with_usage

_USAGE = "Write: /oncall maintenance <service> [from TIME] <until TIME | for 2h>[: reason]"
_END = re.compile(r"(?:end|stop|cancel|remove)\b ?#?(.*)", re.IGNORECASE)
_SERVICES = re.compile(r"((?:[^\s,]+ ?, ?)*[^\s,]+) (.+)")


def arrange_maintenance(
    tx: Transaction,
    user: str | None,
    service: str,
    period: str,
    reason: str,
    zone: ZoneInfo | None = None,
) -> str:
    # In a typed line `service` is only the first word, as of "end 3" or of "web, db for 2h".
    text = f"{service} {period}".strip()
    if text.lower() in ("", "list"):
        lines = [window.line for window in maintenance.windows(tx)]
        return "\n".join(lines) or f"There is no current or coming maintenance. {_USAGE}"
    first = text.partition(" ")[0].casefold()
    if first not in map(str.casefold, settings().services) and (ending := _END.fullmatch(text)):
        return f"Ended. {maintenance.end(tx, user, _number(tx, ending[1])).line}"
    text, reason = split_note(text, reason)
    if not (match := _SERVICES.fullmatch(text)):
        raise UsageError(_USAGE)
    try:
        services = [
            find("service", one.strip(), settings().services) for one in match[1].split(",")
        ]
        read_in = zone or tx.timezone(user or "", settings().zone_of_service(services[0]))
        start, end = tx.read_period(match[2], read_in)
    except UsageError as error:
        raise with_usage(error, _USAGE, zone) from None
    window = maintenance.add(tx, user, services, start, end, reason)
    lines = [window.line, f"To end it: /oncall maintenance end {window.number}"]
    paging = [i for i in incidents.still_open(tx) if i.status == "paging" and i.service in services]
    if paging and window.start <= tx.now:
        numbers = names([str(one.number) for one in paging[:20]])
        lines.append(f"Pages that have begun go on until someone answers: incident {numbers}.")
    return "\n".join(lines)


def list_heartbeats(tx: Transaction, user: str | None) -> str:
    lines = []
    for service, name, heartbeat, state in heartbeats.states(tx):
        show = partial(format_time, zone=settings().zone_of_service(service))
        last = f"last heard {show(state.origin)}" if state.was_heard else "never heard"
        alarm = f"pages at {show(state.since + heartbeat.limit)} unless it is heard"
        alarm = f"quiet: incident {state.incident}" if state.incident else alarm
        lines.append(f"{name} ({service}, every {span(heartbeat.every)}): {last}; {alarm}.")
    return "\n".join(lines) or "There is no heartbeat. Add `heartbeats` to a service."


def _number(tx: Transaction, typed: str) -> int:
    """By its number, or by its service if that has only the one."""
    if is_number(typed):
        return int(typed)
    service = typed and find("service", typed, settings().services)
    found = [one for one in maintenance.windows(tx) if service in ("", *one.services)]
    if len(found) != 1:
        raise UsageError("Give the number of the window. /oncall maintenance lists them.")
    return found[0].number
