"""What a connector hands to the platform."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from robotlab.connector.directory import Account
from robotlab.files import File


@dataclass(frozen=True)
class Place:
    """A channel or a direct conversation, and perhaps one thread in it."""

    channel: str
    #: The id of the thread's first message.
    thread: str | None = None
    #: Only one person and the bot are there.
    direct: bool = False


@dataclass(frozen=True)
class Sender:
    #: As it is written in `[people]`.
    address: str
    #: A guest, someone from another organisation, or an unknown mail sender.
    outsider: bool = False


@dataclass(frozen=True, kw_only=True)
class _Event:
    #: The service's identity for this event. It is the same in a redelivery and in history.
    id: str
    sender: Sender
    place: Place
    #: When the service received it, in Unix seconds. None means just now.
    at: float | None = None


@dataclass(frozen=True, kw_only=True)
class CommandEvent(_Event):
    """A slash command. The run gets a new thread in `place`, unless that names a thread."""

    kind: Literal["command"] = "command"
    name: str
    text: str = ""
    #: Where the service has already split the arguments, they are here by parameter name.
    arguments: Mapping[str, Any] | None = None


@dataclass(frozen=True, kw_only=True)
class MessageEvent(_Event):
    """Something a person wrote, as plain text, without any mention of the bot itself."""

    kind: Literal["message"] = "message"
    text: str
    #: This message's own id, under which a thread can be started.
    ref: str
    #: It mentions the bot, or replies to it.
    addressed: bool = False
    #: It begins with a mention of another person, or replies to one.
    for_someone_else: bool = False
    #: The `Sent.ref` of our message that it replies to, where the service has such replies.
    reply_to: str | None = None
    subject: str = ""
    #: Give `File.remote` for those that have to be downloaded: most are never wanted. Its
    #: `fetch` returns at most a few bytes more than `File.MAX_SIZE`, and may raise `TryLater`.
    files: Sequence[File] = ()
    #: If the message has been edited: the `id` of its event before that. Each edit has an `id` of
    #: its own, and its time as `at`.
    edit_of: str | None = None
    #: Words whose marks may be italics or may be meant, as in "*tmp*", if the service cannot tell.
    maybe_italic: str = ""
    #: Where all threads share one screen, as in a terminal: the ids of the questions that the
    #: writer may mean, in place of those in the message's own thread.
    in_view: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class AppMessage:
    """What another app posted, such as a monitor's alert. It is read, and never starts anything."""

    app: str
    text: str
    at: float


@dataclass(frozen=True, kw_only=True)
class ReactionEvent(_Event):
    """A person added an emoji to a message. `place` is where that message is."""

    kind: Literal["reaction"] = "reaction"
    #: Its name, or the character itself.
    emoji: str
    #: The message's own id, and its plain text.
    ref: str
    text: str


@dataclass(frozen=True, kw_only=True)
class DeleteEvent:
    """A person's message is gone. Not every service says whose it was."""

    kind: Literal["delete"] = "delete"
    id: str
    place: Place
    #: The `id` of the message's event, before any edit.
    message: str


@dataclass(frozen=True, kw_only=True)
class ActionEvent(_Event):
    """A click, a selection or a submitted form."""

    kind: Literal["action"] = "action"
    #: The `Card.question`, or for one of `Outgoing.buttons` that message's `id`.
    question: str
    #: The `Button.value`.
    value: str
    #: What was typed into the button's form.
    text: str = ""
    #: With the value `FORM`: the texts of all of a `Form`'s fields, or of one page of them.
    fields: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class BounceEvent:
    """A message that the service took turned out to be undeliverable."""

    kind: Literal["bounce"] = "bounce"
    id: str
    #: The `Outgoing.id`.
    delivery: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class DirectoryEvent:
    """The service's people or groups have changed, so `read_directory` is called soon.

    A deactivated `account`, and those `removed` from the `group` of this id, lose out at once.
    """

    kind: Literal["directory"] = "directory"
    id: str
    account: Account | None = None
    group: str | None = None
    removed: Sequence[str] = ()


Event = (
    CommandEvent
    | MessageEvent
    | ReactionEvent
    | DeleteEvent
    | ActionEvent
    | BounceEvent
    | DirectoryEvent
)
