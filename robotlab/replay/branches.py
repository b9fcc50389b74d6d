"""The asyncio tasks that one step's code has started, and what each of them is waiting for.

A step may be parked only when none of them can move without one of our waits. asyncio has no
public way to say what a task awaits, so its private attributes are read here, and nowhere else.
"""

import asyncio
import gc
import sys
import weakref
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Container, Coroutine, Iterator
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from types import BuiltinMethodType, CodeType, FrameType, FunctionType, MethodType
from typing import Any

from robotlab.errors import RobotLabError
from robotlab.network.context import Context
from robotlab.network.retrying import Retrying
from robotlab.replay.bytecode import sees_unwinding

Task = asyncio.Task[Any]
Future = asyncio.Future[Any]

#: Where a new task belongs.
branches_var: ContextVar["Branches | None"] = ContextVar("branches", default=None)
_PRIMITIVES = (asyncio.Lock, asyncio.Event, asyncio.Condition, asyncio.Semaphore, asyncio.Queue)
_SHARED = (*_PRIMITIVES, asyncio.Barrier, asyncio.Future)
_ONCE = (Context.once.__code__, Retrying.once.__code__)


@dataclass
class _Branch:
    parent: Task | None
    function: str
    arguments: dict[str, Any]
    #: It has `ctx`, or has used it.
    has_context: bool
    has_records: bool = False
    label: str | None = None
    #: Among branches that were started together and differ only in a secret: see `label`.
    rank: int | None = None


