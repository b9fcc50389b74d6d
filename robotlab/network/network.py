"""A network: a graph of tasks done by robots, people and functions."""

import inspect
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Any, ClassVar, Literal, Self

from robotlab.calling import call
from robotlab.cancellation import is_cancelled
from robotlab.durations import Duration, optional_seconds, seconds
from robotlab.errors import Cancelled, Unanswered
from robotlab.members.assignment import current_assignment
from robotlab.members.hooks import HookEvent, HookRegistry, run_hooks
from robotlab.members.memory import Memory
from robotlab.members.results import FlowResult, RobotResult
from robotlab.members.run_config import RunConfig
from robotlab.names import suggest
from robotlab.network import diagrams
from robotlab.network.approval import Approval
from robotlab.network.pipeline import Node, Pipeline
from robotlab.network.prompts import Prompt
from robotlab.network.scheduler import Scheduler
from robotlab.network.stored import memory_in
from robotlab.network.task import Task
from robotlab.scope import Call, current_scope

log = logging.getLogger("robotlab")


class Network:
    """A graph of tasks. A cycle or an unknown name raises `ValueError` before anything runs.

    A function that is not async gets a thread of its own. With `concurrency="async"`, such
    functions share the event loop's bounded pool of threads instead.

    With `parallel_mode="process"`, functions run in spawned processes, which a timeout cannot
    stop. Each must be importable, and gets pickled copies of the parameters, results and memory.
    Its writes to memory are applied when it returns. It can activate and halt, but cannot ask,
    post or broadcast. Robots, people and inner networks stay in the main process.

    `robots` has the members by task name, and `crew` lists them. `memory` outlives runs, except on
    a platform, where each run starts from a copy.
    """

    BROADCAST_KEY: ClassVar[str] = "_network_broadcast"
    is_network = True
    is_single = False

    def __init__(
        self,
        name: str,
        *,
        concurrency: Literal["auto", "threads", "async"] = "auto",
        memory: Memory | Mapping[str, Any] | None = None,
        config: RunConfig | None = None,
        parallel_mode: Literal["async", "process"] = "async",
    ) -> None:
        _check_option("concurrency", concurrency, ["auto", "threads", "async"])
        _check_option("parallel_mode", parallel_mode, ["async", "process"])
        self.name = name
        self.concurrency = concurrency
        self.parallel_mode = parallel_mode
        self.memory = memory if isinstance(memory, Memory) else Memory(memory, network_name=name)
        self.memory.network_name = self.memory.network_name or name
        self.config = RunConfig() if config is None else config
        self.hooks = HookRegistry()
        self.robots: dict[str, Any] = {}
        self._tasks: dict[str, Task] = {}
        self.tasks: Mapping[str, Task] = MappingProxyType(self._tasks)
        #: Task names to their members' names, where those are a second key for the result.
        self.aliases: dict[str, str] = {}
        self._groups: dict[str, list[str]] = {}
        self._pipeline: Pipeline | None = None
        self._broadcast_handlers: list[Callable[[dict[str, Any]], Any]] = []

    def task(
        self,
        name: str,
        member: Any,
        *,
        depends_on: str | Iterable[str] | None = None,
        optional: bool = False,
        join: Literal["all", "any"] = "all",
        prompt: str | None = None,
        context: Mapping[str, Any] | None = None,
        tools: Any = "none",
        mcp: Any = "none",
        memory: Memory | Mapping[str, Any] | None = None,
        config: RunConfig | None = None,
        poller_group: str = "default",
        retries: int = 0,
        retry_delay: Duration = 0,
        timeout: Duration | None = None,
        idempotent: bool = False,
    ) -> Self:
        """Add a task, done by a robot, a person, an approval, a network or a function of `ctx`.

        `depends_on` names tasks or groups. `join="any"` excuses those that were never activated,
        except an approval if any task of the run has failed. A `prompt` also sees `params` and
        `results`. `context` is merged deeply over the run's parameters, and `config` over the
        network's, whereas `memory` replaces the network's. `poller_group` is a lane on the bus.

        `timeout` includes an attempt's waits. `retry_delay` doubles each time, up to 5 minutes.
        On a platform, a retry repeats no step that had finished, and a task whose result cannot
        be stored is not retried.
        """
        self._check_unused(name)
        _check_option("join", join, ["all", "any"])
        _check_member(name, member)
        if retries < 0:
            raise ValueError(f"Task {name!r} has retries={retries}. Use 0 or more.")
        self._tasks[name] = Task(
            name=name,
            member=member,
            depends_on=(depends_on,) if isinstance(depends_on, str) else tuple(depends_on or ()),
            optional=optional,
            join=join,
            prompt=None if prompt is None else Prompt(prompt),
            context=dict(context or {}),
            tools=tools,
            mcp=mcp,
            memory=memory,
            config=config,
            retries=retries,
            retry_delay=seconds(retry_delay),
            timeout=optional_seconds(timeout),
            idempotent=idempotent,
        )
        if hasattr(member, "run"):
            self.robots[name] = member
        if poller_group != "default" and hasattr(member, "join_poller_group"):
            member.join_poller_group(poller_group)
        self._pipeline = None
        return self

    def parallel(
        self,
        name: str | Mapping[str, Any] | None,
        members: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> Self:
        """Add tasks with the same settings. Depending on `name` is depending on them all."""
        if isinstance(name, Mapping):
            name, members = None, name
        members = members or {}
        if name is not None:
            self._check_unused(name)
            if name in members or not members:
                raise ValueError(f"Group {name!r} needs members, with names other than its own.")
        for task, member in members.items():
            self.task(task, member, **settings)
        if name is not None:
            self._groups[name] = list(members)
        return self

    @property
    def pipeline(self) -> Pipeline:
        """The graph. Raises `ValueError` for a cycle, or an unknown dependency or tool."""
        if self._pipeline is None:
            for task in self._tasks.values():
                self._check_task(task)
            self._pipeline = Pipeline({name: self._node(t) for name, t in self._tasks.items()})
            names = {task: m.name for task, m in self.robots.items() if task in self._tasks}
            uses = Counter([*names.values(), *self._tasks, "run_params"])
            self.aliases = {task: name for task, name in names.items() if uses[name] == 1}
        return self._pipeline

    async def run(self, message: str = "", **params: Any) -> FlowResult:
        """Run every task. A task's failure is in the result; it is not raised."""
        scope = current_scope()
        result = await scope.step(
            f"network {self.name}",
            lambda: self.execute(message, params),
            idempotent=True,
            call=scope.member_call(message, params),
        )
        if "cancelled" in result.statuses.values() and is_cancelled():
            raise Cancelled("the run was cancelled")
        return self.revive_all(result)

    async def execute(self, message: str, params: dict[str, Any]) -> FlowResult:
        """`run`, in the current scope instead of one of its own. A platform starts here."""
        memory = memory_in(current_scope(), self.memory, "network")

        async def work(event: HookEvent) -> FlowResult:
            return await Scheduler(self, event.message, event.params, memory).run()

        return await run_hooks(
            "network_run",
            [self.hooks],
            work,
            network=self,
            message=message or "",
            params=params,
            memory=memory,
            config=self.config,
        )

    async def call(self, result: FlowResult) -> FlowResult:
        """Be a task of another network. A failure, a refusal or a halt here is one there too."""
        outer = current_assignment()
        message, params = (outer.message, outer.params) if outer else (str(result), {})
        inner = await self.execute(message, params)
        for name, status in inner.statuses.items():
            if status == "cancelled" and is_cancelled():
                raise Cancelled("the run was cancelled")
            if name in inner.errors and status != "done":
                message = f"{name}: {'; '.join(inner.errors[name])}"
                raise RuntimeError(message) if status == "failed" else Unanswered(message, status)
        outgoing = result.continue_with(inner.value or RobotResult(self.name))
        return outgoing if inner.continues else outgoing.halt()

    def revive_all(self, result: FlowResult) -> FlowResult:
        """Give a stored result its structured outputs back, which JSON made into dicts."""
        context, value = dict(result.context), result.value
        for name, member in self.robots.items():
            if name in self._tasks and name in context and hasattr(member, "revive"):
                revived = member.revive(context[name])
                value = revived if value == context[name] else value
                context |= dict.fromkeys([name, self.aliases.get(name, name)], revived)
        return replace(result, value=value, context=context)

    def memory_name(self, task: Task) -> str:
        """Tasks given the same `Memory` share one copy of it in a stored run."""
        if task.memory is self.memory:
            return "network"
        sharing = (other.name for other in self._tasks.values() if other.memory is task.memory)
        return f"task {next(sharing) if isinstance(task.memory, Memory) else task.name}"

    async def broadcast(self, payload: Any = None, /, **fields: Any) -> Self:
        """Tell every `on_broadcast` handler, and put the news in memory under `BROADCAST_KEY`."""

        async def send() -> None:
            scope = current_scope()
            news = broadcast_envelope(
                fields if payload is None else payload, self.name, scope.clock.now()
            )
            await scope.publish(news)
            await self.receive_broadcast(news)

        given = Call(None, (payload,), fields, exact=False)
        await current_scope().step(f"broadcast to {self.name}", send, idempotent=True, call=given)
        return self

    async def receive_broadcast(self, envelope: dict[str, Any]) -> None:
        self.memory.set(self.BROADCAST_KEY, envelope)
        for handler in list(self._broadcast_handlers):
            try:
                await call(handler, envelope)
            except Exception:
                log.exception("A broadcast handler of network %r failed", self.name)

    def on_broadcast(self, handler: Callable[[dict[str, Any]], Any]) -> Self:
        if not callable(handler):
            raise TypeError("on_broadcast takes a function, which is given each broadcast.")
        self._broadcast_handlers.append(handler)
        return self

    def on(self, hook: Any, context: Mapping[str, Any] | None = None) -> Self:
        self.hooks.on(hook, context)
        return self

    def reset_memory(self) -> Self:
        self.memory.reset()
        return self

    def add_robot(self, robot: Any) -> Self:
        """Add a member to the crew without giving it a task."""
        self._check_unused(robot.name)
        self.robots[robot.name] = robot
        return self

    def remove_robot(self, name: str) -> Any:
        """Remove a member and its task. Returns the member, or None if there was none."""
        if name not in self.robots:
            return None
        if needing := [t.name for t in self._tasks.values() if name in self._node(t).depends_on]:
            raise ValueError(f"{', '.join(needing)} depends on {name!r}. Remove that first.")
        self._tasks.pop(name, None)
        self._groups = {key: [m for m in group if m != name] for key, group in self._groups.items()}
        self._pipeline = None
        return self.robots.pop(name)

    def robot(self, name: str) -> Any:
        return self.robots.get(name)

    def __getitem__(self, name: str) -> Any:
        if name not in self.robots:
            raise KeyError(f"{self.name} has no robot {name!r}. {suggest(name, self.robots)}")
        return self.robots[name]

    @property
    def crew(self) -> list[Any]:
        return list(self.robots.values())

    available_robots = crew

    @property
    def chief(self) -> Any:
        return next(iter(self.robots.values()), None)

    @property
    def robot_count(self) -> int:
        return len(self.robots)

    def visualize(self) -> str:
        return diagrams.visualize(self.name, self.pipeline)

    def execution_plan(self) -> str:
        return diagrams.execution_plan(self.name, self.pipeline)

    def to_mermaid(self) -> str:
        return diagrams.to_mermaid(self.pipeline)

    def to_dot(self) -> str:
        return diagrams.to_dot(self.name, self.pipeline)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "robots": list(self.robots),
            "tasks": list(self._tasks),
            "optional_tasks": [name for name, task in self._tasks.items() if task.optional],
            **({"config": self.config.to_dict()} if self.config else {}),
        }

    def _node(self, task: Task) -> Node:
        before = (name for item in task.depends_on for name in self._groups.get(item, [item]))
        inner = task.member.pipeline.values() if isinstance(task.member, Network) else ()
        gate = isinstance(task.member, Approval) or any(node.gate for node in inner)
        return Node(tuple(dict.fromkeys(before)), task.optional, task.join, gate)

    def _check_task(self, task: Task) -> None:
        if task.member is self:
            raise ValueError(f"Task {task.name!r} is its own network, which would never end.")
        if hasattr(task.member, "check_task"):
            try:
                task.member.check_task(task.tools, task.mcp)
            except ValueError as error:
                raise ValueError(f"Task {task.name!r}: {error}") from None
        if self.parallel_mode == "process" and task.is_function:
            from robotlab.network.processes import check_function

            check_function(task.name, task.member)

    def _check_unused(self, name: str) -> None:
        if not isinstance(name, str) or not name or name == "run_params":
            raise ValueError(f"{name!r} cannot name a task. Use other text.")
        if name in self._tasks or name in self._groups or name in self.robots:
            raise ValueError(f"{self.name} already has a {name!r}. Give each its own name.")


def networks_within(network: Network) -> Iterator[Network]:
    """Itself, and those that are its tasks, at any depth."""
    yield network
    for member in network.crew:
        if isinstance(member, Network):
            yield from networks_within(member)


def broadcast_envelope(payload: Any, network: str, at: float) -> dict[str, Any]:
    timestamp = datetime.fromtimestamp(at, UTC).isoformat()
    return {"payload": payload, "network": network, "timestamp": timestamp}


def _check_option(option: str, value: str, known: list[str]) -> None:
    if value not in known:
        raise ValueError(f"{option}={value!r} is not known. {suggest(str(value), known)}")


def _check_member(task: str, member: Any) -> None:
    if not isinstance(member, type):
        if hasattr(member, "call"):
            return
        with suppress(TypeError, ValueError):
            inspect.signature(member, follow_wrapped=False).bind("ctx")
            return
    raise TypeError(
        f"Task {task!r} needs a robot, a person, an approval, a network, or a function "
        f"that takes one argument (ctx), not {member!r}."
    )
