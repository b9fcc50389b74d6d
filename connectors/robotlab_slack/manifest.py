"""The app manifest: all that the connector needs from Slack, and no more."""

import logging
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from robotlab import UsageError
from robotlab.connector import CommandInfo
from robotlab_slack.api import Json

log = logging.getLogger(__name__)

EVENTS_PATH = "/slack/events"

_CONVERSATIONS = ("channels", "groups", "im", "mpim")
SCOPES = sorted(
    ["app_mentions:read", "channels:join", "chat:write", "commands", "im:write", "users:read"]
    + [f"{kind}:{right}" for kind in _CONVERSATIONS for right in ("history", "read")]
)


class Extra(NamedTuple):
    scopes: Sequence[str]
    events: Sequence[str] = ()


#: What an app is given only if it is in `Connector.needs`.
EXTRAS = {
    "directory": Extra(
        ["usergroups:read", "users:read.email"],
        ["subteam_created", "subteam_members_changed", "subteam_updated", "user_change"],
    ),
    "files": Extra(["files:read", "files:write"]),
    "groups": Extra(["usergroups:read", "usergroups:write"]),
    "reactions": Extra(["reactions:read"], ["reaction_added"]),
}

_MOST_COMMANDS = 50
_COMMAND_NAME = re.compile(r"[a-z0-9_-]{1,31}")
# Slack's own commands. One of these in a manifest makes Slack refuse the whole of it.
_RESERVED = re.compile(
    "active|apps|archive|away|call|collapse|dm|dnd|expand|feed|feedback|help|huddle|invite|join|"
    "kick|leave|me|msg|mute|open|prefs|pro|remind|remove|rename|search|shortcuts|shrug|star|"
    "status|topic|who"
)


def scopes_for(needs: Collection[str]) -> list[str]:
    return sorted({*SCOPES, *(scope for extra in _extras(needs) for scope in extra.scopes)})


def _extras(needs: Collection[str]) -> list[Extra]:
    return [extra for need, extra in EXTRAS.items() if need in needs]


def build_manifest(
    commands: Sequence[CommandInfo], name: str, request_url: str | None, needs: Collection[str]
) -> Json:
    name = name.strip()
    if not 1 <= len(name) <= 35:
        raise UsageError(f"A Slack app's name has 1 to 35 characters, and this has {len(name)}.")
    url = None if request_url is None else _events_url(request_url)
    delivery = {"request_url": url} if url else {}
    handle = re.sub(r"[^a-z0-9._-]+", "-", name.lower()).strip("-") or "robotlab"
    features: Json = {
        "bot_user": {"display_name": handle, "always_online": True},
        "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": False},
    }
    if slash_commands := [_slash_command(c, url) for c in _registrable(commands, handle)]:
        features["slash_commands"] = slash_commands
    events = ["app_mention", *(f"message.{kind}" for kind in _CONVERSATIONS)]
    events += [event for extra in _extras(needs) for event in extra.events]
    scopes = {
        "bot": [scope for scope in scopes_for(needs) if slash_commands or scope != "commands"]
    }
    if "groups" in needs:  # for `user_token`
        scopes["user"] = ["usergroups:write"]
    return {
        "display_information": {"name": name},
        "features": features,
        "oauth_config": {"scopes": scopes},
        "settings": {
            "event_subscriptions": {**delivery, "bot_events": events},
            "interactivity": {"is_enabled": True, **delivery},
            "socket_mode_enabled": url is None,
            "token_rotation_enabled": False,
        },
    }


def _events_url(url: str) -> str:
    match = re.fullmatch(r"(https://[\w.:-]{1,260})(/\S{0,2000})?", url.strip())
    if match is None:
        raise UsageError(
            f"The request URL must be a public HTTPS address, such as "
            f"https://bots.example.com{EVENTS_PATH}."
        )
    return match[1] + EVENTS_PATH if match[2] in (None, "/") else match[0]


def _registrable(commands: Sequence[CommandInfo], handle: str) -> list[CommandInfo]:
    kept: list[CommandInfo] = []
    # The built-in commands come first, so that they are never the ones left out.
    for command in sorted(commands, key=lambda command: command.name != "robotlab"):
        if _RESERVED.fullmatch(command.name):
            reason = "Slack keeps that name for itself"
        elif not _COMMAND_NAME.fullmatch(command.name):
            reason = 'Slack allows up to 31 of a-z, 0-9, "-" and "_"'
        elif len(kept) == _MOST_COMMANDS:
            reason = f"an app has at most {_MOST_COMMANDS} slash commands"
        else:
            kept.append(command)
            continue
        log.warning(
            '/%s is left out: %s. Use it as "@%s %s".', command.name, reason, handle, command.name
        )
    return kept


def _slash_command(command: CommandInfo, url: str | None) -> Json:
    entry = {
        "command": f"/{command.name}",
        "description": command.summary.strip()[:2_000] or f"Run {command.name}",
        "usage_hint": command.usage.strip()[:1_000],
        "url": url,
        # Mentions then arrive as member ids rather than as display names.
        "should_escape": True,
    }
    return {key: value for key, value in entry.items() if value}
