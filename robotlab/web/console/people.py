"""People, their presence, and setting one's own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast, get_args

from robotlab.errors import UsageError
from robotlab.people.presence import Presence, PresenceState
from robotlab.runtime import presence
from robotlab.runtime.times import parse_when
from robotlab.web.console.paging import Pager
from robotlab.web.console.views import Redirect, View, Viewer

_PEOPLE = "/console/people"


def listing(viewer: Viewer) -> View:
    commit, config = viewer.commit, viewer.commit.roster.config

    def row(name: str) -> dict[str, Any]:
        found = commit.directory.presence(name, commit.now)
        state = found.at(commit.now)
        return {
            "name": name,
            "state": state,
            "until": None if state == "online" else found.until,
            "quiet_until": found.quiet_until,
            "stand_in": found.stand_in,
            "zone": commit.roster.zone(name).key,
            "groups": [group for group, members in config.groups.items() if name in members],
            "connectors": list(config.people[name].addresses),
        }

    names = sorted(config.people, key=str.casefold)
    page = Pager(viewer).cut(names)
    values = {
        "page": page,
        "people": [row(name) for name in page.rows],
        "own": row(viewer.name),
        "others": [name for name in names if name != viewer.name],
    }
    return View("people.html", "People", _PEOPLE, values)


def set_presence(viewer: Viewer, form: Mapping[str, str]) -> View | Redirect:
    try:
        presence.change(viewer.commit, viewer.name, _read(viewer, form))
    except UsageError as mistake:
        view = listing(viewer)
        return replace(view, values={**view.values, "draft": form}, notice=str(mistake), status=422)
    return Redirect(_PEOPLE)


def _read(viewer: Viewer, form: Mapping[str, str]) -> Presence:
    state, typed = form.get("state"), form.get("until", "").strip()[:200]
    if state not in get_args(PresenceState):
        raise UsageError("Choose online, away or offline.")
    if state == "online":
        return Presence()
    commit = viewer.commit
    until = parse_when(typed, commit.roster.zone(viewer.name), commit.now) if typed else None
    return Presence(cast(PresenceState, state), until, form.get("stand_in", "")[:200] or None)
