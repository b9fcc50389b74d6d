"""Runs one network once. The same code serves the library and a platform.

Each task is a step of the current scope. On a platform a finished step returns its record, so
resuming a run is just running this again.
"""

import asyncio
import logging
from collections import ChainMap
from collections.abc import Awaitable, Mapping
from contextlib import closing, nullcontext, suppress
from typing import TYPE_CHECKING, Any, Literal, Protocol

from robotlab.backoff import backoff
from robotlab.calling import Work, call, call_in_pool, is_async, until_ended, watching_work
from robotlab.cancellation import Cancellation, cancellable, is_cancelled
from robotlab.durations import format_duration
from robotlab.errors import BadResult, Cancelled, Interrupted, Unanswered, describe
from robotlab.ids import new_id
from robotlab.members.assignment import Assignment, assignment_var
from robotlab.members.hooks import HookEvent, HookRegistry, has_hooks, run_hooks
from robotlab.members.memory import Memory
from robotlab.members.results import FlowResult, RobotResult
from robotlab.members.run_config import RunConfig
from robotlab.names import suggest
from robotlab.network.context import run_function
from robotlab.network.pipeline import Pipeline
from robotlab.network.schedule import Schedule, status_after
from robotlab.network.stored import memory_in, pipeline_in
from robotlab.network.task import Task
from robotlab.scope import current_scope

if TYPE_CHECKING:
    from robotlab.network.processes import ProcessPool

log = logging.getLogger("robotlab")
_HALTED = "(halted)"


class _NeverBegan(Cancelled):
    pass


class _Slot:
    """One task's turn under `max_concurrent_robots`."""

    def __init__(self, slots: asyncio.Semaphore, has_begun: bool) -> None:
        self._slots, self._has_begun = slots, has_begun

    async def __aenter__(self) -> None:
        await self._slots.acquire()
        if is_cancelled() and not self._has_begun:
            self._slots.release()
            raise _NeverBegan
        self._has_begun = True

    async def __aexit__(self, *exception: object) -> None:
        self._slots.release()


class Definition(Protocol):
    """A `Network`, as a run of it reads it."""

    name: str
    concurrency: Literal["auto", "threads", "async"]
    parallel_mode: Literal["async", "process"]
    config: RunConfig
    hooks: HookRegistry
    tasks: Mapping[str, Task]
    aliases: dict[str, str]

    @property
    def pipeline(self) -> Pipeline: ...

    def memory_name(self, task: Task) -> str: ...


