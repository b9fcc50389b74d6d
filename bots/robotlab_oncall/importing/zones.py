"""Time zones as the vendors name them."""

import re
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

#: PagerDuty's older names. Most of the others are a city's.
_REGIONS = {
    "eastern time (us & canada)": "America/New_York",
    "central time (us & canada)": "America/Chicago",
    "mountain time (us & canada)": "America/Denver",
    "pacific time (us & canada)": "America/Los_Angeles",
    "atlantic time (canada)": "America/Halifax",
    "new delhi": "Asia/Kolkata",
    "mumbai": "Asia/Kolkata",
    "chennai": "Asia/Kolkata",
    "beijing": "Asia/Shanghai",
    "edinburgh": "Europe/London",
    "bern": "Europe/Zurich",
    "wellington": "Pacific/Auckland",
    "brasilia": "America/Sao_Paulo",
}


@cache
def find_zone(name: str) -> ZoneInfo | None:
    wanted = name.strip().lower()
    if offset := re.fullmatch(r"(?:gmt|utc)([+-])0?(\d+)(?::00)?", wanted):
        # The sign of these zones is the opposite of the usual one.
        wanted = f"etc/gmt{'-' if offset[1] == '+' else '+'}{offset[2]}"
    wanted = _REGIONS.get(wanted, wanted).lower().replace(" ", "_")
    known = sorted(available_timezones() - {"localtime"})
    found = [zone for zone in known if zone.lower() == wanted]
    found += [zone for zone in known if zone.lower().endswith(f"/{wanted}")]
    return ZoneInfo(found[0]) if found else None
