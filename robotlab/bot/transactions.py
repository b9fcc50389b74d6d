"""A bot's own changes to the store: its records, with the runs and messages that follow."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from robotlab.bot.triggers import subscriptions
from robotlab.bot.triggers.jobs import find_job
from robotlab.bot.triggers.mentions import Mention, note_talk
from robotlab.durations import Duration
from robotlab.errors import Refused, UsageError
from robotlab.people import asking
from robotlab.people.broadcasts import broadcast_ask
from robotlab.questions.model import ANYONE
from robotlab.questions.rehearsal import Page, rehearse
from robotlab.services import broadcasts, provisional, questions, runs, starting
from robotlab.services.views import ladders
from robotlab.services.views.timeline import Moment, timeline
from robotlab.store.bot_records import Records
from robotlab.store.records import Claim, Run, Thread
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode
from robotlab.times.periods import parse_period, parse_when
from robotlab.urgency import Urgency


class Transaction:
    """All that is done through it is stored together, or not at all. See `Bot.transaction`."""

    def __init__(self, uow: UnitOfWork, bot: str, run: Run | None = None) -> None:
        self._uow, self._bot, self._run = uow, bot, run
        self.records = Records(uow.tx, bot)
        self.now = datetime.fromtimestamp(uow.now, UTC)

    def people(self, audience: str | Sequence[str], at: datetime | None = None) -> list[str]:
        """Who is in an audience, now or at another time."""
        names = [audience] if isinstance(audience, str) else audience
        self._uow.directory.check_audience(names)
        return self._uow.directory.resolve(names, (at or self.now).timestamp())

    def timezone(self, person: str, default: ZoneInfo | None = None) -> ZoneInfo:
        """`default`, or else UTC, is for someone whose zone is not known."""
        known = self._uow.directory.people.get(person)
        is_known = known and known.timezone
        return default if default and not is_known else self._uow.directory.zone(person)

    def is_quiet(self, person: str, at: datetime) -> bool:
        """Whether a time is within someone's quiet hours."""
        return self._uow.directory.presence(person, at.timestamp()).quiet_until is not None

    def read_time(self, text: str, zone: ZoneInfo, after: datetime | None = None) -> datetime:
        """The moment that typed text such as "Monday 9:00" or "2h" means, counted from `after`."""
        moment = parse_when(text, zone, self._uow.now, after.timestamp() if after else None)
        return datetime.fromtimestamp(moment, UTC)

    def read_period(self, text: str, zone: ZoneInfo) -> tuple[datetime, datetime]:
        """The start and end of typed text such as "from Friday 9 to 5" or "for 2h"."""
        start, end = parse_period(text, zone, self._uow.now)
        return datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(end, UTC)

    def start_or_signal(
        self,
        job: str,
        key: str,
        data: Mapping[str, Any],
        *,
        title: str,
        room: str | None = None,
        cancel_question: bool | str = False,
        pages: bool = False,
    ) -> str:
        """Signal the run that holds `key`, or else start `job` holding it. Returns the run's id.

        A new run has `data` as its parameters and a new thread in `room`, headed by `title`.
        Say that it `pages`, and it goes before other runs that are waiting to be taken up.
        """
        workflow = find_job(self._uow.registry, self._bot, job).workflow
        self._check_may_cancel(key, cancel_question)
        urgency = Urgency.PAGE if pages else Urgency.ROUTINE
        depth = self._run.depth + 1 if self._run else 0  # It may be a page, so it is never refused.
        given = starting.RunInput(
            title[:2000], params=encode(data), room=room, urgency=urgency, depth=depth
        )
        return starting.start_or_signal(self._uow, workflow, key, given, cancel_question)

    def signal(
        self, key: str, data: Any = True, *, cancel_question: bool | str = False
    ) -> str | None:
        """As `Platform.signal`."""
        self._check_may_cancel(key, cancel_question)
        return runs.signal(self._uow, key, encode(data), cancel_question)

    def _check_may_cancel(self, key: str, cancel_question: bool | str) -> None:
        """Withdrawing a question is how a command stands in for an answer to it."""
        if cancel_question and self._run and self._run.by_agent and self.holder(key):
            raise Refused("An agent cannot end a question. Ask a person to run this command.")

    def emit(
        self, name: str, data: Any = None, *, run: str | None = None, title: str = ""
    ) -> list[str]:
        """Start each function that a bot has `on` this event. Returns the ids of their runs.

        They have `data` as `ctx.params`, and live in the thread of `run`. If `data` is a function,
        it is called for the data, and only if some bot is listening. They are listed under `title`,
        or else under the names of their function and the event.
        """
        about = self._uow.by_id(Run, run) if run else None
        data = {} if data is None else data
        return subscriptions.emit(self._uow, name, data, about, self._run, title[:2000])

    def confirm_answer(self, question: str, *, instead: str = "") -> None:
        """Show the answer to a `ctx.page(provisional=True)`, by its outcome's `question`.

        For an answer that you do not carry out as it was given, `instead` says what happened.
        One that is left unconfirmed is shown when the run ends.
        """
        provisional.confirm(self._uow, question, runs.fit(instead))

    def holder(self, key: str) -> str | None:
        """The id of the open run that holds a key."""
        claim = self._uow.tx.get(Claim, key)
        return claim.run if claim else None

    def thread_of(self, run: str | None = None) -> str | None:
        """An id of the thread that a run lives in, by default of the run that is calling."""
        found = self._uow.by_id(Run, run) if run else self._run
        return found.room if found else None

    def invite(self, run: str, robot: str) -> None:
        """In a run's thread, a question that is put to the bot then goes to this robot."""
        if f"@{robot}" not in self._uow.registry.named(Mention):
            raise UsageError(f"Nobody can talk to {robot!r}. Add it with add_robot or on_mention.")
        if thread := self.thread_of(run):
            note_talk(self._uow, self._uow.require(Thread, thread), ANYONE, f"@{robot}")

    def timeline(self, run: str) -> list[Moment]:
        """As `Platform.timeline`."""
        return timeline(self._uow, self._uow.by_id(Run, run).id)

    def audit(self, action: str, detail: str = "", *, by: str | None = None) -> None:
        """Add to the audit trail."""
        self._uow.audit(action, runs.fit(detail), by=by, run=self._run.id if self._run else None)

    def say(self, run: str, text: str) -> None:
        """Post in a run's thread."""
        self._uow.say(self._uow.by_id(Run, run), runs.fit(text))

    def post(self, room: str, text: str, *, urgent: bool = False) -> None:
        """Start a thread in one of `[rooms]`."""
        origin = starting.room_origin(self._uow, room)
        thread = self._uow.thread_at(origin.connector, origin.place)
        urgency = Urgency.ANSWER if urgent else Urgency.ROUTINE
        self._uow.post(thread, runs.fit(text), urgency=urgency)

    def tell(
        self,
        to: str | Sequence[str],
        text: str,
        *,
        urgent: bool = False,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        """Write to people directly, after their quiet hours unless it is `urgent`.

        `metadata` is as for `ctx.page`.
        """
        ask = broadcast_ask(text, to, by=None, ack=False, urgent=urgent, remind=None, timeout=None)
        ask.metadata = asking.as_json(metadata)
        questions.check(ask, self._uow.directory)
        broadcasts.announce(self._uow, ask)

    def ladder(self, person: str) -> list[ladders.RungInfo]:
        """How someone is woken. It is empty for someone who has only chat."""
        return ladders.ladder_of(self._uow, person)

    def reaching(self, run: str) -> list[ladders.Reach]:
        """Whose answer a run awaits, how each has been tried, and which rung is `next`."""
        return ladders.reaching(self._uow, self._uow.by_id(Run, run).id)

    def asked(self, run: str) -> list[tuple[str, datetime]]:
        """Each person from whom a run has wanted an answer, and when, once for each question."""
        return ladders.asked(self._uow, self._uow.by_id(Run, run).id)

    def upcoming(self, run: str, limit: int = 5) -> list[Page]:
        """As `rehearse`, for what is left of a run's open questions."""
        return ladders.upcoming(self._uow, self._uow.by_id(Run, run).id, limit)

    def rehearse(
        self, steps: Sequence[tuple[Any, Duration | None]], *, repeat: int = 0, at: datetime
    ) -> list[Page]:
        """What `ctx.page` would do from `at` on, if nobody answered. Nothing is stored."""
        ask, _ = asking.compose_page("rehearsal", steps, repeat=repeat)
        questions.check(ask, self._uow.directory)
        return rehearse(ask, at.timestamp(), self._uow.directory)
