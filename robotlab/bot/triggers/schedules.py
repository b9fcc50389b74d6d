"""A function that runs at the times of a cron expression, in a time zone."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from robotlab.bot.triggers.automatic import Automatic, stored_params
from robotlab.bot.triggers.timed import Timed
from robotlab.names import suggest
from robotlab.services.recovery import restoring
from robotlab.services.starting import RunInput, start_run
from robotlab.store.database import Database
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.times.marks import format_time

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * sun",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Cron:
    """A time that the clocks repeat counts once, and one that they skip comes after the gap."""

    def __init__(self, expression: str, timezone: str) -> None:
        if not isinstance(expression, str):
            raise TypeError('Write @bot.schedule("0 9 * * mon"), with a cron expression.')
        try:
            self.zone = ZoneInfo(timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            hint = suggest(timezone, available_timezones())
            raise ValueError(f"There is no time zone {timezone!r}. {hint}") from None
        self._expression = _SHORTHANDS.get(expression.strip().lower(), expression)
        try:
            if len(self._expression.split()) != 5:
                raise CronSimError("It does not have five fields")
            self.after(0)
        except (CronSimError, StopIteration) as error:
            raise ValueError(
                f"{expression!r} is not a schedule. {str(error) or 'It never comes'}. Give the "
                'minute, hour, day, month and weekday, as in "0 9 * * mon".'
            ) from None

    def __str__(self) -> str:
        return f"{self._from(0).explain()}, {self.zone}"

    def after(self, moment: float) -> float:
        # In an hour that is repeated, cronsim can begin with a time in the past.
        return next(at for at in map(datetime.timestamp, self._from(moment)) if at > moment)

    def latest(self, since: float, now: float) -> float:
        """The last of its times up to `now`, given that `since` is one."""
        window = 60.0
        while (start := now - window) > since and self.after(start) > now:
            window *= 2
        found = self.after(start) if start > since else since
        while (following := self.after(found)) <= now:
            found = following
        return found

    def _from(self, moment: float) -> CronSim:
        return CronSim(self._expression, datetime.fromtimestamp(moment, self.zone))


@dataclass(frozen=True, kw_only=True)
class Schedule(Automatic, Timed):  # type: ignore[override]
    cron: Cron

    @property
    def bot(self) -> str:  # type: ignore[override]
        return self.workflow.bot

    @property
    def description(self) -> str:
        return str(self.cron)

    def first_due(self, now: float, stored: float | None) -> float:
        """The expression may have been changed since `stored` was worked out."""
        return self.cron.after(now if stored is None or stored > now else stored - 1)

    async def fire(self, database: Database, due: float) -> Callable[[UnitOfWork], float]:
        def start(uow: UnitOfWork) -> float:
            """However many times were missed, one run makes up for them."""
            uow.via = "schedule"
            latest = self.cron.latest(due, uow.now)
            # Another process, whose clock is behind, may come to the same time again.
            start_run(uow, self.workflow, self._input(latest), None, f"{self.name} {latest}")
            restoring.hold_if_seen_before(uow, latest)
            return self.cron.after(max(latest, uow.now))

        return start

    def trial(self, now: float, params: Any, event: str | None = None) -> RunInput:
        return self._input(now)

    def _input(self, due: float) -> RunInput:
        local = datetime.fromtimestamp(due, self.cron.zone)
        params = stored_params({"due": local.isoformat(timespec="seconds")})
        title = f"{self.name}, due {format_time(due, self.cron.zone)}"
        return RunInput(title, params=params, heading=False)