class Branches:
    def __init__(self, loop: asyncio.AbstractEventLoop, on_change: Callable[[], None]) -> None:
        self.main: Task | None = None
        #: Off for a network, whose tasks are all steps, with names of their own.
        self.watching = True
        #: The futures on which code waits for the engine.
        self.ours: weakref.WeakSet[Future] = weakref.WeakSet()
        self._on_change: Callable[[], None] | None = on_change
        self._tasks: dict[Task, _Branch] = {}
        self._unlabelled: dict[Task, _Branch] = {}
        #: All but those that `can_stay` has found at a wait, which need no second look.
        self._awake: dict[Task, _Branch] = {}
        self._labels: dict[str, int] = {}
        if not isinstance(factory := loop.get_task_factory(), _TaskFactory):
            loop.set_task_factory(_TaskFactory(factory))

    def __bool__(self) -> bool:
        return bool(self._tasks)

    def add(self, task: Task, coroutine: Any) -> None:
        frame = next(_frames(coroutine), None)
        given = dict(frame.f_locals) if frame else {}
        self._tasks[task] = self._unlabelled[task] = self._awake[task] = _Branch(
            asyncio.current_task(),
            frame.f_code.co_name if frame else "",
            _arguments(frame.f_code, given) if frame else {},
            any(isinstance(value, Context) for value in given.values()),
        )
        task.add_done_callback(partial(self._remove, coroutine))

    def _remove(self, coroutine: Coroutine[Any, Any, Any], task: Task) -> None:
        coroutine.close()  # in case it was cancelled before it began
        del self._tasks[task]
        self._unlabelled.pop(task, None)
        self._awake.pop(task, None)
        if self._on_change:
            self._on_change()

    def stop_watching(self) -> None:
        self.watching = False
        if not self._tasks:  # A cycle would keep the whole run in memory until a collection.
            self._on_change = None

    def note_record(self) -> bool:
        """The current task has reached a record. Returns whether it is a branch."""
        task = asyncio.current_task()
        if task and (branch := self._tasks.get(task)):
            branch.has_context = branch.has_records = True
        return task is not self.main

    def with_records(self) -> list[Task]:
        return [task for task, one in self._tasks.items() if one.has_records and not task.done()]

    def label(self, name: Callable[[str, dict[str, Any]], tuple[str, str]]) -> str:
        """Tells the current branch from the others, in whatever order a replay starts them.

        `name` returns what may be stored of a branch, and what may not. Branches that differ only
        in the second are numbered as they come, and ranked by it, which shows a change of order.
        """
        twins: dict[str, list[tuple[str, _Branch]]] = defaultdict(list)
        for branch in self._unlabelled.values():
            parent = self._tasks.get(branch.parent) if branch.parent else None
            label, secret = name(f"{parent and parent.label}/{branch.function}", branch.arguments)
            self._labels[label] = self._labels.get(label, 0) + 1
            branch.label, branch.arguments = f"{label}.{self._labels[label]}", {}
            twins[label].append((secret, branch))
        self._unlabelled.clear()
        for alike in twins.values():
            ranks = {one: n for n, one in enumerate(sorted({secret for secret, _ in alike}))}
            for secret, branch in alike if len(ranks) > 1 else ():
                branch.rank = ranks[secret]
        task = _current_task()
        return (self._tasks[task].label or "") if task in self._tasks else ""

    def rank(self) -> int | None:
        return branch.rank if (branch := self._tasks.get(_current_task())) else None

    def is_live(self, label: str | None) -> bool:
        return label == "" or any(branch.label == label for branch in self._tasks.values())

    def frames(self, *, everywhere: bool = False) -> Iterator[FrameType]:
        """Those of the user's code that led here; or with `everywhere`, of every branch."""
        return filter(_is_users, self._frames(everywhere))

    def _frames(self, everywhere: bool) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_code is not contained.__code__:
            if _module(frame) == "asyncio.events":
                break
            yield frame
            frame = frame.f_back
        current = task = _current_task()
        others = [one for one in self._all() if one is not current] if everywhere else []
        while not everywhere and task in self._tasks and (task := self._tasks[task].parent):
            others.append(task)
        for other in others:
            yield from _frames(other.get_coro())

    def variables(self) -> Iterator[Any]:
        for frame in self.frames():
            free = frame.f_code.co_freevars
            yield from (value for name, value in frame.f_locals.items() if name not in free)

    def shared_variables(self) -> Iterator[Any]:
        for frame in self.frames():
            yield from frame.f_globals.values()
            yield from map(frame.f_locals.get, frame.f_code.co_freevars)

    def is_alone_at(self, waits: Container[Future]) -> bool:
        """Whether the code has no branch, and itself awaits one of these."""
        waiter = self.main and self.main._fut_waiter  # type: ignore[attr-defined]
        return self.watching and not self._tasks and waiter in waits

    def own_io(self) -> Future | None:
        """Something other than the engine or a fellow branch, for which a branch is waiting."""
        if not self.watching:
            return None
        sharing = _Sharing(self._all)
        for task in self._all_awake():
            if self._is_in_the_background(task):
                continue
            for future in self._awaited_by(task, sharing):
                return future
        return None

    def has_asyncio_timeout(self) -> bool:
        if not self.watching:
            return False
        tasks = [one for one in self._all_awake() if one not in self._tasks or _is_awaited(one)]
        links = (link for task in tasks for link in _chain(task.get_coro()))
        return any(_has_timer(link) for link in links if not _is_ours(link))

    def can_stay(self, waits: Container[Future]) -> bool:
        """Whether the code, which is blocked, has nothing that unwinding would undo or let go."""
        for task in self._all_awake():
            if self._is_in_the_background(task) or any(map(_holds, _chain(task.get_coro()))):
                return False
            if task._fut_waiter in waits:  # type: ignore[attr-defined]
                self._awake.pop(task, None)
        return True

    def note_awake(self, task: Task | None) -> None:
        if task in self._tasks:
            self._awake[task] = self._tasks[task]

    def _is_in_the_background(self, task: Task) -> bool:
        """A library's own task, such as a keep-alive, leads to no record."""
        branch = self._tasks.get(task)
        return bool(branch and not branch.has_context and not _is_awaited(task))

    def _all_awake(self) -> list[Task]:
        return [task for task in (self.main, *self._awake) if task and not task.done()]

    def _all(self) -> list[Task]:
        return [task for task in (self.main, *self._tasks) if task and not task.done()]

    def _awaited_by(self, task: Task, sharing: "_Sharing") -> Iterator[Future]:
        waiter: Future | None = task._fut_waiter  # type: ignore[attr-defined]
        if waiter is None or waiter.done():  # It is about to run.
            yield waiter or _resolved(task)
            return
        if waiter in self.ours:
            return
        gathered = getattr(waiter, "_children", None)
        if gathered and all(one.done() or one in self._tasks for one in gathered):
            self.ours.add(waiter)  # so that a wide `gather` is looked through only once
            return
        frames = list(_frames(task.get_coro()))
        variables, module = frames[-1].f_locals, _module(frames[-1])
        futures = [waiter]
        if type(owner := variables.get("self")).__name__ == "TaskGroup":
            return
        if module in ("asyncio.locks", "asyncio.queues"):
            if _module(frames[-2]) == "asyncio.tasks" or sharing.links(owner):  # `as_completed`
                return
        elif module == "asyncio.tasks" and frames[-1].f_code.co_name != "sleep":
            futures = [*variables["fs"]] if "fs" in variables else [variables.get("fut", waiter)]
        while futures:
            future = futures.pop()
            if future.done() or future in self._tasks or _is_shield(future):
                continue
            if gathered := getattr(future, "_children", None):
                futures += gathered
            elif not sharing.links(future):
                yield future


