"""Calling users' functions, which may be async or may block."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
import types
from collections.abc import Callable
from typing import Any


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


def _in_thread(work: Callable[[], Any]) -> asyncio.Future[Any]:
    # A daemon thread of its own, not a pool's: a function that hangs must neither hold up
    # other functions nor keep the process from exiting.
    outcome: concurrent.futures.Future[Any] = concurrent.futures.Future()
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
