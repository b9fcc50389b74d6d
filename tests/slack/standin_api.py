"""The stand-in's Web API: tokens, scopes, rate limits, faults on demand, and the methods."""

import asyncio
import json
import math
import re
from collections import defaultdict, deque

from aiohttp import web

from tests.chat_standin import Faults
from tests.slack import standin_blocks
from tests.slack.standin_blocks import SlackError
from tests.slack.standin_files import FileMethods
from tests.slack.standin_workspace import BOT_ID, BOT_USER, TEAM, Message

BOT_TOKEN = "xoxb-stand-in"
APP_TOKEN = "xapp-stand-in"
#: An admin's, with the one scope that the manifest asks of them.
USER_TOKEN = "xoxp-stand-in"

#: Each method's scope ("*" stands for the kind of conversation) and its calls a minute.
METHODS = {
    "apps.connections.open": (None, 50),
    "auth.test": (None, 100),
    "chat.delete": ("chat:write", 50),
    "chat.postEphemeral": ("chat:write", 100),
    "chat.postMessage": ("chat:write", 300),
    "chat.update": ("chat:write", 50),
    "conversations.history": ("*:history", 50),
    "conversations.info": ("*:read", 50),
    "conversations.join": ("channels:join", 50),
    "conversations.members": ("*:read", 100),
    "conversations.open": ("im:write", 50),
    "conversations.replies": ("*:history", 50),
    "reactions.get": ("reactions:read", 50),
    "files.completeUploadExternal": ("files:write", 100),
    "files.getUploadURLExternal": ("files:write", 100),
    "files.info": ("files:read", 100),
    "usergroups.list": ("usergroups:read", 20),
    "usergroups.users.update": ("usergroups:write", 20),
    "users.conversations": ("groups:read", 50),
    "users.list": ("users:read", 20),
    "users.info": ("users:read", 100),
    "views.open": (None, 100),
}
_POSTS_PER_CHANNEL = 60
_HISTORY = ("conversations.history", "conversations.replies")
_TAKE_JSON = (
    "chat.",
    "files.complete",
    "views.",
    "usergroups.users.update",
    "auth.",
    "apps.",
    "conversations.open",
    "conversations.join",
)
_MALFORMED = re.compile(
    "invalid_(blocks|metadata|arg)|.*too_l|no_text|no_users|block_mis|unknown_method"
)


