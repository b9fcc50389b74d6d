"""People and their presence. A person sets their own, and tests their own ladder."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, cast, get_args

from robotlab.errors import Refused, UsageError
from robotlab.questions.presence import Presence, PresenceState
from robotlab.services import operations, presence
from robotlab.services.views import ladders
from robotlab.times.periods import parse_when
from robotlab.web.console import paging
from robotlab.web.console.rendering import local_time
from robotlab.web.console.views import Redirect, View, Viewer, address

_PEOPLE = "/console/people"


def listing(viewer: Viewer) -> View:
    uow, directory = viewer.uow, viewer.uow.directory

    def row(name: str) -> dict[str, Any]:
        found = uow.directory.presence(name, uow.now)
        state = found.at(uow.now)
        return {
            "name": name,
            "state": state,
            "until": None if state == "online" else found.until,
            "quiet_until": found.quiet_until,
            "stand_in": found.stand_in,
            "zone": uow.directory.zone(name).key,
            "groups": [group for group, members in directory.groups.items() if name in members],
            "connectors": list(directory.all_addresses(name)),
        }

    names = sorted(directory.people, key=str.casefold)
    page = paging.of_list(viewer, names)
    values = {
        "page": page,
        "people": [row(name) for name in page.rows],
        "form": _as_it_is(viewer),
        "ladder": ladders.ladder_of(uow, viewer.name),
        "configured": directory.people[viewer.name].stand_in,
        "others": [name for name in names if name != viewer.name],
    }
    notice = presence.describe(uow, viewer.name) if "set" in viewer.params else ""
    return View("people.html", "People", _PEOPLE, values, notice)


def set_presence(viewer: Viewer, form: Mapping[str, str]) -> View | Redirect:
    try:
        presence.change(viewer.uow, viewer.name, _read(viewer, form))
    except UsageError as mistake:
        view = listing(viewer)
        return replace(view, values={**view.values, "form": form}, notice=str(mistake), status=422)
    return Redirect(address(_PEOPLE, set="yes"))


def try_ladder(viewer: Viewer, form: Mapping[str, str]) -> View | Redirect:
    try:
        page = viewer.once(
            form, partial(operations.send_test_page, viewer.uow, viewer.actor, viewer.name)
        )
    except (Refused, UsageError) as refusal:
        return replace(listing(viewer), notice=str(refusal), status=422)
    return Redirect(f"/console/questions/{page}")


def _as_it_is(viewer: Viewer) -> dict[str, str]:
    """The form's fields. The configured stand-in is left out, or sending it would pin them."""
    uow = viewer.uow
    found = uow.directory.presence(viewer.name, uow.now)
    if found.at(uow.now) == "online":
        return {"state": "online"}
    until = found.until and local_time(found.until, uow.directory.zone(viewer.name))
    configured = uow.directory.people[viewer.name].stand_in
    return {
        "state": found.state,
        "until": until.isoformat(" ", "minutes") if until else "",
        "stand_in": "" if found.stand_in == configured else found.stand_in or "",
    }


def _read(viewer: Viewer, form: Mapping[str, str]) -> Presence:
    state, typed = form.get("state"), form.get("until", "").strip()[:200]
    if state not in get_args(PresenceState):
        raise UsageError("Choose online, away or offline.")
    if state == "online":
        # Someone who comes back finds the two fields filled in from their absence.
        before = _as_it_is(viewer)
        if any(form.get(f, "").strip() not in ("", before.get(f)) for f in ("until", "stand_in")):
            raise UsageError(
                "Nothing was changed: Until and Stand-in are for an absence, and you chose "
                "online. Choose away or offline, or empty those two."
            )
        return Presence()
    uow = viewer.uow
    until = parse_when(typed, uow.directory.zone(viewer.name), uow.now) if typed else None
    return Presence(cast(PresenceState, state), until, form.get("stand_in", "")[:200] or None)
