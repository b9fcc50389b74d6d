"""The rows that a platform stores, besides `QuestionState`. Times are Unix seconds."""

import itertools
import time
from dataclasses import dataclass, field
from typing import Any, Final, Literal, TypedDict

from robotlab.files import Attachment
from robotlab.questions.presence import PresenceState
from robotlab.scope import Kind
from robotlab.urgency import Urgency

RunStatus = Literal["running", "waiting", "held", "done", "failed", "cancelled"]
OPEN_RUN_STATUSES = ("running", "waiting", "held")
UNSENT = ("pending", "sending")
#: The stored status of an event whose handling raised.
DEAD_LETTERED: Final = "set aside"
#: In place of a worker's number: the run's job is waiting for any worker.
QUEUED = 0
#: Of a wait that a clean-up is in, which outlasts a cancellation.
CLEAN_UP_TOPIC = "clean-up"
#: Of a wait in `ctx.thread`.
THREAD_TOPIC = "read thread"
#: The name of such a wait that wants the latest images too.
WITH_IMAGES = "thread with images"
#: In the payload of a dead-lettered event, in place of text that was not kept.
ERASED = "erased"
#: Owns the documents that lead from a message to the question that it approved.
TYPED_VOTES = "typed vote"
#: How a time limit's block ended. If it was cut off, the value is how many calls it had made.
LEFT_IN_TIME, REACHED_IN_A_WAIT = "left", "reached"

#: Numbers rows as they are made, so that a timeline can order those whose times are equal.
#: It counts up from the process's start in nanoseconds, and so goes on across restarts.
_next_order = itertools.count(time.time_ns()).__next__


class SpanLink(TypedDict):
    run: str
    span: str


class StepSpan(TypedDict):
    id: str
    start: float
    #: The name of its task, function, robot, model or tool.
    subject: str


@dataclass(kw_only=True)
class Run:
    id: str
    command: str
    #: The command line as it may be shown: secrets are masked.
    title: str
    message: str
    params: dict[str, Any]
    #: `SecretStr` arguments. The values are erased when the run ends.
    secrets: dict[str, str | None] = field(default_factory=dict)
    #: Those of the message that started it.
    files: list[Attachment] = field(default_factory=list)
    requester: str | None
    #: The threads for `ctx.say` and for `ctx.reply`.
    room: str | None
    origin: str | None
    #: The key under which it was started. Signals that it leaves unread start its successor.
    key: str | None = None
    status: RunStatus = "running"
    #: Why it is held, failed or cancelled.
    reason: str = ""
    #: While it is held: what an operator can do about it. See `holds.Hold`.
    hold: dict[str, Any] | None = None
    #: How many runs in a row, each starting the next, have led to it.
    depth: int = 0
    #: An agent started it, or started the run that did. It can end nobody's question.
    by_agent: bool = False
    #: If a traced run started it: the span that did.
    link: SpanLink | None = None
    #: If a button on a bot's page started it: see `visits.check_still_offered`.
    pressed: dict[str, Any] | None = None
    #: How often in a row its process has died under it.
    crashes: int = 0
    #: After those, it is being run apart from the other runs that were there each time.
    isolated: bool = False
    #: Counts them, so that an attempt can tell whether it has heard of all.
    ended_waits: int = 0
    #: Counts the times it was taken up. Writes from an earlier attempt are refused.
    attempt: int = 0
    #: On a shared database, while it is running: the one process that may write its journal.
    worker: int | None = None
    #: The `Urgency` of what started it, or last woke it.
    urgency: int = Urgency.ROUTINE
    cancel_requested: bool = False
    memory: dict[str, Any] = field(default_factory=dict)
    #: Signals that no `wait_for_signal` has taken yet.
    signals: list[Any] = field(default_factory=list)
    result: Any = None
    created_at: float
    finished_at: float | None = None


@dataclass(kw_only=True)
class JournalEntry:
    """One line of a run's journal: a task, a `ctx` call, a model turn, a tool call or a wait."""

    run: str
    path: str
    kind: Kind
    #: `parked` is a step that unwound; its value lists the waits that will resume it, or is
    #: None if they are many.
    #: `abandoned` is one that the code around it stopped waiting for.
    status: Literal["running", "parked", "waiting", "done", "failed", "cancelled", "abandoned"]
    value: Any = None
    #: Finds the entry: by what it is waiting for, or because it holds a secret.
    topic: str | None = None
    #: What it was called with, and in which branch: see `matching.py`.
    arguments: dict[str, Any] | None = None
    #: In code with branches: its place in the order in which the code was given its outcomes.
    turn: int | None = None
    #: Only in a traced run.
    span: StepSpan | None = None
    at: float
    order: int = field(default_factory=_next_order, compare=False)


