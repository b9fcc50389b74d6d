"""A strict Slack on loopback, and the people who use it.

    async with Slack(["U0ANA", "U0BEN"], clock=clock) as slack:     # all are in C0OPS, with the bot
        connector = SlackConnector(**slack.settings)                # or slack.toml, for a server
        ...
        await slack.command("U0ANA", "/deploy checkout prod")
        card = await slack.wait_for("Deploy checkout", button="Approve")
        await slack.click("U0BEN", card, "Approve")                 # or slack.reply(...)
        await slack.wait_for("Deployed", thread=card)

With `mode="http"`, set `slack.request_url`, or `await slack.mount(connector.routes())`.
What is typed while the app is down stays in history and is not delivered, unless you `redeliver`.
Leaving the block fails if the app made a malformed call, whether or not it noticed.
"""

import asyncio
import re
import time

from aiohttp import web

from tests.chat_standin import Fault
from tests.slack import standin_blocks
from tests.slack.standin_api import APP_TOKEN, BOT_TOKEN, WebApi, content
from tests.slack.standin_blocks import SlackError
from tests.slack.standin_delivery import SIGNING_SECRET, Delivery
from tests.slack.standin_workspace import BOT_USER, TEAM, Message, Workspace

OPS = "C0OPS"
FILE_SCOPES = {"files:read", "files:write"}

_KINDS = {"channels": "channel", "groups": "group", "im": "im", "mpim": "mpim"}
_SCOPES = {"app_mentions:read", "channels:join", "chat:write", "commands", "im:write", "users:read"}
_TYPED = re.compile(
    r"(?P<url>https?://\S*[\w/])|(?P<mail>[\w.+-]+@[\w-]+\.[\w.]*\w)"
    r"|@(?P<user>[UW][A-Z0-9]+)\b|@(?P<all>here|channel|everyone)\b"
)
_MARKUP = {"url": "<{0}>", "mail": "<mailto:{0}|{0}>", "user": "<@{0}>", "all": "<!{0}>"}


def as_markup(typed):
    """What a Slack client sends for what was typed. "@U0ANA" is a mention."""
    escaped = typed.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _TYPED.sub(lambda m: _MARKUP[m.lastgroup].format(m[m.lastgroup]), escaped)


