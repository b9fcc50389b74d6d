"""Calling users' functions, which may be async or may block."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

#: Work in another thread or process. Cancelling the code that awaits it does not stop it.
Work = concurrent.futures.Future[Any]
_watchers = contextvars.ContextVar[tuple[list[Work], ...]]("watchers", default=())


def is_async(function: Callable[..., Any]) -> bool:
    if type(function) is types.FunctionType and function.__code__.co_flags & inspect.CO_COROUTINE:
        return True  # the usual case, which `inspect` takes five times as long to see
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(
        type(function).__call__
    )


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a function that does work. One that is not async gets a thread, so it may block."""
    try:
        if is_async(function):
            return await function(*args, **kwargs)
        return await awaited(await _in_thread(lambda: function(*args, **kwargs)))
    except BaseExceptionGroup as group:
        # A task group wraps what is no error, such as `Cancelled`, where nobody would look.
        signal: BaseException | None = group.split(Exception)[1]
        while isinstance(signal, BaseExceptionGroup):
            signal = signal.exceptions[0]
        if signal is None:
            raise
        raise signal from None


async def awaited(value: Any) -> Any:
    """The outcome of a quick callback, whether or not it was async."""
    return await value if inspect.isawaitable(value) else value


async def call_in_pool(function: Callable[..., Any], /, *args: Any) -> Any:
    """`asyncio.to_thread`, where `watching_work` sees it."""

    def run() -> Any:
        work = watched(Work())
        work.set_running_or_notify_cancel()
        try:
            return function(*args)
        finally:
            work.set_result(None)

    return await asyncio.to_thread(run)


@contextmanager
def watching_work() -> Iterator[list[Work]]:
    """Collects the work that the block starts in other threads and processes."""
    started: list[Work] = []
    token = _watchers.set((*_watchers.get(), started))
    try:
        yield started
    finally:
        _watchers.reset(token)


def watched(work: Work) -> Work:
    for started in _watchers.get():
        started.append(work)
    return work


def until_ended(work: Iterable[Work]) -> asyncio.Future[Any]:
    return asyncio.gather(*map(asyncio.wrap_future, work), return_exceptions=True)


def _in_thread(work: Callable[[], Any]) -> asyncio.Future[Any]:
    # A daemon thread of its own, not a pool's: a function that hangs must neither hold up
    # other functions nor keep the process from exiting.
    outcome = watched(Work())
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except StopIteration as error:  # which an asyncio future refuses to carry
            outcome.set_exception(RuntimeError(f"the function raised {error!r}"))
        except SystemExit as error:  # which would end the whole process
            outcome.set_exception(RuntimeError(f"the function called sys.exit({error.code!r})"))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return asyncio.wrap_future(outcome)
