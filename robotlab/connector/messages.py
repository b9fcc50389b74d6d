"""What a connector is given to send, and how it says what became of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from robotlab.connector.events import Place
from robotlab.connector.phones import Ring
from robotlab.errors import RobotLabError
from robotlab.files import File
from robotlab.urgency import Urgency

#: A `provisional` answer is being checked, and the question may yet open again.
CardState = Literal[
    "open",
    "provisional",
    "answered",
    "approved",
    "rejected",
    "expired",
    "cancelled",
    "undeliverable",
]


@dataclass(frozen=True)
class Button:
    label: str
    #: At most 20 characters, from a-z, 0-9 and "-".
    value: str
    style: Literal["plain", "primary", "danger"] = "plain"
    #: If set, the button opens a form with one text field under this label.
    prompt: str | None = None


@dataclass(frozen=True)
class Card:
    """What makes a message a question. Every part is plain text."""

    question: str
    #: The short name by which a typed answer can pick this question.
    label: str
    #: What is being decided on. It must be shown whole and exactly.
    detail: str
    #: The tally, and later the outcome.
    status: str
    #: How to answer by typing. Empty once the question is closed, as are the buttons.
    hint: str
    buttons: Sequence[Button]
    #: How the question stands for this card's reader.
    state: CardState = "open"
    #: Files that are posted in its thread are an answer to it.
    accepts_files: bool = False

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "provisional")


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    #: Random, and the same at every attempt to send or update this message.
    id: str
    #: Random, and the same for every message of one thread.
    thread_id: str
    #: A place with no thread: start one with this message. No place: write to `person`.
    place: Place | None
    person: str | None = None
    text: str
    #: The text may use Markdown for emphasis, code, lists and links. It never mentions anyone.
    markdown: bool = False
    #: A reply that is still being written. Where messages cannot be edited, wait for the rest.
    unfinished: bool = False
    #: The addresses of the people to notify. Nobody else may be.
    mentions: Sequence[str] = ()
    card: Card | None = None
    #: A phone's message always has one, and no other message does.
    ring: Ring | None = None
    #: Those of a message that is no question. Each runs a command.
    buttons: Sequence[Button] = ()
    #: None of them is empty. An update has none, and leaves those that were sent as they are.
    files: Sequence[File] = ()
    #: Where a rate limit makes messages compete, the more urgent goes first.
    urgency: Urgency = Urgency.ROUTINE
    #: JSON from the question's author, for connectors. It is not shown.
    metadata: Mapping[str, Any] = field(default_factory=dict)
    created_at: float


@dataclass(frozen=True)
class Sent:
    #: Where it landed, with the thread that later messages and replies belong to.
    place: Place
    #: Whatever the connector needs to update this message.
    ref: str
    #: When the service took it, on the same clock as the `at` of its events.
    at: float
    #: Mentioned people who cannot see that place. They are then asked directly.
    unseen_by: Sequence[str] = ()


class TryLater(RobotLabError):
    """The service did not take the message, and may after `after` seconds.

    Any other unexpected error from `send` means that it is unknown whether the message arrived.
    """

    def __init__(self, reason: str, after: float | None = None) -> None:
        super().__init__(reason)
        self.after = after


class Throttled(TryLater):
    """The connector held the message back, to keep room for more urgent ones. Nothing failed."""

    after: float

    def __init__(self, reason: str, after: float) -> None:
        super().__init__(reason, after)


class Undeliverable(RobotLabError):
    """The service will never take this message. The text gives the cause and the remedy."""


class FilesRefused(Undeliverable):
    """The service would take the message without its files. It is sent again, naming them."""
