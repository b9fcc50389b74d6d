"""What code can do inside a run on a platform, built from steps, effects and waits."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from robotlab.errors import ClaimHeld, Held, UsageError
from robotlab.files import File
from robotlab.ids import new_id
from robotlab.members.memory import Memory
from robotlab.network.pipeline import Pipeline
from robotlab.network.stored import StoredNetworks
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import Ask, Outcome, QuestionState, Refusal
from robotlab.questions.presence import Presence
from robotlab.questions.protocol import StoredQuestions
from robotlab.replay import bytecode, graphs
from robotlab.replay.asked import AskedBefore, is_in_sight
from robotlab.replay.conversation import ConversationSteps
from robotlab.replay.journal import Journal
from robotlab.replay.platform_scope import StoredHistories
from robotlab.replay.run_memory import RunMemory
from robotlab.replay.suspender import NEXT_ATTEMPT, Parked
from robotlab.scope import Call, Kind, Scope
from robotlab.services import (
    admins,
    broadcasts,
    costs,
    people,
    presence,
    provisional,
    questions,
    runs,
    starting,
)
from robotlab.services.recovery import holds, retrying
from robotlab.services.views.runs import RunInfo
from robotlab.store import paths
from robotlab.store.records import Claim, Run
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode

#: What a replay may do anew before it has come back to a refused approval.
_HARMLESS = ("message", "approval")
#: For a call that has nothing but its branch to tell it from others of its name.
_ANY = Call(exact=False)


@dataclass
class ActiveRun:
    """What all the scopes of one run share."""

    row: Run
    journal: Journal
    memories: dict[str, RunMemory] = field(default_factory=dict)


class RunScope(ConversationSteps, StoredQuestions, StoredNetworks):
    on_platform = True

    def __init__(self, active: ActiveRun, path: str = "") -> None:
        super().__init__(active.journal, path)
        self._active = active
        self.run = active.row
        self.clock = self.journal.database.clock
        self.run_id, self.command = self.run.id, self.run.command
        self.requester = self.run.requester
        self.files = [File.stored(one, self.read_file) for one in self.run.files]
        self.conversation = self.run.room or self.run.id
        self.histories = StoredHistories(self.journal.database)
        self._is_replay = self.journal.has_records(path)

    @cached_property
    def _asked(self) -> AskedBefore:
        return AskedBefore(self.journal, self._suspender, self._order, self._matcher, self.path)

    @property
    def outside_run(self) -> Scope:
        return self.journal.database.scope

    def nested(self, path: str) -> Self:
        return type(self)(self._active, path)

    async def run_pass(self, work: Callable[[], Awaitable[Any]]) -> Any:
        result = await super().run_pass(work)
        if self._is_replay and not isinstance(result, Parked) and (why := self._asked.at_end()):
            self.journal.hold = self.journal.hold or why
            return Parked([NEXT_ATTEMPT], [])
        return result

    async def begin_function(self, function: Callable[..., Any]) -> None:
        self.function = function
        if self._is_replay and (why := self._asked.before_replay(function)):
            await self.hold(why)
        if bytecode.reads_place(function):
            await self.locate()

    async def enter(
        self, kind: Kind, name: str, terms: Any = None, call: Call | None = None
    ) -> str:
        path = await super().enter(kind, name, terms, call)
        is_new = path not in self.journal.entries and kind not in _HARMLESS
        if self._is_replay and is_new and (why := await self._asked.before_new_step()):
            await self.hold(why)
        return path

    def follow(self, pipeline: Pipeline) -> Pipeline:
        self._suspender.branches.watching = False
        current = graphs.stored(pipeline)
        graph: list[Any] = self.record_value(paths.GRAPH, lambda: current, "graph")
        if graph == current:
            return pipeline
        if why := graphs.misfit(graph, pipeline, self.path, self.journal.entries):
            raise Held(why)
        return graphs.pipeline_of(graph)

    def memory(self, shared: Memory, name: str) -> Memory:
        key = f"{self.path}/{name}"
        if key not in self._active.memories:
            self._active.memories[key] = RunMemory(shared, key, self.journal, self.run)
        return self._active.memories[key]

    async def sleep(self, seconds: float) -> None:
        given = Call(None, (seconds,), exact=False)
        await self.wait(await self.enter("wait", "sleep", call=given), timeout=seconds)

    def count_model_call(self, model: str, tokens: tuple[int, int], dollars: float | None) -> None:
        self.journal.add(lambda uow: costs.add(uow, self.run.command, model, tokens, dollars))

    def check_audience(self, audience: Sequence[str]) -> None:
        self.journal.database.directory.check_audience(audience)

    async def report(self, text: str, *, to: Sequence[str], name: str) -> None:
        text = self.without_secrets(text)

        def tell(uow: UnitOfWork) -> None:
            uow.say(self.run, text)
            admins.tell(uow, to, f"{holds.name_of(self.run)}: {text}")

        await self.effect(f"say report {name}", tell, kind="message")

    async def ask(
        self,
        ask: Ask,
        name: str | None = None,
        refused: Refusal | None = None,
        question_id: str | None = None,
    ) -> Outcome:
        # The terms are part of the record's key, so an answer can never serve other terms.
        terms: list[Any] = [
            ask.form,
            ask.choices,
            [step["to"] for step in ask.steps],
            ask.quorum,
            ask.excluded,
        ]
        if name is None or kind_of(ask).is_gate:
            terms += [ask.text, ask.detail, *([one["name"], one["digest"]] for one in ask.files)]
        kind: Kind = "approval" if kind_of(ask).is_gate else "question"
        given = Call(None, (ask.text, ask.detail) if ask.detail else (ask.text,))
        label = paths.PREFIXES[kind] + (name or ask.text)
        path = await self.enter(kind, label, terms, given if name else _ANY)
        if path not in self.journal.entries:
            questions.check(ask, self.journal.database.directory)
            path = await self._begin_question(path, ask)
        run = self.run

        def begin(uow: UnitOfWork, time_left: float | None) -> None:
            timeouts = [one for one in (ask.timeout, time_left) if one is not None]
            asked = replace(ask, timeout=min(timeouts)) if timeouts else ask
            if reason := runs.take_pending_cancellation(uow, run.id):
                uow.end_wait(run.id, path, encode(Outcome("cancelled", reason=reason)))
                return
            if refused and provisional.ask_again(uow, refused, asked, path):
                return
            # A replay with changed terms brings the id of the question that it replaces.
            is_free = question_id and not uow.tx.get(QuestionState, question_id)
            chosen = question_id if question_id and is_free else new_id("q")
            questions.open_question(uow, chosen, asked, room=run.room, run=run.id, path=path)

        outcome: Outcome = await self.wait(path, ask=begin)
        return outcome

    async def _begin_question(self, path: str, ask: Ask) -> str:
        """Returns the path to wait on, which the operator may have said is an earlier one."""
        arguments = self.journal.arguments
        arguments[path] = (arguments[path] or {}) | {"text": ask.text[:200]}
        if kind_of(ask).is_gate and self.function and is_in_sight(ask.text, self.function):
            arguments[path] = (arguments[path] or {}) | {"in_sight": True}
        if not self._is_replay:
            return path
        found = await self._asked.before_new_question(path, ask.text[:200])
        return found if isinstance(found, str) else await self.hold(found)

    async def judge(self, outcome: Outcome, complaint: str = "") -> None:
        if outcome.question:
            self.journal.add(lambda uow: provisional.judge(uow, outcome.question, complaint))
            self.journal.save_soon()

    async def announce(self, ask: Ask, name: str | None = None) -> str:
        label = f"broadcast {name or ask.text}"
        terms = [step["to"] for step in ask.steps]
        questions.check(ask, self.journal.database.directory)
        broadcast_id: str = await self.effect(
            label,
            lambda uow: broadcasts.announce(uow, ask, room=self.run.room, run=self.run.id),
            terms,
            Call(None, (ask.text,), exact=False),
        )
        return broadcast_id

    def person(self, who: str) -> dict[str, Any]:
        def look_up() -> dict[str, Any] | str:
            try:
                found = people.find(self.journal.database.directory, who)
            except UsageError as error:  # A replay must fail too, even if they have joined since.
                return str(error)
            return vars(found) | {"timezone": found.timezone.key}

        if isinstance(found := self.record_value(f"person {who}", look_up, "read"), str):
            raise UsageError(found)
        return found

    async def presence(self, person: str) -> Presence:
        name = self.journal.database.directory.person(person)
        found = await self.effect(
            f"presence of {name}", lambda uow: vars(uow.directory.presence(name, uow.now))
        )
        return Presence(**found)

    async def set_presence(self, person: str, new: Presence) -> None:
        name = self.journal.database.directory.person(person)
        presence.check(self.journal.database.directory, name, new)
        await self.effect(f"set presence of {name}", lambda uow: presence.change(uow, name, new))

    async def publish(self, envelope: dict[str, Any]) -> None:
        payload, network = encode(envelope["payload"]), envelope["network"]
        await self.effect(
            "publish",
            lambda uow: broadcasts.publish(uow, payload, network, self.requester).id,
            call=Call(None, (network, payload), exact=False),
        )

    async def start_run(
        self,
        command: str,
        message: str,
        params: Mapping[str, Any],
        by: str | None,
        room: str | None,
        files: Sequence[File],
    ) -> RunInfo:
        def start(uow: UnitOfWork) -> dict[str, Any]:
            uow.via = "run"
            is_ours = by is None or by == self.requester  # who need not be listed
            actor = self.requester if is_ours else uow.directory.person(str(by))
            run = starting.start_by_name(
                uow, command, message, params, actor, room, self.run.room, self.run, files
            )
            uow.audit("started another run", run.id, run=self.run.id)
            uow.audit("started by a run", self.run.id, run=run.id)
            return asdict(RunInfo.of(run))

        name = command.removeprefix("/")
        secrets = [  # The message may name a sub-command.
            secret
            for one in self.journal.database.registry.all(starting.Startable)
            if one.name.split()[:1] == name.lower().split()[:1]
            for secret in one.secret_names
        ]
        shown = {key: value for key, value in params.items() if key not in secrets}
        shown |= {"files": [one.attachment for one in files]} if files else {}
        given = Call(None, ("" if secrets else message, by, room), shown)
        return RunInfo(**await self.transact(f"transaction start {name}", start, given))

    async def claim(self, key: str) -> None:
        def take(uow: UnitOfWork) -> dict[str, Any]:
            claim = uow.tx.get(Claim, key)
            if claim and claim.run != self.run.id:
                return {"holder": uow.require(Run, claim.run).requester, "run": claim.run}
            uow.tx.put(Claim(key=key, run=self.run.id))
            return {retrying.CLAIMED: key}

        if not isinstance(key, str) or not 0 < len(key) <= 500:
            raise ValueError("A claim's key is a text of 1 to 500 characters.")
        self.journal.is_claiming = True
        outcome = await self.effect(f"claim {key}", take, kind="claim")
        if retrying.CLAIMED not in outcome:
            raise ClaimHeld(key, outcome["holder"], outcome["run"])

    async def wait_for_signal(self, timeout: float | None) -> Any:
        return await self.wait(
            await self.enter("wait", "signal", call=_ANY),
            topic=runs.signal_topic(self.run.id),
            timeout=timeout,
            begin=lambda uow: runs.hand_out_signals(uow, self.run.id),
        )