class _Sharing:
    """A lock, a queue or a future links branches if the step made it and two of them have it.

    Any other may be set from outside, as a client's is when its reply comes.
    """

    def __init__(self, tasks: Callable[[], list[Task]]) -> None:
        self._tasks = tasks
        self._holders: Counter[int] | None = None
        self._declared: set[int] = set()
        self._found_in: dict[int, set[int]] = {}

    def links(self, thing: object) -> bool:
        if self._holders is None:
            self._holders = Counter(one for task in self._tasks() for one in self._held_by(task))
        return self._holders[id(thing)] > 1 and id(thing) in self._declared

    def _held_by(self, task: Task) -> set[int]:
        held: set[int] = set()
        for frame in filter(_is_users, _frames(task.get_coro())):
            code = frame.f_code
            parameters = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
            for name, value in frame.f_locals.items():
                held |= (found := self._within(value))
                if name not in code.co_freevars and name not in parameters:
                    self._declared |= found
        return held

    def _within(self, value: Any) -> set[int]:
        if id(value) not in self._found_in:
            parts = (
                value if isinstance(value, list | tuple | dict) else getattr(value, "__dict__", ())
            )
            things = [value, *(parts.values() if hasattr(parts, "values") else parts)]
            self._found_in[id(value)] = {id(one) for one in things if isinstance(one, _SHARED)}
        return self._found_in[id(value)]


