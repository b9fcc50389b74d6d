"""What Slack's error codes mean for a message, and for the person who must put it right."""

from typing import Any

from robotlab import RobotLabError
from robotlab.connector import TryLater, Undeliverable


class Rejected(Undeliverable):
    """Slack said no, and will again."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


class NoAnswer(RobotLabError):
    """The call may or may not have taken effect."""


_PASSING = {
    "external_channel_migrating",
    "message_limit_exceeded",
    "org_login_required",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}
_UNCERTAIN = {"fatal_error", "internal_error", "update_failed"}

_INVITE = "Invite it there with /invite."
_NEW_TOKEN = "Copy the token again from the app's settings at api.slack.com/apps."
_NO_SUCH_MEMBER = "{target} is not an active member that the bot can reach. Check it in [people]."
_NOT_ALL_MEMBERS = "not all of {target} are full, active members. Check them in [people]."
_NO_THREAD = "the thread in {target} is gone or takes no replies. Start again in a new one."
_ARCHIVED = "{target} is archived. Unarchive it, or use another channel."
_REMEDIES = {
    "not_in_channel": f"the bot is not in {{target}}. {_INVITE}",
    "channel_not_found": f"{{target}} does not exist, or the bot cannot see it. {_INVITE}",
    "is_archived": _ARCHIVED,
    "is_inactive": _ARCHIVED,
    "restricted_action": "the bot may not post in {target}. Ask an admin to allow it.",
    "restricted_action_read_only_channel": "{target} is read-only. Use another channel.",
    "restricted_action_thread_only_channel": "{target} takes only replies. Use another channel.",
    "restricted_action_non_threadable_channel": "{target} has no threads. Use another channel.",
    "restricted_action_thread_locked": _NO_THREAD,
    "cannot_reply_to_message": _NO_THREAD,
    "thread_not_found": _NO_THREAD,
    "message_not_found": "the message in {target} has been deleted.",
    "messages_tab_disabled": "the app's Messages tab is off. Turn it on under App Home.",
    "user_not_found": _NO_SUCH_MEMBER,
    "user_not_visible": _NO_SUCH_MEMBER,
    "user_disabled": _NO_SUCH_MEMBER,
    "cannot_dm_bot": "{target} is a bot. Put a person's member id in [people].",
    "missing_scope": "the token lacks the scope {needed}. Add it, and reinstall the app.",
    "plan_upgrade_required": "user groups need a paid plan. List people in [people] instead.",
    "permission_denied": (
        "this workspace lets only some people edit user groups. Set slack.user_token to the "
        "User OAuth Token of an admin who has installed the app."
    ),
    "invalid_users": _NOT_ALL_MEMBERS,
    "failed_for_some_users": _NOT_ALL_MEMBERS,
    "not_allowed_token_type": f"the token is of the wrong kind. {_NEW_TOKEN}",
    "not_authed": f"there is no token. {_NEW_TOKEN}",
    "invalid_auth": f"the token is not valid. {_NEW_TOKEN}",
    "token_expired": f"the token has expired. Turn token rotation off. {_NEW_TOKEN}",
    "token_revoked": f"the token was revoked. Reinstall the app. {_NEW_TOKEN}",
    "account_inactive": f"the app was removed. Reinstall it. {_NEW_TOKEN}",
}


def error_for(method: str, target: str, reply: dict[str, Any]) -> RobotLabError:
    """The error to raise for a reply that says `"ok": false`."""
    code = str(reply["error"])
    if code in _PASSING:
        return TryLater(f"Slack cannot take {method} just now ({code}).")
    if code in _UNCERTAIN:
        return NoAnswer(f"Slack failed during {method} ({code}).")
    remedy = _REMEDIES.get(code, "see that method's errors at docs.slack.dev.")
    remedy = remedy.format(target=target, needed=reply.get("needed", "for this"))
    return Rejected(f"Slack refused {method} ({code}): {remedy}", code)