class WebApi(FileMethods):
    def __init__(self, slack):
        self._slack = slack
        self.faults = Faults(slack, retry_after=1)
        self.released = asyncio.Event()
        self._recent = defaultdict(deque)
        #: The methods of the calls that went over a rate limit.
        self.rate_limited = []

    async def handle(self, request):
        slack, method = self._slack, request.match_info["method"]
        args = {**request.query, **await request.post()}
        if request.content_type == "application/json" and method.startswith(_TAKE_JSON):
            args |= await request.json()
        slack.calls.append((method, args))
        slack.changed()
        fault = self.faults.take(method)
        kind = fault and fault.kind
        wait = fault.retry_after if kind == 429 else self._over_limit(method, args)
        if wait or kind == 429:
            refusal = {"ok": False, "error": "ratelimited"}
            return web.json_response(refusal, status=429, headers={"Retry-After": str(wait)})
        if kind == 500:
            return web.Response(status=500, text="<h1>Server Error</h1>", content_type="text/html")
        if kind not in (None, "drop", "hang"):
            return web.json_response({"ok": False, "error": kind})
        reply = self._answer(method, args, request.headers.get("Authorization", ""))
        slack.changed()
        if kind == "hang":
            await self.released.wait()
        if kind == "drop":
            request.transport.abort()
        return web.json_response(reply, headers={"x-oauth-scopes": ",".join(sorted(slack.scopes))})

    def _over_limit(self, method, args):
        """The seconds until this call would be allowed."""
        if self._slack.low_history_limit and method in _HISTORY:
            allowed = 1
        elif self._slack.rate_limits and method in METHODS:
            allowed = METHODS[method][1]
        else:
            return 0
        now = self._slack.clock.now()
        limits = {method: allowed}
        if method == "chat.postMessage":
            limits[method, args.get("channel")] = _POSTS_PER_CHANNEL
        for name, calls in limits.items():
            recent = self._recent[name]
            while recent and recent[0] <= now - 60:
                recent.popleft()
            if len(recent) >= calls:
                self.rate_limited.append(method)
                return math.ceil(recent[0] + 60 - now)
        for name in limits:
            self._recent[name].append(now)
        return 0

    def _answer(self, method, args, authorization):
        try:
            if method not in METHODS:
                raise SlackError("unknown_method")
            self._authorize(method, args, authorization.removeprefix("Bearer "))
            return {"ok": True, **getattr(self, "_" + method.replace(".", "_").lower())(args)}
        except SlackError as error:
            if _MALFORMED.match(error.code):
                self._slack.violations.append(f"{method}: {error.code} {error.more}")
            return {"ok": False, "error": error.code, **error.more}

    def _authorize(self, method, args, token):
        if token == USER_TOKEN:
            if METHODS[method][0] != "usergroups:write":
                raise SlackError("missing_scope", needed=METHODS[method][0])
            return
        if token not in (BOT_TOKEN, APP_TOKEN):
            raise SlackError("invalid_auth" if token else "not_authed")
        if (token == APP_TOKEN) != (method == "apps.connections.open"):
            raise SlackError("not_allowed_token_type")
        scope = METHODS[method][0]
        if scope and "*" in scope:
            scope = scope.replace("*", self._channel(args, joined=False).kind)
        if scope and scope not in self._slack.scopes:
            raise SlackError("missing_scope", needed=scope)
        if scope == "usergroups:write" and not self._slack.anyone_edits_groups:
            raise SlackError("permission_denied")

    def _channel(self, args, *, joined=True, writing=False):
        channel = self._slack.channels.get(args.get("channel"))
        if channel is None or (BOT_USER not in channel.members and channel.kind != "channels"):
            raise SlackError("channel_not_found")
        if writing and channel.archived:
            raise SlackError("is_archived")
        if joined and BOT_USER not in channel.members:
            raise SlackError("not_in_channel")
        return channel

    def _message(self, channel, ts, error):
        for message in self._slack.messages:
            if (message.channel, message.ts) == (channel.id, ts):
                return message
        raise SlackError(error)

    def _own_message(self, args, error):
        message = self._message(self._channel(args, writing=True), args["ts"], "message_not_found")
        if message.user != BOT_USER:
            raise SlackError(error)
        return message

    def _page(self, items, args, most):
        cursor = args.get("cursor") or "at:0"
        if not cursor.startswith("at:"):
            raise SlackError("invalid_cursor")
        start = int(cursor[3:])
        end = start + min(int(args.get("limit", 100)), most)
        more = end < len(items)
        paging = {
            "has_more": more,
            "response_metadata": {"next_cursor": f"at:{end}" if more else ""},
        }
        return items[start:end], paging

    def _list(self, messages, args, first=()):
        if not re.fullmatch(r"\d+(\.\d{1,6})?", oldest := args.get("oldest", "0")):
            raise SlackError("invalid_ts_oldest")
        recent = [message for message in messages if float(message.ts) > float(oldest)]
        most = 15 if self._slack.low_history_limit else 999
        page, paging = self._page(recent, args, most - len(first))
        with_payload = args.get("include_all_metadata") in ("1", "true")
        entries = [self._slack.as_json(m, with_payload=with_payload) for m in [*first, *page]]
        return {"messages": entries, **paging}

    def _auth_test(self, args):
        return {"user_id": BOT_USER, "bot_id": BOT_ID, "team_id": TEAM, **self._slack.identity}

    def _apps_connections_open(self, args):
        return {"url": self._slack.delivery.new_socket_url()}

    def _users_info(self, args):
        if args.get("user") not in self._slack.users:
            raise SlackError("user_not_found")
        return {"user": self._slack.user_json(args["user"])}

    def _users_list(self, args):
        if "limit" not in args:
            raise SlackError("limit_required")
        # A short page need not be the last.
        page, paging = self._page(list(self._slack.users), args, 100)
        return {
            "members": [*map(self._slack.user_json, page)],
            "response_metadata": paging["response_metadata"],
        }

    def _users_conversations(self, args):
        kinds = {"channels": "public_channel", "groups": "private_channel"}
        wanted = args.get("types", "public_channel").split(",")
        joined = [
            {"id": channel.id, "name": channel.id.removeprefix("C0").lower()}
            for channel in self._slack.channels.values()
            if BOT_USER in channel.members and kinds.get(channel.kind) in wanted
        ]
        page, paging = self._page(joined, args, 999)
        return {"channels": page, **paging}

    def _usergroups_list(self, args):
        left_out = () if args.get("include_users") in ("1", "true") else ("users",)
        groups = [group for group in self._slack.groups.values() if not group["date_delete"]]
        return {"usergroups": [{k: v for k, v in g.items() if k not in left_out} for g in groups]}

    def _usergroups_users_update(self, args):
        if (group := self._slack.groups.get(args.get("usergroup"))) is None:
            raise SlackError("invalid_arguments", errors=["usergroup must be a group's id"])
        if not args.get("users"):
            raise SlackError("no_users_provided")
        users = args["users"].split(",")
        for user in map(self._slack.users.get, users):
            if user is None or user.get("deleted") or user.get("is_restricted"):
                raise SlackError("invalid_users")
        group["users"] = users
        return {"usergroup": group}

    def _conversations_open(self, args):
        user = self._users_info({"user": args.get("users")})["user"]
        if user.get("deleted") or user.get("is_bot"):
            raise SlackError("user_disabled" if user.get("deleted") else "cannot_dm_bot")
        return {"channel": {"id": self._slack.dm_channel(user["id"])}}

    def _conversations_info(self, args):
        channel = self._channel(args, joined=False)
        info = {"id": channel.id, "is_archived": channel.archived, "is_im": channel.kind == "im"}
        if channel.kind != "im":
            info["is_member"] = BOT_USER in channel.members
            info["is_private"] = channel.kind != "channels"
            info["is_ext_shared"] = channel.shared
        return {"channel": info}

    def _conversations_join(self, args):
        channel = self._channel(args, joined=False, writing=True)
        if channel.kind != "channels":
            raise SlackError("method_not_supported_for_channel_type")
        channel.members.add(BOT_USER)
        return self._conversations_info(args)

    def _conversations_members(self, args):
        page, paging = self._page(sorted(self._channel(args, joined=False).members), args, 1000)
        return {"members": page, **paging}

    def _conversations_history(self, args):
        channel = self._channel(args)
        shown = [
            message
            for message in reversed(self._slack.messages)
            if message.channel == channel.id
            and (not message.thread_ts or message.extra.get("subtype") == "thread_broadcast")
        ]
        return self._list(shown, args)

    def _conversations_replies(self, args):
        root = self._message(self._channel(args), args.get("ts"), "thread_not_found")
        replies = [] if root.thread_ts else self._slack.thread(root)[1:]
        return self._list(replies, args, first=[root])

    def _reactions_get(self, args):
        channel = self._channel(args)
        message = self._message(channel, args.get("timestamp"), "message_not_found")
        return {"type": "message", "channel": channel.id, "message": self._slack.as_json(message)}

    def _chat_postmessage(self, args):
        # This method alone also takes a channel's name. C0OPS is #ops.
        named = f"C0{args.get('channel', '').removeprefix('#').upper()}"
        by_id = {"channel": named} if named in self._slack.channels else args
        channel = self._channel(by_id, writing=True)
        thread = args.get("thread_ts")
        if thread and self._message(channel, thread, "thread_not_found").thread_ts:
            raise SlackError("invalid_arguments", errors=["thread_ts must be a parent's ts"])
        text, blocks = content(args)
        message = Message(channel.id, self._slack.new_ts(), BOT_USER, text[:40_000], thread, blocks)
        _apply_options(message, args)
        message.unfurls = not (args.get("unfurl_links") is args.get("unfurl_media") is False)
        self._slack.messages.append(message)
        self._slack.on_shown(message)
        self._slack.echo(message, self._slack.as_json(message))
        return {"channel": channel.id, "ts": message.ts, "message": self._slack.as_json(message)}

    def _chat_update(self, args):
        message = self._own_message(args, "cant_update_message")
        text, blocks = content(args)
        if len(text.encode(errors="replace")) > 4_000:
            raise SlackError("msg_too_long")
        was_rich, is_rich = (
            "rich_text" in {b["type"] for b in bs} for bs in (message.blocks, blocks)
        )
        if was_rich and not is_rich:
            raise SlackError("block_mismatch")
        _apply_options(message, args)
        message.rewrite(text, blocks)
        message.updates += 1
        self._slack.on_shown(message)
        self._slack.echo(message, self._slack.change_event(message))
        return {"channel": message.channel, "ts": message.ts}

    def _chat_delete(self, args):
        message = self._own_message(args, "cant_delete_message")
        self._slack.messages.remove(message)
        self._slack.echo(message, self._slack.deletion_event(message))
        return {"channel": message.channel, "ts": message.ts}

    def _chat_postephemeral(self, args):
        channel = self._channel(args, writing=True)
        if args.get("user") not in channel.members:
            raise SlackError("user_not_in_channel")
        return {"message_ts": self._slack.show_privately(args["user"], channel.id, args).ts}

    def _views_open(self, args):
        standin_blocks.check_view(args["view"])
        user = self._slack.use_trigger(args.get("trigger_id"))
        self._slack.forms[user] = {**args["view"], "id": self._slack.new_id("V")}
        return {"view": self._slack.forms[user]}


def _structured(value):
    return json.loads(value) if isinstance(value, str) else value


def content(args):
    text, blocks = args.get("text", ""), _structured(args.get("blocks", []))
    if not text and not blocks:
        raise SlackError("no_text")
    standin_blocks.check_blocks(blocks)
    return text, blocks


def _apply_options(message, args):
    if metadata := _structured(args.get("metadata")):
        standin_blocks.check_metadata(metadata)
        message.metadata = metadata
    message.link_names = bool(args.get("link_names")) or args.get("parse") == "full"