class Scheduler:
    def __init__(
        self, network: Definition, message: str, params: dict[str, Any], memory: Memory
    ) -> None:
        self._network = network
        self._message = message
        self._params = params
        self._memory = memory
        self._scope = current_scope()
        self._pipeline = pipeline_in(self._scope, network.pipeline)
        self._schedule = Schedule(self._pipeline)
        self._context: dict[str, Any] = {"run_params": {**params, "message": message}}
        self._results: dict[str, RobotResult] = {}
        self._errors: dict[str, list[str]] = {}
        self._halted_by: str | None = None
        self._conversation = new_id("c")
        limit = network.config.max_concurrent_robots
        self._slots = asyncio.Semaphore(limit) if limit else None
        self._pool: ProcessPool | None = None
        self._running: dict[str, asyncio.Task[None]] = {}
        self._with_retries_left: set[str] = set()
        self._loop = asyncio.get_running_loop()
        self._over = self._loop.create_future()

    async def run(self) -> FlowResult:
        if self._network.parallel_mode == "process":
            from robotlab.network.processes import ProcessPool

            self._pool = ProcessPool(self._network.config.max_concurrent_robots)
        with cancellable() as cancellation, closing(self._pool) if self._pool else nullcontext():
            try:
                # A replay reaches tasks in another order, and must not start one before the halt.
                if self._scope.has_begun(_HALTED):
                    self._halted_by = self._scope.record_value(_HALTED, str)
                    cancellation.request()
                self._advance(cancellation)
                await self._over
            finally:
                if self._running:
                    for task in self._running.values():
                        task.cancel()
                    await asyncio.gather(*self._running.values(), return_exceptions=True)
                    self._running.clear()
        statuses = self._schedule.final_statuses()
        last = self._halted_by or self._schedule.last_done()
        return FlowResult(
            value=self._results[last] if last else None,
            context=self._context,
            errors=self._errors,
            continues=not self._halted_by and {"done", "skipped"}.issuperset(statuses.values()),
            activated_steps=frozenset(self._schedule.activated),
            statuses=statuses,
        )

    def _advance(self, cancellation: Cancellation) -> None:
        ready = self._schedule.take_ready()
        if not ready and not self._running:
            ready = self._schedule.give_up_on_dormant()
        for name in ready:
            # A task that had begun before a halt is still replayed, for its result or its clean-up.
            if not cancellation.requested or self._scope.has_begun(name):
                self._running[name] = self._loop.create_task(self._see_through(name, cancellation))
            elif not self._halted_by:
                self._schedule.finish(name, "cancelled")
        if not self._running:
            self._over.set_result(None)

    async def _see_through(self, name: str, cancellation: Cancellation) -> None:
        try:
            self._record(name, await self._attempt(name), cancellation)
        except Cancelled as cancelled:
            never_began = self._halted_by and isinstance(cancelled, _NeverBegan)
            self._schedule.finish(name, "skipped" if never_began else "cancelled")
        except Exception as error:
            log.debug("Task %r of %r failed", name, self._network.name, exc_info=True)
            self._errors.setdefault(name, []).append(describe(error))
            self._schedule.finish(name, status_after(error))
        except BaseException as error:
            if self._over.done():
                raise
            if not isinstance(error, asyncio.CancelledError):
                self._over.set_exception(error)
                return
            self._errors.setdefault(name, []).append("the task raised CancelledError")
            self._schedule.finish(name, "cancelled")
        if not self._over.done():
            del self._running[name]
            self._advance(cancellation)

    def _record(self, name: str, outgoing: FlowResult, cancellation: Cancellation) -> None:
        # A finished task may have left the code since, so its member may be unknown.
        task = self._network.tasks.get(name)
        result = outgoing.value
        if task and hasattr(task.member, "revive"):
            result = task.member.revive(result)
        self._context.update(outgoing.context)
        self._context[name] = self._results[name] = result
        if alias := self._network.aliases.get(name):
            self._context[alias] = result
        for key, messages in outgoing.errors.items():
            self._errors.setdefault(key, []).extend(messages)
        self._schedule.finish(name, "done", outgoing.activated_steps)
        if not outgoing.continues and not self._halted_by:
            self._halted_by = self._scope.record_value(_HALTED, lambda: name)
            cancellation.request()

    async def _attempt(self, name: str) -> FlowResult:
        task = self._network.tasks.get(name)
        # A member keeps its own progress in steps, so only a function can be interrupted.
        idempotent = task is None or task.idempotent or not task.is_function
        slots = self._slots if task and not task.is_person else None
        slot = _Slot(slots, self._scope.has_begun(name)) if slots else None
        delay, failures = task.retry_delay if task else 0, 0
        while True:
            # The pauses are steps, so after a restart they also say how often it has failed.
            while self._scope.has_begun(_pause_name(name)):
                await self._pause(name, delay, failures)
                failures += 1
            if task and failures < task.retries:
                self._with_retries_left.add(name)
            else:
                self._with_retries_left.discard(name)
            try:
                return await self._scope.step(
                    name, lambda: self._run(name), kind="task", idempotent=idempotent, slot=slot
                )
            except (Unanswered, Interrupted, BadResult):
                raise
            except Exception as error:
                if task is None or failures >= task.retries or is_cancelled():
                    raise
                if getattr(error, "is_still_running", False):
                    raise
            await self._scope.try_again(name)
            await self._pause(name, delay, failures)
            failures += 1

    async def _pause(self, name: str, delay: float, failures: int) -> None:
        async def pause() -> None:
            if delay:
                await current_scope().sleep(backoff(failures + 1, first=delay))

        await self._scope.step(_pause_name(name), pause, kind="pause", idempotent=True)

    async def _run(self, name: str) -> FlowResult:
        task = self._network.tasks[name]
        before = [other for other in self._pipeline[name].depends_on if other in self._results]
        assignment = self._assign(task, before)
        assignment_var.set(assignment)
        started = self._scope.clock.now()
        run = self._run_within_hooks if has_hooks(self._network.hooks) else self._run_member
        outgoing = await run(task, assignment, before)
        if not isinstance(outgoing, FlowResult):  # a hook's substitute, or a bare `call` result
            outgoing = FlowResult(outgoing)
        if outgoing.activated_steps:
            self._check_activations(name, outgoing.activated_steps)
        context = outgoing.context
        added = context.maps[0] if isinstance(context, ChainMap) else context
        self._scope.check_result([outgoing.value, *added.values()])
        result = RobotResult.of(name, outgoing.value, self._scope.clock.now() - started)
        return FlowResult(
            result, added, outgoing.errors, outgoing.continues, outgoing.activated_steps
        )

    async def _run_within_hooks(
        self, task: Task, assignment: Assignment, before: list[str]
    ) -> FlowResult:
        async def work(event: HookEvent) -> FlowResult:
            assignment.message = event.message
            return await self._run_member(task, assignment, before)

        return await run_hooks(
            "task",
            [self._network.hooks],
            work,
            network=self._network,
            task_name=task.name,
            member=task.member,
            message=assignment.message,
            memory=assignment.memory,
            config=assignment.config,
        )

    def _run_member(
        self, task: Task, assignment: Assignment, before: list[str]
    ) -> Awaitable[FlowResult]:
        if task.timeout is None or task.is_person:
            return self._call(task, assignment, before)
        return self._call_within(task.timeout, task, assignment, before)

    async def _call_within(
        self, timeout: float, task: Task, assignment: Assignment, before: list[str]
    ) -> FlowResult:
        try:
            with watching_work() as started:
                async with current_scope().time_limit(timeout) as limit:
                    return await self._call(task, assignment, before)
        except TimeoutError:
            if not limit.expired():
                raise
        why = f"timed out after {format_duration(timeout)}"
        # A thread cannot be stopped, and the next attempt must not run beside it.
        if task.name in self._with_retries_left and not await self._end_within(started, timeout):
            error = TimeoutError(
                f"{why}, and was not tried again because it is still running. Give the call "
                "that blocks a timeout of its own, or make the function async."
            )
            vars(error)["is_still_running"] = True  # An attribute is recorded with its error.
            raise error
        raise TimeoutError(why)

    async def _end_within(self, started: list[Work], seconds: float) -> bool:
        if going := [work for work in started if not work.done()]:
            with suppress(TimeoutError):
                async with self._scope.clock.timeout(seconds):
                    await until_ended(going)
        return all(work.done() for work in started)

    def _call(self, task: Task, assignment: Assignment, before: list[str]) -> Awaitable[FlowResult]:
        results = ChainMap({}, self._context)
        if not task.is_function:
            value = self._results[before[0]] if len(before) == 1 else assignment.message
            return call(task.member.call, FlowResult(value, results))
        if self._pool:
            return self._pool.run(task.member, assignment, results)
        pooled = self._network.concurrency == "async" and not is_async(task.member)
        caller = call_in_pool if pooled else call
        return run_function(task.member, assignment, results, caller)

    def _assign(self, task: Task, before: list[str]) -> Assignment:
        """`before` names the dependencies that are done."""
        params = _merged(self._params, task.context) if self._params or task.context else {}
        if len(before) > 1:
            message = "\n\n".join(f"[{name}]\n{self._results[name]}" for name in before)
        else:
            message = str(self._results[before[0]]) if before else self._message
        if task.prompt:
            message = task.prompt.render(message, params, self._context)
        memory = self._memory
        if task.memory is not None:
            own = task.memory if isinstance(task.memory, Memory) else Memory(dict(task.memory))
            memory = memory_in(self._scope, own, self._network.memory_name(task))
        config = self._network.config
        return Assignment(
            task=task.name,
            message=message,
            params=params,
            memory=memory,
            config=config.merge(task.config) if task.config else config,
            tools=task.tools,
            mcp=task.mcp,
            ask_timeout=task.timeout if task.is_person else None,
            network=self._network,
            hooks=self._network.hooks,
            conversation=self._conversation,
        )

    def _check_activations(self, name: str, activated: frozenset[str]) -> None:
        for other in activated:
            if other not in self._pipeline or not self._pipeline[other].optional:
                optional = [key for key, node in self._pipeline.items() if node.optional]
                raise BadResult(
                    f"{name!r} activated {other!r}, which is not an optional task. "
                    + suggest(str(other), optional)
                )


def _pause_name(task: str) -> str:
    return f"(pause) {task}"


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """A deep merge. Plain containers are copied, so that no task can change another's."""
    merged = {key: _copied(value) for key, value in base.items()}
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merged(merged[key], value) if both else _copied(value)
    return merged


def _copied(value: Any) -> Any:
    if type(value) is dict:
        return _merged(value, {})
    return [_copied(item) for item in value] if type(value) is list else value