class _TaskFactory:
    """Makes tasks as the loop did before, and notes those that a step's code starts."""

    def __init__(self, make: Callable[..., Any] | None) -> None:
        self._make = make

    def __call__(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
        context = options.get("context")
        branches = branches_var.get() if context is None else context.get(branches_var)
        if branches is None or not branches.watching or not asyncio.iscoroutine(coroutine):
            if self._make:
                return self._make(loop, coroutine, **options)
            return asyncio.Task(coroutine, loop=loop, **options)
        task = asyncio.Task(contained(lambda: coroutine), loop=loop, **options)
        branches.add(task, coroutine)
        return task


async def contained(work: Callable[[], Awaitable[Any]]) -> Any:
    """asyncio would pass these two on to the whole server."""
    try:
        return await work()
    except SystemExit as error:
        raise RobotLabError(f"The code called sys.exit({error.code!r}).") from error
    except KeyboardInterrupt as error:
        raise RobotLabError("The code raised KeyboardInterrupt.") from error


def _arguments(code: CodeType, given: dict[str, Any]) -> dict[str, Any]:
    """What a branch is labelled by."""
    if code in _ONCE and callable(function := given["function"]):
        # Only the function's own parameters show which of its arguments are secrets.
        bound = partial(function, *given["args"], **given["kwargs"])
        return {"name": given["name"], "function": bound}
    return {name: value for name, value in given.items() if name not in code.co_freevars}


def _chain(awaited: Any) -> Iterator[Any]:
    """A coroutine, the one that it awaits, and so on."""
    while awaited is not None and not isinstance(awaited, asyncio.Future):
        for prefix, link in (("cr", "await"), ("gi", "yieldfrom"), ("ag", "await")):
            if hasattr(awaited, f"{prefix}_frame"):
                yield awaited
                awaited = getattr(awaited, f"{prefix}_{link}")
                break
        else:  # a wrapper, such as the one that `__await__` gives
            awaited = getattr(awaited, "coroutine", None) or next(
                (one for one in gc.get_referents(awaited) if _frame_of(one)), None
            )


def _frame_of(link: Any) -> FrameType | None:
    for name in ("cr_frame", "gi_frame", "ag_frame"):
        if isinstance(frame := getattr(link, name, None), FrameType):
            return frame
    return None


def _frames(coroutine: Any) -> Iterator[FrameType]:
    return filter(None, map(_frame_of, _chain(coroutine)))


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_users(frame: FrameType) -> bool:
    return _module(frame).partition(".")[0] not in ("robotlab", "asyncio", "contextlib")


def _is_ours(link: Any) -> bool:
    frame = _frame_of(link)
    return frame is not None and _module(frame).startswith("robotlab.")


def _has_timer(link: Any) -> bool:
    """An `asyncio.timeout` that it has entered, or the `timeout` of `wait_for` and its like."""
    for held in (link, *gc.get_referents(link)):
        held = held.__self__ if isinstance(held, MethodType) else held
        if isinstance(held, asyncio.Timeout):
            if held._timeout_handler:  # type: ignore[attr-defined]
                return True
        elif type(held).__name__ == "_AsCompletedIterator":
            if vars(held).get("_timeout_handle"):
                return True
        elif type(held).__name__ in ("coroutine", "generator"):
            frame = _frame_of(held)
            if frame and _module(frame) == "asyncio.tasks" and frame.f_locals.get("timeout_handle"):
                return True
    return False


def _holds(link: Any) -> bool:
    """It is in a `try` that has a clean-up, or in a `with` that may hold a lock or a connection."""
    frame = _frame_of(link)
    if frame and _is_users(frame) and sees_unwinding(frame.f_code, frame.f_lasti):
        return True
    for held in gc.get_referents(link):
        is_function = isinstance(held, MethodType | BuiltinMethodType | FunctionType)
        if is_function and getattr(held, "__name__", "") in ("__exit__", "__aexit__"):
            manager = getattr(held, "__self__", None)
            inside = _frame_of(getattr(manager, "gen", None))
            is_ours = inside and _module(inside).startswith("robotlab.")
            if not is_ours and not isinstance(manager, suppress | nullcontext | asyncio.TaskGroup):
                return True
    return False


def _callbacks(future: Future) -> Iterator[Any]:
    return (callback for callback, _ in future._callbacks or ())


def _is_awaited(task: Task) -> bool:
    return any(
        isinstance(getattr(callback, "__self__", None), asyncio.Task)
        or str(getattr(getattr(callback, "func", callback), "__module__", "")).startswith("asyncio")
        for callback in _callbacks(task)
    )


def _is_shield(future: Future) -> bool:
    return any(getattr(one, "__qualname__", "").startswith("shield.") for one in _callbacks(future))


def _resolved(task: Task) -> Future:
    future = task.get_loop().create_future()
    future.set_result(None)
    return future


def _current_task() -> Any:
    """None in the thread of a function that is not async."""
    return asyncio.current_task() if asyncio._get_running_loop() else None