class Slack(Workspace):
    def __init__(self, people=(), *, mode="socket", clock=None):
        super().__init__(clock)
        self.mode = mode
        #: An address, or a function that gives one for each request.
        self.request_url = None
        self.ack_timeout = 3
        self.scopes = _SCOPES | {f"{k}:{right}" for k in _KINDS for right in ("history", "read")}
        #: Fields that replace those of the `auth.test` reply.
        self.identity = {}
        #: Enforce each method's calls a minute, on the clock.
        self.rate_limits = False
        #: One call a minute and 15 messages from history, as for apps sold outside the Marketplace.
        self.low_history_limit = False
        self.add_channel(OPS, [self.add_user(person) for person in people])
        #: Every file, by its id. `scopes` has none for files until a test adds `FILE_SCOPES`.
        self.uploads = {}
        #: Otherwise an upload is shown only when its function in `pending_shares` is called.
        self.shares_at_once, self.pending_shares = True, []
        self._triggers = {}
        self._response_urls = {}
        self._runners = []
        self._echoes = set()

    async def __aenter__(self):
        self.api = WebApi(self)
        self.delivery = Delivery(self)
        self.url = await self._listen(
            [
                web.route("*", "/api/{method}", self.api.handle),
                web.get("/link/{ticket}", self.delivery.handle_socket),
                web.post("/upload/{file}", self.api.handle_upload),
                web.get("/download/{file}", self.api.handle_download),
                web.post("/respond/{key}", self._handle_response),
            ]
        )
        return self

    async def __aexit__(self, *error):
        self.release()
        for echo in self._echoes:
            echo.cancel()
        await asyncio.gather(*self._echoes, return_exceptions=True)
        await self.delivery.close()
        for runner in self._runners:
            await runner.cleanup()
        assert not self.violations, self.violations

    # Setting the app up

    @property
    def settings(self):
        """The keyword arguments of a `SlackConnector`, which are also the `[slack]` table."""
        socket = self.mode == "socket"
        secret = {"app_token": APP_TOKEN} if socket else {"signing_secret": SIGNING_SECRET}
        return {"bot_token": BOT_TOKEN, **secret, "api_url": f"{self.url}/api/"}

    @property
    def toml(self):
        return "[slack]\n" + "".join(f'{key} = "{value}"\n' for key, value in self.settings.items())

    async def mount(self, routes):
        """Serve a connector's routes, as the platform's server would, and deliver to them."""
        self.request_url = f"{await self._listen(routes)}/slack/events"

    async def connected(self):
        await self.until(lambda: self.delivery.sockets, what="a Socket Mode connection")

    # What people do

    async def command(self, user, line, channel=OPS):
        """Run "/name arguments". The `Ack`'s text is the private reply that came with it."""
        name, _, text = line.partition(" ")
        payload = {"command": name, "text": as_markup(text), "team_id": TEAM}
        payload |= {"user_id": user, "channel_id": channel, **self._ways_back(user, channel)}
        ack = await self.delivery.deliver("slash_commands", payload)
        if ack and ack.payload:
            ack.text = self._show_response(user, channel, ack.payload).text
        return ack

    async def say(self, user, text, channel=OPS, *, thread=None, raw=False, deliver=True, **extra):
        """Type a message. `raw` text is Slack's markup; `extra` is fields such as `subtype`."""
        channel = thread.channel if thread else channel
        assert user in self.channels[channel].members, f"{user} is not in {channel}."
        markup = text if raw else as_markup(text)
        root = thread.root if thread else None
        message = Message(channel, self.new_ts(), user, markup, root, extra=extra)
        self.messages.append(message)
        self.changed()
        event = self.as_json(message)
        message.events = self._events(message, event)
        if f"<@{BOT_USER}>" in markup and self.channels[channel].kind != "im":
            message.events += self._events(message, {**event, "type": "app_mention"})
        if deliver:
            await self.redeliver(message, retry=0)
        return message

    def attach(self, files):
        """The `extra` of a message that has these files, each a name and its bytes."""
        entries = [self.api.add_file(name, data) for name, data in files.items()]
        return {"subtype": "file_share", "files": entries}

    def shared_files(self):
        """The name and the bytes of each file that the bot has shared, oldest first."""
        return [(one.name, one.data) for one in self.uploads.values() if one.message]

    async def reply(self, user, message, text, **options):
        """Type in the thread of a message."""
        return await self.say(user, text, thread=message, **options)

    async def dm(self, user, text, **options):
        """Type in the main box of the direct conversation with the bot."""
        return await self.say(user, text, self.dm_channel(user), **options)

    async def mention(self, user, text, channel=OPS, **options):
        return await self.say(user, f"@{BOT_USER} {text}", channel, **options)

    async def edit(self, message, text=None, *, deliver=True):
        """Change a message; with no text, give it a link preview."""
        if text is None:
            message.extra["attachments"] = [{"title": "A preview"}]
        else:
            message.rewrite(as_markup(text), message.blocks)
            message.extra["edited"] = {"user": message.user, "ts": self.new_ts()}
        events = self._events(message, self.change_event(message))
        if text and f"<@{BOT_USER}>" in message.markup:
            events += self._events(message, {**self.as_json(message), "type": "app_mention"})
        return [await self.delivery.deliver("events_api", e) for e in events if deliver]

    async def delete(self, message, *, deliver=True):
        """A message that has replies leaves a tombstone, which comes as a change."""
        event = self.deletion_event(message)
        if any(m.thread_ts == message.ts for m in self.messages):
            stone = {"subtype": "tombstone", "user": "USLACKBOT", "ts": message.ts}
            event |= {"subtype": "message_changed", "message": stone}
            del event["deleted_ts"]
        self.messages.remove(message)
        events = self._events(message, event)
        return [await self.delivery.deliver("events_api", e) for e in events if deliver]

    async def react(self, user, message, name):
        """The event only points to the message, and comes only to an app that has the scope."""
        if BOT_USER not in self.channels[message.channel].members:
            return None
        if "reactions:read" not in self.scopes:
            return None
        item = {"type": "message", "channel": message.channel, "ts": message.ts}
        event = {"type": "reaction_added", "user": user, "reaction": name, "item": item}
        event |= {"item_user": message.user, "event_ts": self.new_ts()}
        wrapper = {"type": "event_callback", "team_id": TEAM, "event_id": self.new_id("Ev")}
        return await self.delivery.deliver("events_api", {**wrapper, "event": event})

    async def click(self, user, message, label):
        """Press a button or pick from a menu. Pass a `copy.copy` to click on a stale screen."""
        assert user in self.channels[message.channel].members, f"{user} cannot see that message."
        controls = standin_blocks.controls(message.blocks)
        assert label in controls, f"No {label!r} among {list(controls)}."
        payload = {
            "type": "block_actions",
            "channel": {"id": message.channel},
            "container": {"type": "message", "message_ts": message.ts},
            "message": self.as_json(message),
            "actions": [{**controls[label], "block_id": "auto", "action_ts": self.new_ts()}],
            **self.actor(user),
            **self._ways_back(user, message.channel),
        }
        return await self.delivery.deliver("interactive", payload)

    async def submit(self, user, text):
        """Fill in the form that a click opened. It stays open unless the app acknowledges."""
        view = await self.until(lambda: self.forms.get(user), what=f"a form for {user}")
        (field,) = [block for block in view["blocks"] if block["type"] == "input"]
        assert field.get("optional") or text, "The field is required."
        assert len(text) <= 3000, "A field holds 3,000 characters."
        typed = {field["element"]["action_id"]: {"type": "plain_text_input", "value": text or None}}
        view = {**view, "state": {"values": {field["block_id"]: typed}}}
        payload = {"type": "view_submission", "view": view, **self.actor(user)}
        ack = await self.delivery.deliver("interactive", payload)
        if ack and not ack.payload:
            del self.forms[user]
        return ack

    async def change_user(self, user, *, deliver=True, **fields):
        """With `deleted=True`, deactivate them."""
        self.users[user] |= fields
        event = {"type": "user_change", "user": self.user_json(user)}
        return await self._announce(event, "users:read") if deliver else None

    async def change_group(self, group, *, add=(), remove=(), deliver=True):
        members = self.groups[group]["users"]
        members[:] = [user for user in (*members, *add) if user not in remove]
        event = {"type": "subteam_members_changed", "subteam_id": group, "team_id": TEAM}
        event |= {"added_users": list(add), "removed_users": list(remove)}
        return await self._announce(event, "usergroups:read") if deliver else None

    async def _announce(self, event, scope):
        wrapper = {"type": "event_callback", "team_id": TEAM, "event_id": self.new_id("Ev")}
        if scope not in self.scopes:
            return None
        return await self.delivery.deliver("events_api", {**wrapper, "event": event})

    async def fill(self, user, **values):
        """Fill in a form by its labels, and get the errors with which it stays open, likewise."""
        view = await self.until(lambda: self.forms.get(user), what=f"a form for {user}")
        inputs = {b["label"]["text"]: b for b in view["blocks"] if b["type"] == "input"}
        assert set(values) <= set(inputs), f"The fields are {list(inputs)}."
        state = view.setdefault("state", {"values": {}})["values"]
        for label, block in inputs.items():
            if label in values or block["block_id"] not in state:
                state[block["block_id"]] = standin_blocks.input_state(block, values.get(label))
        payload = {"type": "view_submission", "view": view, "trigger_id": self.new_id("trigger")}
        ack = await self.delivery.deliver("interactive", payload | self.actor(user))
        assert ack, "The submission was not acknowledged."
        if not ack.payload:
            del self.forms[user]
        elif ack.payload["response_action"] == "update":
            standin_blocks.check_view(ack.payload["view"])
            self.forms[user] = {**ack.payload["view"], "id": view["id"]}
        else:
            labels = {block["block_id"]: label for label, block in inputs.items()}
            return {labels[block]: error for block, error in ack.payload["errors"].items()}
        return {}

    # What goes wrong

    def fail(self, method, kind, *, times=1, skip=0, retry_after=30):
        """Make calls fail, after `skip` good ones.

        With 429, 500 or an error code the call has no effect. With "drop" and "hang" it has, but
        the connection is cut, or the reply is kept back until `release`.
        """
        self.api.faults[method].append(Fault(kind, skip, times, retry_after))

    def release(self):
        self.api.released.set()
        self.api.released = asyncio.Event()

    async def redeliver(self, message, retry=1):
        """Send a typed message's events (two, for a mention), as Slack does when it retries."""
        sending = [self.delivery.deliver("events_api", event, retry) for event in message.events]
        message.acks = await asyncio.gather(*sending)
        return message.acks

    async def break_socket(self, how="refresh_requested"):
        """End the connection with a `disconnect` reason, or "cut" it. Waits for the next one."""
        before = self.delivery.connections
        socket, transport = self.delivery.sockets[-1]
        if how == "cut":
            transport.abort()
        else:
            await socket.send_json({"type": "disconnect", "reason": how})
        await self.until(lambda: self.delivery.connections > before, what="a new connection")

    # For the Web API

    def user_json(self, user):
        entry = self.users[user]
        if "users:read.email" in self.scopes or "profile" not in entry:
            return entry
        return entry | {"profile": {k: v for k, v in entry["profile"].items() if k != "email"}}

    def echo(self, message, event):
        """Slack tells an app of its own doings too."""
        for payload in self._events(message, event):
            echo = asyncio.create_task(self.delivery.deliver("events_api", payload))
            self._echoes.add(echo)
            echo.add_done_callback(self._echoes.discard)

    def change_event(self, message):
        changed = {"subtype": "message_changed", "hidden": True, "message": self.as_json(message)}
        return {"type": "message", "ts": self.new_ts(), **changed}

    def deletion_event(self, message):
        gone = {"deleted_ts": message.ts, "previous_message": self.as_json(message)}
        return {"type": "message", "subtype": "message_deleted", "ts": self.new_ts(), **gone}

    def show_privately(self, user, channel, args):
        text, blocks = content(args)
        thread = args.get("thread_ts")
        message = Message(channel, self.new_ts(), BOT_USER, text, thread, blocks, only_for=user)
        self.ephemerals.append(message)
        self.changed()
        return message

    def use_trigger(self, trigger):
        if trigger not in self._triggers:
            raise SlackError("invalid_trigger_id")
        user, issued = self._triggers.pop(trigger)
        if time.monotonic() - issued > 3:
            raise SlackError("expired_trigger_id")
        return user

    async def _listen(self, routes):
        app = web.Application()
        app.add_routes(routes)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        self._runners.append(runner)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    def _events(self, message, event):
        """The event in its wrapper, if the app is there and has the scope to hear it."""
        channel = self.channels[message.channel]
        is_mention = event["type"] == "app_mention"
        scope = "app_mentions:read" if is_mention else f"{channel.kind}:history"
        if BOT_USER not in channel.members or scope not in self.scopes:
            return []
        event = {**event, "channel": channel.id, "event_ts": event["ts"]}
        if not is_mention:
            event["channel_type"] = _KINDS[channel.kind]
        wrapper = {"type": "event_callback", "team_id": TEAM, "event_id": self.new_id("Ev")}
        return [{**wrapper, "event": event}]

    def actor(self, user):
        return {"team": {"id": TEAM}, "user": {"id": user, "team_id": self.users[user]["team_id"]}}

    def _ways_back(self, user, channel):
        trigger, key = self.new_id("trigger"), self.new_id("response")
        self._triggers[trigger] = (user, time.monotonic())
        self._response_urls[key] = [(user, channel, self.clock.now() + 1800)] * 5
        return {"trigger_id": trigger, "response_url": f"{self.url}/respond/{key}"}

    async def _handle_response(self, request):
        uses, args = self._response_urls.get(request.match_info["key"]), await request.json()
        if not uses or self.clock.now() > uses[-1][2]:
            return web.Response(status=404, text="expired_url" if uses else "used_url")
        user, channel, _ = uses.pop()
        # After a click, a response replaces the message with the button unless it says otherwise.
        if args.get("replace_original") is not False:
            self.violations.append("A response would replace the original message.")
        self._show_response(user, channel, args)
        return web.Response(text="ok")

    def _show_response(self, user, channel, args):
        if args.get("response_type", "ephemeral") != "ephemeral":
            self.violations.append("A response would be shown to everyone.")
        try:
            return self.show_privately(user, channel, args)
        except SlackError as error:
            self.violations.append(f"A response was malformed: {error}")
            raise
