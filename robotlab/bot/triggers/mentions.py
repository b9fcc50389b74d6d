"""Talking to a robot in a thread. Each message is a run, and the reply streams into one message."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, cast, get_args

from robotlab.bot.triggers.base import Trigger, network_of
from robotlab.calling import call
from robotlab.cancellation import unless_cancelled
from robotlab.connector import MessageEvent
from robotlab.errors import Cancelled, describe
from robotlab.members.results import as_text
from robotlab.network.context import Context
from robotlab.people.mentions import find_mentions
from robotlab.registry import Registry, Workflow
from robotlab.replay.run_scope import RunScope
from robotlab.scope import current_scope
from robotlab.store.records import Run, RunStatus, Thread
from robotlab.store.unit_of_work import UnitOfWork

#: Chat services allow about one edit a second.
_SECONDS_BETWEEN_EDITS = 1.5
_SMALLEST_CONTEXT = 1_000
#: How many of a person's runs are searched for their latest talk with a robot.
_LATEST_RUNS = 20
#: Real seconds for which a message waits for the reply to the one before, and between its looks.
_TURN_TIMEOUT, _TURN_INTERVAL = 120.0, 0.1


@dataclass(frozen=True, kw_only=True)
class Mention(Trigger):
    robot: str

    @property
    def help(self) -> str:
        return f"{self.label} [message]  Talk to {self.robot}."


class ThreadMention(Mention):
    """It reads what others write, with their files."""

    needs: ClassVar[tuple[str, ...]] = ("files", "messages")


def mentioned(registry: Registry, message: MessageEvent) -> list[str]:
    """The names of the triggers of the robots that it mentions."""
    names = {mention.robot: mention.name for mention in registry.all(Mention)}
    # In a channel, a person's "@analyst" means our robot only in a thread or beside a mention.
    listening = message.place.thread or message.addressed or message.place.direct
    if not names or not listening or message.sender.outsider:
        return []
    return [names[robot] for robot in find_mentions(message.text, list(names))[0]]


def latest_talk(uow: UnitOfWork, connector: str, channel: str, person: str) -> Thread | None:
    """The thread of a channel in which this person last wrote to a robot."""
    robots = uow.registry.named(Mention)
    runs = uow.tx.list_runs_started_by(person, get_args(RunStatus), _LATEST_RUNS) if robots else []
    for run in runs:
        thread = uow.tx.get(Thread, run.room) if run.room and run.command in robots else None
        if thread and (thread.connector, thread.channel) == (connector, channel):
            return thread
    return None


def note_talk(uow: UnitOfWork, thread: Thread, person: str, trigger: str | None) -> None:
    """The robot that this person is now talking to here, if any."""
    thread.partners = {k: v for k, v in thread.partners.items() if k != person}
    thread.talked_at = {k: v for k, v in thread.talked_at.items() if k != person}
    if trigger:
        thread.partners[person], thread.talked_at[person] = trigger, uow.now
    uow.tx.put(thread)


def robot_trigger(robot: Any, allow: Sequence[str], context: str, size: int) -> Mention:
    if context not in ("message", "thread"):
        raise ValueError(f'context is "message" or "thread", not {context!r}.')
    if type(size) is not int or size < _SMALLEST_CONTEXT:
        raise ValueError(f"context_size counts characters, and is at least {_SMALLEST_CONTEXT:,}.")

    async def on_message(ctx: Context, on_content: Callable[[str], None]) -> Any:
        from robotlab.network.thread_prompt import file_as_text

        await _wait_for_earlier_replies(cast(RunScope, current_scope()))
        said = [f"{ctx.user}: {ctx.message}", *[await file_as_text(file) for file in ctx.files]]
        return await ctx.run(robot, "\n\n".join(said), on_content=on_content)

    async def on_thread(ctx: Context, on_content: Callable[[str], None]) -> Any:
        return await ctx.run_in_thread(robot, context_size=size, on_content=on_content)

    if context == "thread":
        return _trigger(ThreadMention, robot.name, on_thread, allow)
    return _trigger(Mention, robot.name, on_message, allow)


async def _wait_for_earlier_replies(scope: RunScope) -> None:
    """So that the history has this person's earlier messages, and has them in order.

    A reply that waits for an approval is not running, and holds nothing up.
    """
    run = scope.run

    def is_behind(uow: UnitOfWork) -> bool:
        running = uow.tx.list_runs_started_by(str(run.requester), ("running",), _LATEST_RUNS)
        here = [one.id for one in running if (one.command, one.room) == (run.command, run.room)]
        return run.id in here[:-1]

    for _ in range(int(_TURN_TIMEOUT / _TURN_INTERVAL)):
        if not await scope.journal.database.read_with_retry(is_behind):
            return
        await unless_cancelled(asyncio.sleep(_TURN_INTERVAL))


def function_trigger(
    name: str, function: Callable[..., Any], allow: Sequence[str], idempotent: bool
) -> Mention:
    def answer(ctx: Context, _: object) -> Awaitable[Any]:
        return call(function, ctx)

    return _trigger(ThreadMention, name, answer, allow, function, idempotent)


def _trigger(
    kind: type[Mention],
    robot: str,
    answer: Callable[[Context, Callable[[str], None]], Awaitable[Any]],
    allow: Sequence[str],
    function: Callable[..., Any] | None = None,
    idempotent: bool = True,
) -> Mention:
    """`function` is the user's, if `answer` calls one."""
    name = f"@{robot}"
    if not re.fullmatch(r"@\w+([.-]\w+)*", name):
        raise ValueError(f"Nobody could type {name!r} as a mention. Rename the robot.")

    async def converse(ctx: Context) -> None:
        scope = cast(RunScope, current_scope())
        prefix = f"{robot}: "
        message_id = await scope.post(
            "reply", f"{prefix}…", scope.run.room, markdown=True, unfinished=True
        )
        pieces: list[str] = []
        last_edit = float("-inf")

        def show(text: str, unfinished: bool = False) -> None:
            if message_id:
                scope.stream(message_id, prefix + text, unfinished=unfinished)

        def on_content(piece: str) -> None:
            nonlocal last_edit
            pieces.append(piece)
            if scope.clock.now() - last_edit >= _SECONDS_BETWEEN_EDITS:
                last_edit = scope.clock.now()
                show("".join(pieces) + " …", unfinished=True)

        try:
            result = await answer(ctx, on_content)
        except Cancelled:
            show("Cancelled.")
            raise
        except Exception as error:
            show(f"I could not answer. {describe(error)}")
            raise
        show(as_text(result) or "(no reply)")
        scope.journal.add(partial(_after_reply, run=scope.run))

    if function:
        converse.__wrapped__ = function  # type: ignore[attr-defined]
    network = network_of(name, name, converse, idempotent)
    workflow = Workflow(name, network, reports_failure=True)
    return kind(workflow=workflow, allow=allow, robot=robot)


def _after_reply(uow: UnitOfWork, run: Run) -> None:
    """The quiet time counts from the reply, which may have waited hours for an approval."""
    thread = uow.tx.get(Thread, run.room) if run.room else None
    if thread and run.requester and thread.partners.get(run.requester) == run.command:
        note_talk(uow, thread, run.requester, run.command)
