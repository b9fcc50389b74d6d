"""How a call in a step's code gets its record, and the record's outcome."""

import asyncio
import contextvars
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import cached_property
from typing import Any, NoReturn, TypeVar, cast

from robotlab.calling import Work, until_ended
from robotlab.cancellation import unless_cancelled
from robotlab.errors import Cancelled
from robotlab.registry import registry_var
from robotlab.replay import bytecode, fingerprints
from robotlab.replay.fingerprints import Fingerprint
from robotlab.replay.journal import Journal
from robotlab.replay.matching import Arguments, Matcher, Mismatch, call_of
from robotlab.replay.replay_order import ReplayOrder
from robotlab.replay.suspender import Suspender
from robotlab.replay.time_limits import enclosing_limits, time_limit
from robotlab.scope import Call, Kind, Scope, scope_var
from robotlab.secrets import scrub
from robotlab.services.recovery.clean_up import CleanUp
from robotlab.services.recovery.holds import Hold
from robotlab.store import paths
from robotlab.store.exceptions import decode_error
from robotlab.store.records import REACHED_IN_A_WAIT, JournalEntry
from robotlab.store.values import decode, encode

T = TypeVar("T")
_IN_THEIR_ORDER = "their order"


class Calls(Scope):
    def __init__(self, journal: Journal, path: str) -> None:
        self.journal = journal
        self.path = path
        self._suspender = Suspender(journal, path)
        self._order = ReplayOrder(journal, self._suspender, path)
        self._matcher = Matcher(journal, self._order, path)
        #: The recorded failures that this pass has met, in order.
        self._failures: list[str] = []

    @cached_property
    def clean_up(self) -> CleanUp:
        return CleanUp()

    async def enter(
        self, kind: Kind, name: str, terms: Any = None, call: Call | None = None
    ) -> str:
        """The path of the record that this call means. While unwinding, nothing may begin."""
        if self._stopped:
            self.clean_up.note_skipped(kind, name)
            await asyncio.sleep(0)  # so that a loop which swallows this cannot freeze the server
            raise asyncio.CancelledError
        self._suspender.stir()
        if self._suspender.branches.note_record():
            self._order.note_branch()
        key = paths.segment(name, terms)
        if (arguments := self._arguments(kind, call)) is None:
            path = self._matcher.take_next(key)
        else:
            try:
                path = await self._matcher.take(key, arguments, exact=bool(call and call.exact))
            except Mismatch as found:
                await self.hold(_other_arguments(kind, name, arguments, found.entry))
            if entry := self.journal.entries.get(path):
                await self._check_rank(kind, name, arguments, entry)
            elif "function" in arguments:
                path = await self._unless_renamed(name, arguments, path)
        self.journal.kinds[path] = kind
        self._check_time_limits(is_new=path not in self.journal.entries)
        return path

    async def hold(self, why: Hold) -> NoReturn:
        """Go no further here. What runs beside this finishes first, and then the run is held."""
        self.journal.hold = self.journal.hold or why
        while True:
            await self._suspender.until_next_attempt()

    def record_value(self, name: str, compute: Callable[[], T], kind: Kind = "value") -> T:
        return cast(T, decode(self.journal.entries[self._value_path(kind, name, compute)].value))

    def now(self) -> float:
        path = self._value_path("read", "now", self.clock.now, True)
        return cast(float, self.journal.entries[path].value)

    def amend(self, name: str, value: Any) -> None:
        if path := self._matcher.latest(paths.segment(name)):
            self.journal.record(path, "done", encode(value))
            self.journal.add(lambda uow: setattr(uow, "erased_a_secret", True))
            self.journal.save_soon()

    def has_begun(self, name: str) -> bool:
        return self._matcher.peek(paths.segment(name)) in self.journal.entries

    def time_limit(self, seconds: float) -> AbstractAsyncContextManager[Any]:
        path = self._value_path(
            "time limit", paths.TIME_LIMIT, lambda: self.clock.now() + seconds, True
        )
        return time_limit(self.journal, self._suspender, self._order, path)

    def identify(self, call: Call) -> Hashable:
        arguments = self.journal.arguments.get(self.path)
        return call_of(arguments) if arguments and "function" in arguments else self.path

    def stay_for(self, thread: Work) -> None:
        if self.journal.database.coordinator.is_shared:
            self._suspender.put_off_parking(until_ended([thread]))

    def is_cleaning_up(self) -> bool:
        return any(map(bytecode.is_cleaning_up, self._suspender.branches.frames()))

    def without_secrets(self, text: str) -> str:
        return str(scrub(text, self.journal.secrets))

    @property
    def _stopped(self) -> bool:
        return self._suspender.closed or self.journal.abandoned

    def _value_path(
        self, kind: Kind, name: str, compute: Callable[[], Any], per_branch: bool = False
    ) -> str:
        if self._stopped:
            raise asyncio.CancelledError
        branches, key = self._suspender.branches, paths.segment(name)
        with self.journal.lock:
            if per_branch and branches:
                path = self._matcher.take_for_branch(key, self._branch(), branches.is_live)
            else:
                path = self._matcher.take_next(key)
            if path not in self.journal.entries:
                # What `compute` sets off, such as a subscriber, is not repeated on a replay, so
                # it must not take records of its own.
                context = contextvars.copy_context()
                context.run(scope_var.set, self.outside_run)
                self.journal.record_value(path, kind, encode(context.run(compute)))
        return path

    async def _unless_renamed(self, name: str, arguments: Arguments, path: str) -> str:
        """A step that was renamed would happen twice, and looks just like one that was added."""
        if (old := await self._matcher.renamed_from(arguments)) is None:
            return path
        if (release := self._matcher.release_for(old, paths.key(path))) is None:
            await self.hold(_renamed(name, old, paths.key(path)))
        if not release["reuse"]:
            return path
        self._matcher.swap(path, old.path)
        return old.path

    async def _check_rank(
        self, kind: Kind, name: str, arguments: Arguments, entry: JournalEntry
    ) -> None:
        ranks = {arguments.get("rank"), (entry.arguments or {}).get("rank")} - {None}
        if len(ranks) > 1 and not self._matcher.release_for(entry, _IN_THEIR_ORDER):
            await self.hold(_reordered(kind, name, entry))

    def _arguments(self, kind: Kind, call: Call | None) -> Arguments | None:
        if call is None:
            return None
        journal, branches = self.journal, self._suspender.branches
        fingerprint = Fingerprint(
            journal.secrets,
            branches.variables,
            (registry_var.get() or journal.database.registry).settings,
            branches.shared_variables,
        )
        arguments: Arguments = {"digest": fingerprints.digest(text := fingerprint.of(call))}
        if fingerprint.objects:
            arguments["objects"] = fingerprints.digest(str(sorted(fingerprint.objects)))[:12]
        if call.exact:
            arguments["shown"] = fingerprints.shown(text)
        if branches and (branch := self._branch()):
            arguments["branch"] = branch
            if fingerprint.hidden and (rank := branches.rank()) is not None:
                arguments["rank"] = rank
        if kind == "once":
            arguments["function"] = fingerprints.function_of(call)
        return arguments

    def _branch(self) -> str:
        def name(function: str, given: dict[str, Any]) -> tuple[str, str]:
            # Every branch may be given the whole list of hosts, which tells none of them apart.
            small = {n: v for n, v in given.items() if not _is_large(v)}
            fingerprint = Fingerprint(self.journal.secrets, tuple)
            text = fingerprint.of(Call(None, (function,), small))
            # Hashed, so that the order of two secrets says nothing of their first letters.
            hidden = fingerprint.hidden and fingerprints.digest(str(fingerprint.hidden))
            return fingerprints.digest(text)[:12], hidden or ""

        return self._suspender.branches.label(name)

    def _check_time_limits(self, *, is_new: bool) -> None:
        for limit in enclosing_limits():
            limit.calls += limit.suspender is self._suspender
            is_late = is_new and not limit.is_raised and limit.is_over_at(self.clock.now())
            if is_late and not self.is_cleaning_up():
                limit.expire()
                raise Cancelled("its time ran out")

    async def _stay_if_abandoned(self, path: str) -> None:
        """What the code cancelled, as the loser of a race, must not finish in a replay."""
        if (entry := self.journal.entries.get(path)) and entry.status == "abandoned":
            with self._suspender.busy() if entry.value == "running" else nullcontext():
                await unless_cancelled(self._suspender.future())  # until the code cancels it again

    async def _outcome(
        self, entry: JournalEntry, cause: Exception | None = None, name: str = ""
    ) -> Any:
        """`name` is given for what may be a clean-up."""
        if entry.status == "failed":
            self._failures.append(entry.path)
        await self._order.wait_for_turn(entry.path)
        if entry.status == "cancelled":
            for limit in enclosing_limits():
                if limit.ending == REACHED_IN_A_WAIT:
                    limit.expire()
            raise Cancelled("the run was cancelled")
        if name and self._failures:
            is_clean_up = entry.status == "failed" and self.is_cleaning_up()
            self.clean_up.note_outcome(name, entry, is_clean_up=is_clean_up)
        if entry.status == "failed":
            # Rebuilt the first time too, so that code behaves the same before and after a replay.
            error = decode_error(entry.value)
            vars(error)["_recorded"] = entry.path
            raise error from cause
        return decode(entry.value)

    def _causes_of(self, error: Exception) -> list[str]:
        """With the failures that came later, in other branches, and that nobody dealt with."""
        causes = _recorded_causes(error)
        first = next((n for n, path in enumerate(self._failures) if path in causes), None)
        return causes if first is None else self._failures[first:]


