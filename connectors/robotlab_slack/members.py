"""The workspace's members and user groups, for `[directory.slack]`; and setting a group."""

from collections.abc import Sequence
from typing import Any

from robotlab import RobotLabError
from robotlab.connector import Account, Clock, DirectoryEvent, Listing, TryLater, UserGroup
from robotlab_slack.api import Api, Json
from robotlab_slack.directory import Identity, belongs
from robotlab_slack.errors import Rejected

_PAGE = 200
_RATE_LIMITS_SAT_OUT = 8


async def read_listing(api: Api, me: Identity, clock: Clock) -> Listing:
    """Groups come first, so that each of their members is among the users."""
    reply = await api.read("usergroups.list", include_users="true")
    groups = [_group(group) for group in reply["usergroups"] if not group.get("date_delete")]
    accounts = [_account(user, me) for user in await _users(api, clock) if _is_a_person(user)]
    if accounts and not any(account.email for account in accounts):
        raise RobotLabError(
            "Slack gave nobody's mail address, which tells who is who. Update the app from "
            "`robotlab slack manifest`, so that it has users:read.email, and reinstall it."
        )
    return Listing(accounts, groups)


async def set_members(api: Api, handle: str, users: Sequence[str], user_token: str) -> None:
    """It writes only if the group differs, so it is cheap to repeat."""
    groups = (await api.read("usergroups.list", include_users="true"))["usergroups"]
    group = next((one for one in groups if one["handle"].casefold() == handle), None)
    if group is None or group.get("date_delete"):
        raise Rejected(f"Slack has no user group @{handle}. Make it, or enable it.", "no_subteam")
    if set(group.get("users") or ()) != set(users):
        change = {"usergroup": group["id"], "users": ",".join(users)}
        await api.write("usergroups.users.update", **change, token=user_token or None)


async def _users(api: Api, clock: Clock) -> list[Json]:
    """A large workspace has more pages than a minute's calls."""
    users: list[Json] = []
    cursor, waits = None, 0
    while True:
        try:
            page = await api.read("users.list", limit=_PAGE, cursor=cursor)
        except TryLater as error:
            if not cursor or error.after is None or waits == _RATE_LIMITS_SAT_OUT:
                raise
            waits += 1
            await clock.sleep(error.after)
            continue
        users += page["members"]
        if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
            return users


def directory_event(body: Json, me: Identity) -> DirectoryEvent | None:
    event, event_id = body["event"], f"directory:{body.get('event_id')}"
    match event["type"]:
        case "user_change" if _is_a_person(event["user"]):
            return DirectoryEvent(id=event_id, account=_account(event["user"], me))
        case "subteam_members_changed":
            removed = event.get("removed_users") or ()
            return DirectoryEvent(id=event_id, group=event["subteam_id"], removed=removed)
        case "subteam_created" | "subteam_updated":
            return DirectoryEvent(id=event_id)
    return None


def _group(group: Json) -> UserGroup:
    members: Any = group.get("users") or []
    stated = int(group.get("user_count") or 0)
    if not members and (stated or ("users" not in group and "user_count" not in group)):
        raise TryLater(f"Slack left out the members of @{group['handle']}.")
    return UserGroup(id=group["id"], name=group["handle"], members=members)


def _is_a_person(user: Json) -> bool:
    return not user.get("is_bot") and user["id"] != "USLACKBOT"


def _account(user: Json, me: Identity) -> Account:
    """People can change their names at will, so someone with no mail address is named by id."""
    profile = user.get("profile") or {}
    # Another organisation's admins can give their people any address.
    is_ours = belongs(user, me) or user.get("team_id") == me.team
    is_verified = is_ours and user.get("is_email_confirmed") is not False
    return Account(
        address=user["id"],
        username=user["id"],
        full_name=profile.get("real_name") or user.get("real_name") or "",
        email=profile.get("email") if is_verified else None,
        timezone=user.get("tz"),
        status="deactivated" if user.get("deleted") else "active" if belongs(user, me) else "guest",
    )
