"""What the stand-in's workspace holds."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property

from tests.chat_standin import ChatStandIn
from tests.slack import standin_blocks

TEAM = "T0HOME"
BOT_USER = "U0BOT"
BOT_ID = "B0BOT"


@dataclass
class Channel:
    id: str
    #: "channels" (public), "groups" (private), "im" or "mpim", as in the names of scopes.
    kind: str
    members: set
    shared: bool = False
    archived: bool = False


@dataclass(eq=False)
class Message:
    """A live view: an update changes the object that a test already holds."""

    channel: str
    ts: str
    user: str
    markup: str
    thread_ts: str | None = None
    blocks: list = field(default_factory=list)
    metadata: dict | None = None
    #: More fields for its event and its history entry, such as `subtype`.
    extra: dict = field(default_factory=dict)
    #: The one person who sees an ephemeral message.
    only_for: str | None = None
    link_names: bool = False
    unfurls: bool = False
    updates: int = 0
    #: The events that announced it, and how each was acknowledged.
    events: list = field(default_factory=list, repr=False)
    acks: list = field(default_factory=list, repr=False)

    def rewrite(self, markup, blocks):
        self.markup, self.blocks = markup, blocks
        vars(self).pop("text", None)

    @cached_property  # A waiting test reads every message again at each change.
    def text(self):
        return standin_blocks.shown(self.markup, self.blocks)

    @property
    def buttons(self):
        """The labels of its buttons and menu options."""
        return list(standin_blocks.controls(self.blocks))

    @property
    def notified(self):
        return standin_blocks.notified(self.markup, self.blocks, self.link_names)

    @property
    def root(self):
        """The `ts` of the thread that it is in, or that a reply to it would start."""
        return self.thread_ts or self.ts


class Workspace(ChatStandIn):
    bot_user = BOT_USER

    def __init__(self, clock=None):
        super().__init__(clock)
        self.users = {BOT_USER: {"id": BOT_USER, "team_id": TEAM, "is_bot": True}}
        self.channels = {}
        self.groups = {}
        #: By default only admins may, and so no bot.
        self.anyone_edits_groups = False
        self._microseconds = 0
        self._numbers = itertools.count(1)

    def add_user(self, user, *, guest=False, team=TEAM, **profile):
        """A member, a guest or, with another `team`, someone from another organisation."""
        self.users[user] = {"id": user, "team_id": team, "is_restricted": guest, **profile}
        return user

    def add_group(self, handle, members):
        group = self.new_id("S")
        self.groups[group] = {"id": group, "handle": handle, "date_delete": 0, "users": [*members]}
        return group

    def add_channel(self, channel, members, *, kind="channels", bot=True, shared=False):
        members = {*members, BOT_USER} if bot else set(members)
        self.channels[channel] = Channel(channel, kind, members, shared)
        return channel

    def dm_channel(self, user):
        """The id of the direct conversation between a user and the bot."""
        channel = f"D{user[1:]}"
        return channel if channel in self.channels else self.add_channel(channel, [user], kind="im")

    def thread(self, message):
        """The whole thread that a message belongs to, oldest first."""
        return [m for m in self.messages if (m.channel, m.root) == (message.channel, message.root)]

    def is_in(self, message, channel):
        return message.channel == channel

    def new_id(self, prefix):
        return f"{prefix}{next(self._numbers):08}"

    def new_ts(self):
        """Strictly increasing, and always after the clock."""
        self._microseconds = max(self._microseconds, int(self.clock.now() * 1e6) + 1) + 1
        return f"{self._microseconds // 10**6}.{self._microseconds % 10**6:06}"

    def as_json(self, message, *, with_payload=False):
        entry = {"type": "message", "user": message.user, "ts": message.ts, "text": message.markup}
        if message.thread_ts or any(other.thread_ts == message.ts for other in self.messages):
            entry["thread_ts"] = message.root
        if message.user == BOT_USER:
            entry |= {"bot_id": BOT_ID, "blocks": message.blocks}
        if message.metadata:
            bare = {"event_type": message.metadata["event_type"]}
            entry["metadata"] = message.metadata if with_payload else bare
        return entry | message.extra