def _is_large(value: Any) -> bool:
    return isinstance(value, list | tuple | set | dict) and len(value) > 20


def _other_arguments(kind: Kind, name: str, new: Arguments, old: JournalEntry) -> Hold:
    then = (old.arguments or {}).get("shown", "other arguments")
    return Hold(
        f"its code now calls {_as_written(kind, name)} with ({new['shown']}), where it had "
        f"called it with ({then})",
        record=old.path,
        digest=new["digest"],
        choices={"reuse": "go on with the old result", "afresh": "make the new call"},
    )


def _renamed(name: str, old: JournalEntry, key: str) -> Hold:
    before = _as_written("once", paths.readable(paths.key(old.path)))
    return Hold(
        f"its code now calls {_as_written('once', name)}, with the function and the arguments that "
        f"it had given to {before}",
        record=old.path,
        digest=key,
        choices={"reuse": "take it as renamed, with the old result", "afresh": "make the new call"},
    )


def _reordered(kind: Kind, name: str, old: JournalEntry) -> Hold:
    return Hold(
        f"its calls of {_as_written(kind, name)} differ only in a secret, and those secrets or "
        "their order have changed. Pass what tells the calls apart as a plain value",
        record=old.path,
        digest=_IN_THEIR_ORDER,
        choices={"reuse": "give the calls the old results, in the order in which they now come"},
    )


def _as_written(kind: Kind, name: str) -> str:
    given = name[:200].partition(" ")[2]
    calls = {"once": "ctx.once", "run": "ctx.run", "transaction": "bot.transaction"}
    if kind in calls:
        return f'{calls[kind]}("{given}")' if given else calls[kind]
    return f'the question "{given}"' if kind in ("question", "approval") else name[:200]


def _recorded_causes(error: BaseException | None) -> list[str]:
    """The paths of the failures that this one is, or was raised from."""
    if error is None:
        return []
    if path := getattr(error, "_recorded", None):
        return [path]
    grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return [path for cause in (*grouped, error.__cause__) for path in _recorded_causes(cause)]
