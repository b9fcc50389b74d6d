"""Starting a run, whatever its trigger, and giving it a thread."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from robotlab import limits
from robotlab.connector import CommandEvent, MessageEvent, Place, ReactionEvent
from robotlab.errors import Refused, UsageError
from robotlab.files import File
from robotlab.ids import new_id
from robotlab.names import suggest, with_subcommand
from robotlab.questions.model import ANYONE
from robotlab.registry import Registry, Workflow
from robotlab.services import files, private_replies, runs
from robotlab.store.records import InboxItem, RateLimit, Run, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode
from robotlab.urgency import Urgency


@dataclass(frozen=True)
class Origin:
    """Where someone gave a command."""

    connector: str
    place: Place

    @classmethod
    def of(cls, connector: str, event: CommandEvent | MessageEvent | ReactionEvent) -> Self:
        """A message outside a thread is answered in a thread under it."""
        if not isinstance(event, CommandEvent) and event.place.thread is None:
            return cls(connector, replace(event.place, thread=event.ref))
        return cls(connector, event.place)


@dataclass(frozen=True)
class RunInput:
    """What a trigger gives to a run. The fields that `Run` has too mean the same."""

    title: str
    message: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    secrets: dict[str, str | None] = field(default_factory=dict)
    _: KW_ONLY
    files: Sequence[File] = ()
    #: Where `ctx.reply` goes. With no room, the run lives there.
    origin: Origin | None = None
    #: In place of the workflow's room: another of `[rooms]`, or the id of a stored thread.
    room: str | None = None
    thread: str | None = None
    key: str | None = None
    urgency: int = Urgency.ROUTINE
    #: Kept with an idempotency key, to tell a repeated request from another with that key.
    fingerprint: str = ""
    #: Without one, a new thread begins with the run's first message, if there ever is one.
    heading: bool = True
    depth: int = 0
    by_agent: bool = False


class Startable:
    """A trigger, as code that starts one by its name sees it."""

    workflow: Workflow
    allow: Sequence[str]
    #: Whether an agent may start it.
    agents: bool = True

    @property
    def name(self) -> str:
        return self.workflow.name

    @property
    def secret_names(self) -> Collection[str]:
        """Its parameters whose values must not be stored."""
        return ()

    def check_allowed(self, uow: UnitOfWork, by: str | None) -> None:
        """Raises `Refused` unless this person may start it."""
        raise NotImplementedError

    def check_agents_may_start(self) -> None:
        if not self.agents:
            raise Refused(f"/{self.name} is for people, and not for agents. Ask someone to run it.")

    def check_names(self, params: Collection[str]) -> None:
        """Raises `UsageError` for a parameter that it does not have."""

    def read(
        self, uow: UnitOfWork, by: str | None, text: str, named: Mapping[str, Any] | None = None
    ) -> RunInput:
        raise NotImplementedError


def find_startable(registry: Registry, command: str) -> Startable:
    known = registry.named(Startable)
    if (found := known.get(command.removeprefix("/"))) is None:
        raise UsageError(f"There is no command {command!r}. {suggest(command, known)}")
    return found


def start_by_name(
    uow: UnitOfWork,
    command: str,
    message: str,
    params: Mapping[str, Any],
    by: str | None,
    room: str | None,
    thread: str | None = None,
    cause: Run | None = None,
    attached: Sequence[File] = (),
) -> Run:
    """As if `by` had typed it. With no room, from here or of its own, it lives in `thread`.

    `cause` is the run that starts it, which unlike the operator's program is not above `allow`.
    """
    known = uow.registry.named(Startable)
    command, message = with_subcommand(known, command.removeprefix("/"), message)
    found = find_startable(uow.registry, command)
    if cause and by is None and ANYONE not in found.allow:
        raise Refused(
            f"/{found.name} is only for {', '.join(found.allow)}, and this run has no requester. "
            "Say for whom it acts, with by=."
        )
    if cause and cause.by_agent:
        found.check_agents_may_start()
    thread = None if room or found.workflow.room else thread
    if thread and by and found.workflow.private:
        thread = private_replies.direct_thread(uow, by, uow.require(Thread, thread).connector).id
    given = replace(found.read(uow, by, message, params), room=room, thread=thread, files=attached)
    if cause:
        depth = next_depth(uow, cause, f"/{found.name} was not started")
        given = replace(given, depth=depth, by_agent=cause.by_agent)
    run = uow.require(Run, start_run(uow, found.workflow, given, by))
    if thread:
        uow.say(run, _heading(run))
    return run


def start_run(
    uow: UnitOfWork,
    workflow: Workflow,
    given: RunInput,
    actor: str | None,
    idempotency_key: str | None = None,
) -> str:
    """Returns the id of the new run, or of the one that the idempotency key started before."""
    if idempotency_key and (earlier := started_with(uow, idempotency_key)):
        return earlier[0]
    run = Run(
        id=new_id("r"),
        command=workflow.name,
        title=given.title,
        message=given.message,
        params=given.params,
        secrets=given.secrets,
        requester=actor,
        room=given.thread,
        origin=None,
        key=given.key,
        urgency=given.urgency,
        depth=given.depth,
        by_agent=given.by_agent,
        created_at=uow.now,
    )
    room, origin = given.room or workflow.room, given.origin
    if run.room is None and given.key:  # Its successors share the thread, so that names no run.
        run.room = open_thread(uow, room_origin(uow, room), run.title).id if room else None
    elif run.room is None and (home := room_origin(uow, room) if room else origin):
        run.room = open_thread(uow, home, _heading(run) if given.heading else "", run.id).id
        origin = origin if room else None
    run.origin = uow.thread_at(origin.connector, origin.place).id if origin else run.room
    run.files = files.keep(uow, run.id, given.files)
    uow.took_files |= bool(given.files)
    runs.begin(uow, run)
    if idempotency_key:
        remember(uow, idempotency_key, run.id, given.fingerprint)
    return run.id


def next_depth(uow: UnitOfWork, cause: Run | None, refusal: str) -> int:
    """That of a run which `cause` starts. Raises `Refused` if runs seem to be going in circles."""
    depth = cause.depth + 1 if cause else 1
    circle = Refused(
        f"{refusal}: {depth - 1} runs in a row have each caused the next. Look for a function "
        "that emits what it listens to, or for commands that start each other."
    )
    if depth > limits.RUN_CHAIN:
        raise circle
    if depth > limits.SHORT_RUN_CHAIN:  # A circle that forks doubles at each turn.
        try:
            count_command(uow, f"(chain) {refusal}")
        except Refused:
            raise circle from None
    return depth


def _heading(run: Run) -> str:
    what = f"{run.requester} ran {run.title}" if run.requester else f"Started {run.title}"
    return f"{what[:2000]} (run {run.id})"


def remember(uow: UnitOfWork, idempotency_key: str, run: str, fingerprint: str = "") -> None:
    uow.tx.put(
        InboxItem(
            id=idempotency_key,
            source=uow.via or "",
            status="done",
            reply=run,
            fingerprint=fingerprint,
            received_at=uow.now,
        )
    )


def started_with(uow: UnitOfWork, idempotency_key: str) -> tuple[str, str] | None:
    """The id of the run that the key started, and the fingerprint of that input."""
    item = uow.tx.get(InboxItem, idempotency_key)
    return (item.reply, item.fingerprint) if item else None


def start_or_signal(
    uow: UnitOfWork, workflow: Workflow, key: str, given: RunInput, cancel_question: bool | str
) -> str:
    """Give the parameters to the run that holds `key`, or else start one. Returns the run's id.

    Runs that answer one origin share a thread in the room.
    """
    data = given.params | ({"files": encode(given.files)} if given.files else {})
    if holder := runs.signal(uow, key, data, cancel_question):
        files.keep(uow, holder, given.files)
        return holder
    given = replace(given, key=key, message=str(given.params.get("text", "")))
    if earlier := given.origin and uow.tx.latest_run_with_key(key):
        given = replace(given, title=earlier.title, thread=earlier.room)
    return start_run(uow, workflow, given, None)


def room_origin(uow: UnitOfWork, room: str) -> Origin:
    connector, channel = uow.connectors.room(room)
    return Origin(connector, Place(channel))


def open_thread(uow: UnitOfWork, origin: Origin, heading: str, run: str | None = None) -> Thread:
    """A slash command leaves no message to reply under, so its thread starts with a heading."""
    thread = uow.thread_at(origin.connector, origin.place)
    if heading and thread.ref is None:
        uow.post(thread, heading, run=run)
    return thread


def count_command(uow: UnitOfWork, by: str) -> None:
    """Raises `Refused` once a person has given too many commands this minute."""
    count = uow.tx.get(RateLimit, by)
    since, used = (
        (count.since, count.used) if count and uow.now - count.since < 60 else (uow.now, 0)
    )
    if used >= limits.COMMANDS_PER_MINUTE:
        raise Refused(
            f"You have given {used} commands in a minute, which is the limit. "
            f"Try again in {max(1, round(since + 60 - uow.now))} seconds."
        )
    uow.tx.put(RateLimit(person=by, since=since, used=used + 1))
