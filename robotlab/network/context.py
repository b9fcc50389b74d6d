"""What a task function or a command is given."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, cast

from robotlab import limits
from robotlab.calling import call
from robotlab.durations import Duration, optional_seconds, seconds
from robotlab.errors import UsageError
from robotlab.files import File, checked
from robotlab.members.assignment import Assignment, assignment_var
from robotlab.members.memory import Memory
from robotlab.members.results import FlowResult, RobotResult
from robotlab.members.run_config import RunConfig
from robotlab.messages import Action, Location, Message, Said, checked_actions
from robotlab.network.overlap import without_overlap
from robotlab.network.retrying import Retrying
from robotlab.people import asking
from robotlab.people.asking import Audience, Escalation
from robotlab.people.awaiting import must_be_awaited
from robotlab.people.broadcasts import broadcast_ask
from robotlab.people.channel_questions import questions_for
from robotlab.people.person import Person
from robotlab.questions.model import Decision, Outcome, Priority
from robotlab.questions.protocol import stored_questions
from robotlab.scope import Call, current_scope, once_step

if TYPE_CHECKING:
    from robotlab.people.form_models import Model


class Context:
    """On a platform, a function that waits is later replayed from its top.

    What it did through its context is recorded and does not happen again. A record is found by
    its name and by what it was called with, so that must be the same in each replay.
    """

    def __init__(self, assignment: Assignment, results: Mapping[str, Any]) -> None:
        self._assignment = assignment
        self._scope = scope = current_scope()
        self._activated: frozenset[str] = frozenset()
        self._continues = True
        self._halted_with: Any = None
        self.message: str = assignment.message
        self.params: dict[str, Any] = assignment.params
        #: The name of the event, or the emoji, that started the run.
        self.event: str | None = None
        self.results: Mapping[str, Any] = results
        self.memory: Memory = assignment.memory
        #: The name of the person who started the run.
        self.user: str | None = scope.requester
        #: Those of the message that started the run.
        self.files: list[File] = list(scope.files)

    def now(self) -> datetime:
        return datetime.fromtimestamp(current_scope().now(), UTC)

    @property
    def place(self) -> Location | None:
        """Where the run's thread is, for calling its service yourself. None if it has no thread."""
        if self._scope.on_platform and not self._scope.is_located:
            raise UsageError(
                "ctx.place is looked up before a function starts, and this use was not foreseen. "
                "Read it in the command's function, and pass it on."
            )
        return cast("Location | None", self._scope.place)

    async def thread(self) -> list[Said]:
        """What has been said in the run's thread, oldest first."""
        return await current_scope().thread()

    async def say(
        self,
        text: str = "",
        *,
        name: str | None = None,
        markdown: bool = False,
        files: Sequence[File] = (),
        mention: str | Sequence[str] = (),
        buttons: Sequence[Action] = (),
    ) -> Message:
        """Post in the run's room. Nobody is notified but the audience in `mention`."""
        return await _post(current_scope().say, text, name, markdown, files, mention, buttons)

    async def reply(
        self,
        text: str = "",
        *,
        name: str | None = None,
        markdown: bool = False,
        files: Sequence[File] = (),
        mention: str | Sequence[str] = (),
        buttons: Sequence[Action] = (),
    ) -> Message:
        """Post where the run was started, which may not be its room."""
        return await _post(current_scope().reply, text, name, markdown, files, mention, buttons)

    async def once(
        self,
        name: str,
        function: Callable[..., Any],
        /,
        *args: Any,
        idempotent: bool = False,
        **kwargs: Any,
    ) -> Any:
        """Call a function, and never again. Its result must be JSON.

        One that is not async gets a thread. If the process dies during the call, the run fails.
        Within an idempotent function this raises `Interrupted` instead, or calls it again if
        `idempotent` says that doing so does no harm.
        """
        scope, given = current_scope(), Call(function, args, kwargs)
        return await scope.step(
            once_step(name, function),
            lambda: without_overlap(scope, given, lambda: call(function, *args, **kwargs)),
            kind="once",
            idempotent=idempotent,
            call=given,
        )

    def retrying(self, duration: Duration, *, tell: str | Sequence[str] = ()) -> Retrying:
        """Its `once` tries again, for this long. Then it tells `tell`, or else the admins.

        The pause doubles from a second to 5 minutes, or to 1/300 of the period if that is longer.
        The thread hears of the first failure. An attempt that a crash cut off ends the trying,
        unless it is `idempotent`.
        """
        return Retrying(seconds(duration), [tell] if isinstance(tell, str) else list(tell))

    async def run(self, member: Any, message: str | None = None, /, **params: Any) -> Any:
        """Run a robot, a person or a network, by default on this task's message."""

        async def work() -> Any:
            # The function's own grants are for its task; the robot it calls has its own tools.
            token = assignment_var.set(replace(self._assignment, tools="inherit", mcp="inherit"))
            try:
                return await member.run(self.message if message is None else message, **params)
            finally:
                assignment_var.reset(token)

        given = Call(None, (self.message if message is None else message,), params)
        result = await current_scope().step(
            f"run {member.name}", work, kind="run", idempotent=True, call=given
        )
        return (member.revive if isinstance(result, RobotResult) else member.revive_all)(result)

    async def run_in_thread(
        self,
        robot: Any,
        task: str = "",
        /,
        *,
        context_size: int = limits.CONTEXT_SIZE,
        **params: Any,
    ) -> Any:
        """`run` a robot on the thread so far, the message that started this run, and `task`.

        It is shown `context_size` characters of the thread, which takes the place of its history.
        """
        from robotlab.network import thread_prompt  # It loads the model's side.

        prompt = await thread_prompt.write_prompt(
            robot, task, self.user, self.message, self.files, context_size
        )
        config = (params.pop("config", None) or RunConfig()).merge(RunConfig(max_history=0))
        unused = f"{self._scope.conversation} (whole)"
        result = await self.run(robot, prompt, conversation=unused, config=config, **params)
        await thread_prompt.keep_calls(robot, result.tool_calls)
        return result

    async def start(
        self,
        command: str,
        message: str = "",
        /,
        *,
        by: str | None = None,
        room: str | None = None,
        files: Sequence[File] = (),
        **params: Any,
    ) -> Any:
        """Start a command as `by`, or else as this run's requester, and don't wait for it.

        Returns the run, as `Platform.start` does. With no room it lives in this run's thread.
        """
        return await current_scope().start_run(command, message, params, by, room, checked(files))

    @must_be_awaited
    async def ask(
        self,
        text: str,
        *,
        to: "Audience | None" = None,
        choices: Sequence[Any] | None = None,
        default: Any = None,
        timeout: Duration | None = None,
        validate: Callable[[Any], Any] | None = None,
        retries: int = 2,
        detail: str = "",
        escalate: Escalation = (),
        remind: Duration | None = None,
        priority: Priority = "routine",
        direct: bool = False,
        name: str | None = None,
    ) -> Any:
        """Ask, by default the requester. Returns `default` when time or retries run out.

        With `direct`, the question and its answer stay out of the run's room.
        """
        return await self._ask(
            "text",
            text,
            to=to,
            choices=choices,
            default=default,
            timeout=timeout,
            validate=validate,
            retries=retries,
            detail=detail,
            escalate=escalate,
            remind=remind,
            priority=priority,
            direct=direct,
            name=name,
        )

    async def ask_int(self, text: str, **options: Any) -> Any:
        """`ask` for a whole number."""
        return await self._ask("integer", text, **options)

    @must_be_awaited
    async def ask_confirm(self, text: str, **options: Any) -> Any:
        """`ask` for True or False."""
        return await self._ask("confirm", text, **options)

    async def form(
        self,
        model: "type[Model]",
        text: str | None = None,
        *,
        to: "Audience | None" = None,
        timeout: Duration | None = None,
        detail: str = "",
        escalate: Escalation = (),
        remind: Duration | None = None,
        priority: Priority = "routine",
        name: str | None = None,
    ) -> "Model | None":
        """Ask, by default the requester, to fill in a pydantic model. None if nobody does."""
        from robotlab.people.forms import ask_form  # pydantic is slow to import

        return await ask_form(
            model,
            text,
            to=self._whom(to),
            timeout=timeout,
            detail=detail,
            escalate=escalate,
            remind=remind,
            priority=priority,
            name=name,
        )

    @must_be_awaited
    async def approve(
        self,
        text: str,
        *,
        to: Audience,
        quorum: int = 1,
        timeout: Duration | None = None,
        escalate: Escalation = (),
        remind: Duration | None = None,
        detail: str = "",
        files: Sequence[File] = (),
        accept_files: bool = False,
        allow_requester: bool = False,
        alternatives: Sequence[str] = (),
        priority: Priority = "routine",
        name: str | None = None,
    ) -> Decision:
        """Ask for approval of exactly `text`, `detail` and `files`. One rejection ends it.

        With `accept_files`, so does posting files in its thread: they are `Decision.files`.
        """
        return await asking.approve(
            text,
            to=to,
            quorum=quorum,
            timeout=timeout,
            escalate=escalate,
            remind=remind,
            detail=detail,
            files=files,
            accept_files=accept_files,
            allow_requester=allow_requester,
            alternatives=alternatives,
            priority=priority,
            name=name,
        )

    @must_be_awaited
    async def page(
        self,
        text: str,
        *,
        steps: Sequence[tuple[Audience, Duration | None]],
        repeat: int = 0,
        choices: Sequence[str] | Mapping[str, Sequence[str]] = ("Acknowledge",),
        detail: str = "",
        also_allowed: Sequence[str] = (),
        timeout: Duration | None = None,
        priority: Priority = "page",
        provisional: bool = False,
        optional: bool = False,
        metadata: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> Outcome:
        """Put a choice to one audience after another, until someone answers or none is left.

        `choices` may map each choice to other words for it. `also_allowed` may answer unasked.
        A `provisional` answer is shown only after `Transaction.confirm_answer`.
        If it is `optional`, nobody owes an answer, and only a choice's own words pick it.
        `metadata` is JSON for connectors, which get it as `Outgoing.metadata`.

        Each of `steps` is an audience and a wait. The audience is looked up as its step begins,
        an empty one is skipped, and a last wait of None never ends. `repeat` adds up to 100
        passes. A page goes to people directly as well as to the room, whatever their presence.
        """
        ask, cyborgs = asking.compose_page(
            text, steps, repeat=repeat, choices=choices, timeout=timeout
        )
        ask = replace(ask, detail=detail, also_allowed=list(also_allowed), priority=priority)
        ask.metadata = asking.as_json(metadata)
        return await questions_for(cyborgs).ask(
            replace(ask, provisional=provisional, optional=optional), name
        )

    async def sleep(self, duration: Duration) -> None:
        await current_scope().sleep(seconds(duration))

    def timeout(self, duration: Duration) -> AbstractAsyncContextManager[Any]:
        """For `async with`: raises `TimeoutError` when time is up, across waits and restarts."""
        return current_scope().time_limit(seconds(duration))

    async def broadcast(
        self,
        payload: Any,
        *,
        to: "Audience | None" = None,
        ack: bool = False,
        urgent: bool = False,
        remind: Duration | None = None,
        timeout: Duration | None = None,
        name: str | None = None,
    ) -> str | None:
        """Tell people, and get the broadcast's id at once. With no `to`, tell this network."""
        if to is None:
            await self._assignment.network.broadcast(payload)
            return None
        ask = broadcast_ask(
            str(payload), to, by=self.user, ack=ack, urgent=urgent, remind=remind, timeout=timeout
        )
        return await stored_questions("A broadcast to people").announce(ask, name)

    async def person(self, who: "str | Person | None" = None) -> Person:
        """Look up a name, a mail address or an id like "github:ana-s"; by default, the requester.

        Raises `UsageError` if it is nobody's. A replay gets the same answer.
        """
        if (who := self.user if who is None else who) is None:
            raise UsageError("This run has no requester. Say whom to look up.")
        return Person.from_json(current_scope().person(str(who)))

    async def claim(self, key: str) -> None:
        """Hold a key until the run ends. Raises `ClaimHeld`, naming the holder, if it is taken."""
        await current_scope().claim(key)

    async def wait_for_signal(self, timeout: Duration | None = None) -> Any:
        """The data of the next signal to a key that this run holds, or None after `timeout`.

        A timeout of 0 only looks.
        """
        return await current_scope().wait_for_signal(optional_seconds(timeout))

    def activate(self, *tasks: str) -> None:
        """Let these optional tasks run, once this one has finished."""
        self._activated = self._activated.union(tasks)

    def halt(self, value: Any = None) -> None:
        """Once this task has finished, start no more tasks and withdraw open questions.

        `value` is the task's result, if the function returns none.
        """
        self._continues, self._halted_with = False, value

    async def _ask(self, form: str, text: str, to: "Audience | None" = None, **rest: Any) -> Any:
        return (await asking.ask(text, to=self._whom(to), form=form, **rest)).value

    def _whom(self, to: "Audience | None") -> Audience:
        audience = self.user if to is None else to
        if audience is None:
            raise UsageError("This run has no requester to ask. Say whom to ask, with to=.")
        return audience


async def _post(
    post: Callable[..., Awaitable[str | None]],
    text: str,
    name: str | None,
    markdown: bool,
    files: Sequence[File],
    mention: Any,
    buttons: Sequence[Action],
) -> Message:
    # `ctx.user` is None in a run that no person started.
    people = (
        mention if isinstance(mention, Iterable) and not isinstance(mention, str) else [mention]
    )
    posted = await post(
        str(text),
        name=name,
        markdown=markdown,
        files=checked(files),
        mention=[str(getattr(one, "name", one)) for one in people if one is not None],
        buttons=checked_actions(buttons),
    )
    return Message(posted)


async def run_function(
    function: Callable[[Context], Any],
    assignment: Assignment,
    results: Mapping[str, Any],
    caller: Callable[..., Any] = call,
) -> FlowResult:
    await current_scope().begin_function(function)
    ctx = Context(assignment, results)
    value = await caller(function, ctx)
    if value is None or isinstance(value, Message):
        value = None if isinstance(ctx._halted_with, Message) else ctx._halted_with
    return FlowResult(value, results, {}, ctx._continues, ctx._activated)