@dataclass(kw_only=True)
class Thread:
    """One conversation on one service. Its messages go out in order."""

    id: str
    connector: str
    #: The person's address, for a direct thread that we start.
    address: str | None = None
    #: Where it is. The first message sent fills in what is missing.
    channel: str | None = None
    ref: str | None = None
    direct: bool = False
    #: The robot that each person is talking to here. Under "anyone", one that has been invited.
    partners: dict[str, str] = field(default_factory=dict)
    #: For each of those people, when they or their robot last spoke to the other.
    talked_at: dict[str, float] = field(default_factory=dict)
    #: For a private command: where its replies may be shown instead. See `private_replies.py`.
    ephemeral: dict[str, Any] | None = None
    #: It is 0 for a thread of format 0001.
    created_at: float = 0.0


@dataclass(kw_only=True)
class Delivery:
    """A message in the outbox. A question's message is drawn afresh whenever it is sent."""

    id: str
    thread: str
    connector: str
    run: str | None = None
    #: The question that this shows, or reminds of.
    question: str | None = None
    #: The people it is meant to reach.
    people: list[str] = field(default_factory=list)
    text: str = ""
    markdown: bool = False
    unfinished: bool = False
    files: list[Attachment] = field(default_factory=list)
    #: Why its service would not take its files, which it then only names.
    files_refused: str = ""
    #: The ids of its `StoredAction`s.
    buttons: list[str] = field(default_factory=list)
    #: The message whose new text this is, where that one could not be edited.
    edit_of: str | None = None
    urgency: int = Urgency.ROUTINE
    #: `sending` means that it may have arrived. `pending` with a `ref` is an update.
    status: Literal["pending", "sending", "sent", "failed", "dropped"] = "pending"
    #: Counts changes, so that one made during a send is sent too.
    revision: int = 0
    #: If it is longer than its service's limit: how many of the parts before the last have gone.
    parts_sent: int = 0
    attempts: int = 0
    retry_at: float | None = None
    error: str = ""
    ref: str | None = None
    created_at: float
    sent_at: float | None = None
    order: int = field(default_factory=_next_order, compare=False)

    @property
    def is_question_message(self) -> bool:
        """A question's own message, as opposed to a reminder of it."""
        return self.question is not None and not self.text


@dataclass(kw_only=True)
class StoredAction:
    """What a message's button runs. The service is given nothing but the id and the label."""

    id: str
    run: str
    #: Where the button is, and so where the command's run will live.
    thread: str | None
    label: str
    command: str
    arguments: dict[str, Any]


@dataclass(kw_only=True)
class QuestionPage:
    """Some of a large question's people or votes. The store itself splits and joins them."""

    question: str
    id: str
    items: list[Any]


@dataclass(kw_only=True)
class FileChunk:
    """Some of the bytes that have this SHA-256."""

    digest: str
    #: The offset of the first, in decimal.
    start: str
    data: bytes


@dataclass(kw_only=True)
class FileOwner:
    """The run, or the pending event, for whose sake these bytes are kept."""

    owner: str
    digest: str
    size: int
    #: If a run with no thread has sent it, which leaves no message to name it.
    sent_as: Attachment | None = None


@dataclass(kw_only=True)
class Recipient:
    """Finds a person's questions, and says how far each has got.

    One whose person is "anyone" puts a question that has no room on everyone's list.
    """

    question: str
    person: str
    state: Literal["queued", "sent", "failed"] = "queued"
    open: bool = True
    #: The connectors over which this person was written to directly, each with that delivery.
    #: A further message on one of them is under its own id.
    tried: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class Climb:
    """How far one person's ladder has got for one question."""

    question: str
    person: str
    #: One that is `paused` begins again if its question comes to need this person again.
    state: Literal["climbing", "paused", "stopped"] = "climbing"
    #: Those to come, in order: when each is due, and by what.
    rungs: list[tuple[float, str]] = field(default_factory=list)
    #: Rungs that were due, and wait until the phone may ring again.
    held: dict[str, float] = field(default_factory=dict)
    #: The earliest of all those times.
    due: float | None = None
    #: The ids of its rings that have neither failed nor been stopped.
    ringing: list[str] = field(default_factory=list)
    #: Its latest rings: when, by what, and the id.
    tried: list[tuple[float, str, str]] = field(default_factory=list)


