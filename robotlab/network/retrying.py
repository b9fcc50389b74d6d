"""`ctx.retrying`: a call that is made again until it succeeds, across restarts."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from robotlab.backoff import backoff
from robotlab.calling import call
from robotlab.cancellation import is_cancelled, shielded
from robotlab.durations import format_duration
from robotlab.errors import BadResult, Cancelled, Interrupted, describe
from robotlab.network.overlap import without_overlap
from robotlab.scope import Call, current_scope, once_step

#: The delay stops growing at 5 minutes, or later if there would be more attempts than this.
_ATTEMPTS = 300


class Retrying:
    def __init__(self, seconds: float, tell: Sequence[str]) -> None:
        self._seconds, self._tell = seconds, tell

    async def once(
        self,
        name: str,
        function: Callable[..., Any],
        /,
        *args: Any,
        idempotent: bool = False,
        **kwargs: Any,
    ) -> Any:
        """As `ctx.once`. If no attempt succeeds in time, this raises the last one's exception."""
        scope, step = current_scope(), once_step(name, function)
        is_clean_up = is_cancelled() or scope.is_cleaning_up()
        if not is_clean_up and not scope.has_begun(step):  # A slip must not cost a clean-up.
            scope.check_audience(self._tell)

        async def attempt() -> Any:
            return await current_scope().step(
                step, lambda: call(function, *args, **kwargs), kind="once", idempotent=idempotent
            )

        async def attempts() -> Any:
            # Cancelling a run, or its time running out, is what clean-up is for.
            with shielded() if is_clean_up else nullcontext():
                return await self._until_it_succeeds(name, attempt)

        given = Call(function, args, kwargs)
        work = partial(without_overlap, scope, given, attempts)
        return await scope.step(step, work, kind="once", idempotent=True, call=given)

    async def _until_it_succeeds(self, name: str, attempt: Callable[[], Any]) -> Any:
        scope, period = current_scope(), format_duration(self._seconds)
        # As a time limit, it begins anew when the run is retried.
        began = scope.record_value("(time limit to succeed)", scope.clock.now, "time limit")
        deadline = began + self._seconds
        longest, failures = max(300.0, self._seconds / _ATTEMPTS), 0
        while True:
            try:
                return await attempt()
            except BadResult:
                raise
            except Exception as error:
                failures, failure = failures + 1, describe(error)
                left = deadline - scope.now()
                if left <= 0 or isinstance(error, Interrupted):
                    tries = f"{failures} attempt{'s' * (failures > 1)}"
                    await self._report(f"{name} was given up after {tries}. {failure}", deadline)
                    raise
            if failures == 1:
                notice = f"{name} failed, and is tried again for up to {period}. {failure}"
                await scope.say(scope.without_secrets(notice)[:2000], name="failed")
            try:
                await scope.sleep(min(backoff(failures, longest=longest), left))
            except Cancelled:
                await self._report(f"{name} was cancelled before it succeeded. {failure}", deadline)
                raise

    async def _report(self, text: str, deadline: float) -> None:
        with shielded():
            await current_scope().report(text[:2000], to=self._tell, name=str(deadline))
