"""A thread cannot be stopped. If a `ctx.once` is cut off, the same call again waits for it."""

from collections.abc import Awaitable, Callable, Hashable
from typing import Any

from robotlab.calling import Work, is_async, until_ended, watching_work
from robotlab.members.assignment import assignment_var
from robotlab.scope import Call, Scope, current_scope

#: The threads that were cut off, each with its run and its call. The run may be parked by now.
_still_running: dict[Work, Hashable] = {}


async def without_overlap(caller: Scope, given: Call, work: Callable[[], Awaitable[Any]]) -> Any:
    """The work of the step that `caller` has begun for this call."""
    if given.function is None or is_async(given.function):
        return await work()

    def key() -> Hashable:
        return caller.run_id or id(assignment_var.get()), current_scope().identify(given)

    if earlier := [one for one, its in _still_running.copy().items() if its == key()]:
        await until_ended(earlier)
    with watching_work() as started:
        try:
            return await work()
        finally:
            for thread in (one for one in started if not one.done()):
                _still_running[thread] = key()
                thread.add_done_callback(_still_running.pop)
                caller.stay_for(thread)
