"""What can be seen from outside: by the people, on the services, and in the file of effects."""

import hashlib
import re
from dataclasses import dataclass, field

#: Each person's services, best first.
PEOPLE = {
    "ana": ["slack", "discord", "email"],
    "ben": ["slack"],
    "chi": ["discord"],
    "dan": ["email"],
    "eve": ["discord", "slack"],
    "sam": ["slack", "discord"],
}
#: Ana is in the approvers' group too, but she always asks. Sam is not in it.
REQUESTER, APPROVERS, QUORUM = "ana", ["ben", "chi", "dan", "eve"], 2
#: Who is paged, in turn, and the seconds between them.
ROTA, PAGE_WAIT = ["ben", "chi", "dan"], 1
#: The rungs of those who are woken by phone, a second apart.
LADDER = ["pushover", "sms", "call"]
#: Seconds from one schedule's time to the next one's.
TICK = 4
JOB_NAME = re.compile(r"job\d+")


def digests(files):
    return {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}


@dataclass
class Post:
    """A message or a mail from the bot."""

    service: str
    #: A person's name, or "room".
    to: str
    at: float
    #: What it said at first, and after each update.
    texts: list[str]
    #: Whether it can be answered, as it now reads.
    is_open: bool = False
    changed_at: float = 0
    #: A mail's Message-ID.
    mail_id: str | None = None
    #: The digest of each of its files, by name.
    files: dict[str, str] = field(default_factory=dict)


@dataclass
class Ring:
    """A text, a call or a notification."""

    rung: str
    to: str
    at: float
    ended_at: float | None = None


@dataclass
class Sighting:
    """What a run of triggers_bot.py says of itself, each time that it is played to its end."""

    run: str
    given: object
    #: Of the code and the settings that it ran with.
    edition: int
    at: float


@dataclass
class Answer:
    by: str
    #: "approve", "reject", "ack", or "retract" for any way of taking an approval back.
    #: For a form "fill", and by phone the choice.
    says: str
    given_at: float
    #: When the bot acknowledged it.
    acknowledged_at: float | None = None
    #: When it was in a thread or a mailbox. From then on it must count, heard or not.
    written_at: float | None = None


@dataclass
class Job:
    """A command, alert, delivery or schedule's time, and all that came of it under its name."""

    name: str
    #: One of `stories.KINDS`.
    kind: str
    #: Whether the bot, or for a mail the mail server, said that it had the command.
    #: A schedule's time is acknowledged if it came while the round was under way.
    is_acknowledged: bool = False
    #: Seconds for which an approval or a tool gate stays open.
    timeout: float = 3600
    #: Those who must get a broadcast or a page.
    audience: list[str] = field(default_factory=list)
    answers: list[Answer] = field(default_factory=list)
    posts: list[Post] = field(default_factory=list)
    #: Each is "prepared" or "shipped", with its time.
    effects: list[tuple[str, float]] = field(default_factory=list)
    #: A webhook's body or a form's values, and the bytes of a command's files by name.
    given: object = None
    files: dict[str, bytes] = field(default_factory=dict)
    #: The run that each reply to a webhook named.
    receipts: list[str] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    #: The latest edit that every process had said was in force, when the job began.
    edition: int = 0
    #: The rungs that its person sleeps until, which therefore must ring.
    rungs: list[str] = field(default_factory=list)
    rings: list[Ring] = field(default_factory=list)

    def times_of(self, effect):
        return [at for what, at in self.effects if what == effect]

    def shows(self, text):
        return any(text in shown for post in self.posts for shown in post.texts)


@dataclass(frozen=True)
class Upset:
    """Something that can keep the bot from learning or storing the result of a send."""

    #: "kill", "pause", "database outage", "hang-up" (by the SMTP server), "no reply from
    #: Pushover", or "kill on waking", which runs from the start of a pause to a kill of that
    #: process just after it.
    kind: str
    began: float
    ended: float