@dataclass(kw_only=True)
class StoredRing:
    """What a message to a phone stands for. It has the id of its `Delivery`."""

    id: str
    person: str
    address: str
    rung: str
    choices: list[str]
    #: For a text, that of its first choice. The others' follow on.
    code: int | None = None
    #: How many of its questions still need this person woken.
    needed_by: int
    is_answered: bool = False
    failure: str = ""


@dataclass(kw_only=True)
class InboxItem:
    """An event that arrived, an idempotency key, or the form that a command was answered with."""

    id: str
    source: str
    status: Literal["pending", "done", "refused", "invalid", "set aside"]
    #: The event, while it is pending or dead-lettered; or the form.
    payload: Any = None
    #: What the sender was told, the error that set it aside, or the id of what the key started.
    reply: str = ""
    #: Of the request that came with the key.
    fingerprint: str = ""
    received_at: float


@dataclass(kw_only=True)
class Timer:
    kind: Literal["question", "wait", "presence", "broadcast", "hold", "bot", "ladder"]
    #: The question, the run, the person who is away or is being woken, the broadcast, or the bot.
    subject: str
    #: The wait's place in its run's journal, why the run is held, or which of a bot's timers.
    path: str = ""
    due: float
    urgency: int = Urgency.ROUTINE


@dataclass(kw_only=True)
class Leader:
    """On a shared database, the worker that last took the lead. It fences off the one before."""

    role: str = "leader"
    worker: int | None


@dataclass(kw_only=True)
class Gap:
    """A connector may have missed events. This is kept until all open threads have been read."""

    connector: str
    #: Tells it from a later gap, which replaces it.
    id: str
    ended_at: float


@dataclass(kw_only=True)
class SyncedAccount:
    """Someone's account on a service that has a [directory.NAME] table."""

    #: The connector.
    source: str
    address: str
    #: Given once, and never to anybody else.
    person: str
    status: Literal["active", "guest", "deactivated"] = "active"
    full_name: str = ""
    email: str | None = None
    timezone: str | None = None
    #: The mail address by which it was found in [people]. That link outlasts a change of `email`.
    linked_by: str | None = None
    #: What they were called before [people] gave them another name.
    former_names: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class SyncedGroup:
    source: str
    name: str
    #: The service's. None while it has no such group.
    id: str | None
    #: Addresses, each with the version of the directory in which it joined.
    members: dict[str, int]


@dataclass(kw_only=True)
class StoredPresence:
    person: str
    state: PresenceState = "online"
    until: float | None = None
    stand_in: str | None = None
    #: "22:00-07:00" in the person's time zone; "" for none; None to follow the config.
    quiet_hours: str | None = None


@dataclass(kw_only=True)
class Broadcast:
    """To people (then `question` holds the text and the tally), to a network, or to both."""

    id: str
    by: str | None
    question: str | None = None
    network: str | None = None
    payload: Any = None
    created_at: float


@dataclass(kw_only=True)
class Claim:
    key: str
    run: str


@dataclass(kw_only=True)
class Document:
    """A JSON value kept for a robot (its history), a connector or a bot."""

    owner: str
    key: str
    value: Any
    #: Only pruning reads this, so it is the system's time even under a test's clock.
    saved_at: float = field(default_factory=time.time, compare=False, repr=False)


@dataclass(kw_only=True)
class ConsoleToken:
    """A sign-in link or a session. The token itself is not stored."""

    kind: Literal["link", "session"]
    hash: str
    person: str
    expires_at: float


@dataclass(kw_only=True)
class RateLimit:
    """How many commands a person has given in the minute that began at `since`."""

    person: str
    since: float
    used: int


@dataclass(kw_only=True)
class ModelUsage:
    """One command's calls to one model, on one day in UTC. It outlasts the runs that made them."""

    day: str
    command: str
    model: str
    calls: int = 0
    unpriced_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0


@dataclass(kw_only=True)
class AuditEvent:
    id: str
    at: float
    action: str
    by: str | None = None
    #: A connector's name, "cli" or "api".
    via: str | None = None
    run: str | None = None
    question: str | None = None
    detail: str = ""
    order: int = field(default_factory=_next_order, compare=False)
