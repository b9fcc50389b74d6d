"""The one kind of question. Human steps, approvals, tool gates and broadcasts are all this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import filterfalse
from typing import Any, Literal, NotRequired, Protocol, TypedDict

from robotlab.files import Attachment, File
from robotlab.questions.presence import Presence
from robotlab.scope import read_file

Priority = Literal["routine", "urgent", "page"]
Status = Literal[
    "open", "answered", "approved", "rejected", "expired", "cancelled", "undeliverable"
]
#: Where one person stands: `deferred` waits for the end of their quiet hours.
Standing = Literal["asked", "deferred", "offline", "unreachable", "handed over"]

ANYONE = "anyone"
_AWAITED = {"asked", "deferred"}
_MOST_WHO_SEE_THE_TALLY = 10


class EscalationStep(TypedDict):
    to: list[str]
    #: Seconds until the next step. After the last step the question expires, unless it is None.
    wait: float | None


class Typed(TypedDict):
    """The message in which a vote was typed: its event's id, and its place."""

    id: str
    channel: str
    thread: str | None
    direct: bool


class Vote(TypedDict):
    """It is never changed once it is stored, because the store shares it between readers."""

    by: str
    value: Any
    at: float
    via: str
    #: It was given after people had been told that replies could not be read.
    confirms: NotRequired[bool]
    message: NotRequired[Typed]


class Unplaced(TypedDict):
    """A rejection that could be for any of several questions. Its writer was asked which."""

    text: str
    at: float
    questions: list[str]


class Draft(TypedDict):
    """What one person has entered in a form, and what is wrong with it, by field."""

    values: dict[str, str]
    errors: dict[str, str]
    #: The fields that they have yet to submit, for the first time or since an error.
    pending: list[str]
    #: It came from a form on their screen, which can show the errors itself.
    is_drawn: bool


@dataclass(frozen=True)
class ParsedAnswer:
    """An understood answer. For an approval the value is True, False or an alternative's name."""

    value: Any
    #: The reason for a rejection, or the text that goes with an alternative.
    note: str = ""
    #: It is from a form that is drawn for its writer, and may be one page of several.
    is_part: bool = False


#: Takes a yes back. The question stays open.
WITHDRAWAL = ParsedAnswer(None)


@dataclass(kw_only=True)
class Ask:
    """A question as its author put it. Times are in seconds."""

    text: str
    #: What is being decided on, such as a draft. It is shown exactly as it is.
    detail: str = ""
    #: The name of its kind: see `kinds/`.
    form: str = "text"
    #: For a choice, the options. For an approval, further ways to say no, each with a text.
    choices: list[str] = field(default_factory=list)
    #: For a form, each `FormField` as a dict.
    fields: list[dict[str, Any]] = field(default_factory=list)
    #: Other words that may be typed for a choice, such as "ack" for "Acknowledge".
    words: dict[str, str] = field(default_factory=dict)
    #: The default as people are shown it. The asker applies it.
    default: str | None = None
    steps: list[EscalationStep]
    #: Extra passes through the steps.
    repeats: int = 0
    quorum: int = 1
    priority: Priority = "routine"
    requester: str | None = None
    #: An audience that may answer too, and is not notified.
    also_allowed: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    timeout: float | None = None
    remind_every: float | None = None
    #: The longest wait for people who are all away, when there is nobody to escalate to.
    away_timeout: float | None = None
    #: Unclear answers allowed from a lone person before giving up. None allows any number.
    retries: int | None = None
    #: It only offers its choices. Nobody owes an answer, so talk is never taken for one.
    optional: bool = False
    #: An answer stands only once the asker has confirmed it, as after `validate`.
    provisional: bool = False
    #: It goes to each person directly, and is not shown in the run's room.
    direct: bool = False
    #: JSON for the connectors that deliver it. It is not shown.
    metadata: dict[str, Any] = field(default_factory=dict)
    #: They are shown with it, and are part of what is being decided on.
    files: list[Attachment] = field(default_factory=list)
    #: The files with which someone has ended it. With None, it takes no files.
    received_files: list[Attachment] | None = None


@dataclass(kw_only=True)
class QuestionState(Ask):
    """A question and all that has happened to it. Points in time are Unix seconds."""

    id: str
    created_at: float
    #: While it is `provisional`, it takes no other answer, and may yet open again.
    status: Status | Literal["provisional"] = "open"
    #: How many steps have begun, counting repeats.
    steps_begun: int = 0
    people: dict[str, Standing] = field(default_factory=dict)
    deferred: dict[str, float] = field(default_factory=dict)
    #: By voter, in the order in which they were counted.
    votes: dict[str, Vote] = field(default_factory=dict)
    #: When each person last doubted an approval. A yes of theirs from before then cannot count.
    doubts: dict[str, float] = field(default_factory=dict)
    #: When each person first asked something of their own in its thread, if it acts on a yes.
    asides: dict[str, float] = field(default_factory=dict)
    #: By writer. No gate opens past one of these without being confirmed.
    unplaced: dict[str, Unplaced] = field(default_factory=dict)
    #: For a form, by person.
    drafts: dict[str, Draft] = field(default_factory=dict)
    #: Those who have been sent the hint that a message of theirs did not count.
    hinted: list[str] = field(default_factory=list)
    reason: str = ""
    deadline: float | None = None
    next_step_at: float | None = None
    next_reminder_at: float | None = None
    closed_at: float | None = None
    #: Set while it waits for its threads to be read up to this time.
    unread_until: float | None = None
    #: When it stopped waiting for threads that could not be read. A gate then needs confirming.
    unreadable_at: float | None = None
    #: On a platform: the run that asked, the journal entry that waits, and the room's thread.
    run: str | None = None
    path: str | None = None
    room: str | None = None
    #: The directory's, when it was asked. Whoever joined a synced group later has no vote.
    directory_version: int = 0
    #: Its span has been exported.
    is_traced: bool = False

    @property
    def label(self) -> str:
        """The start of the id: enough to tell the questions in one thread apart."""
        return self.id[:5]

    @property
    def voters(self) -> list[str]:
        return list(self.votes)

    @property
    def yet_to_vote(self) -> list[str]:
        return list(filterfalse(self.votes.__contains__, self.people))

    @property
    def awaited(self) -> list[str]:
        if set(self.people.values()) <= _AWAITED:
            return self.yet_to_vote
        return [person for person in self.yet_to_vote if self.people[person] in _AWAITED]

    def vote_of(self, person: str | None) -> Vote | None:
        return self.votes.get(person or "")

    @property
    def last_vote(self) -> Vote:
        return next(reversed(self.votes.values()))

    @property
    def is_large(self) -> bool:
        """Too many were asked for each of their messages to show every vote as it comes."""
        return len(self.people) > _MOST_WHO_SEE_THE_TALLY

    @property
    def due(self) -> float | None:
        """When the rules must next be shown the time."""
        if self.status != "open" or self.unread_until is not None:
            return None
        times = [self.deadline, self.next_step_at, self.next_reminder_at, *self.deferred.values()]
        return min((time for time in times if time is not None), default=None)

    @property
    def outcome(self) -> "Outcome":
        value = self.last_vote["value"] if self.votes else None
        by = self.voters[-1:] if self.status == "rejected" else self.voters
        if self.status == "provisional":
            return Outcome("answered", value, by, "", self.steps_begun, self.id)
        files = [File.stored(one, read_file) for one in self.received_files or ()]
        return Outcome(self.status, value, by, self.reason, self.steps_begun, files=files)


@dataclass(frozen=True)
class Outcome:
    status: Status
    value: Any = None
    by: list[str] = field(default_factory=list)
    reason: str = ""
    #: How many of the question's steps had begun, counting repeats.
    steps_begun: int = field(default=0, compare=False)
    #: For a provisional answer, the id of the question that waits to hear if it stands.
    question: str = field(default="", compare=False, repr=False)
    files: list[File] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Refusal:
    """The asker cannot use the answer to this question, and asks again."""

    question: str
    complaint: str
    #: For a form, the values to keep and the errors to show beside them.
    draft: Draft | None = None


@dataclass(frozen=True)
class Decision:
    """How an approval ended. It is true only when approved.

    `by` names the approvers, or the one who rejected. `choice` is the alternative they took.
    """

    status: Status
    by: list[str] = field(default_factory=list)
    reason: str = ""
    choice: str | None = None
    #: What was posted in answer, under `accept_files`. It is then never approved.
    files: list[File] = field(default_factory=list, repr=False)

    def __bool__(self) -> bool:
        return self.status == "approved"


class Directory(Protocol):
    """Who is who, as the rules need it."""

    def resolve(
        self, audience: Sequence[str], now: float, voting_on: QuestionState | None = None
    ) -> list[str]:
        """The people in an audience, each once. "anyone" adds nobody.

        With `voting_on`, only those to whom the audience gives a vote on that question.
        """

    def missing_from(self, audience: Sequence[str], now: float) -> list[str]:
        """The names in it that stand for nobody: unknown ones, and those of people who left."""

    def presence(self, person: str, now: float) -> Presence: ...

    def is_barred(self, person: str, question: QuestionState) -> bool:
        """Whether they can't answer, whatever the audience is."""
