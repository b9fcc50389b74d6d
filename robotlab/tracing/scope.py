"""A run's scope that also gives its steps spans."""

import os
from collections.abc import Awaitable, Callable
from typing import Any, Self

from opentelemetry import context

from robotlab.replay.journal import Change
from robotlab.replay.run_scope import ActiveRun, RunScope
from robotlab.scope import Call, Kind
from robotlab.store.records import SpanLink, StepSpan
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.tracing import spans
from robotlab.tracing.tracer import Tracer

_TRACED = ("task", "once", "robot", "model", "tool")


class TracedScope(RunScope):
    def __init__(
        self, tracer: Tracer, active: ActiveRun, path: str = "", outer: Self | None = None
    ) -> None:
        super().__init__(active, path)
        self._tracer = tracer
        #: By path, what the spans of the steps within this one are named after.
        self._subjects: dict[str, str] = {}
        own = self.journal.spans.get(path)
        self._span: str = own["id"] if own else outer._span if outer else self._root

    @property
    def _root(self) -> str:
        return spans.span_id(self.run.id)

    def nested(self, path: str) -> Self:
        return type(self)(self._tracer, self._active, path, self)

    def name_step(self, subject: str) -> None:
        if own := self.journal.spans.get(self.path):
            self.journal.spans[self.path] = own | {"subject": subject}

    async def enter(
        self, kind: Kind, name: str, terms: Any = None, call: Call | None = None
    ) -> str:
        path = await super().enter(kind, name, terms, call)
        if kind == "task":
            self._subjects[path] = name
        elif kind == "once" and call:  # whose own name is often made of its arguments
            self._subjects[path] = getattr(call.function, "__name__", "")
        elif kind == "once":  # one try under `ctx.retrying`
            self._subjects[path] = self.journal.spans[self.path]["subject"]
        return path

    async def run_pass(self, work: Callable[[], Awaitable[Any]]) -> Any:
        """Spans that the code makes, such as an HTTP client's, go below its step's."""
        token = context.attach(self._tracer.context(self.run.id, self._span))
        try:
            return await super().run_pass(work)
        finally:
            context.detach(token)

    async def transact(self, name: str, change: Change, call: Call) -> Any:
        def linking(uow: UnitOfWork) -> Any:
            result = change(uow)
            for run in uow.runs:
                is_new = run.attempt == 0 and run.created_at == uow.now
                if is_new and run.id != self.run.id and run.link is None:
                    run.link = SpanLink(run=self.run.id, span=self._span)
                    uow.tx.put(run)
            return result

        return await super().transact(name, linking, call)

    def step_starts(self, path: str) -> None:
        subject = self._subjects.pop(path, "")
        if self.journal.kinds[path] in _TRACED and path not in self.journal.spans:
            id = os.urandom(8).hex()
            self.journal.spans[path] = StepSpan(id=id, start=self.clock.now(), subject=subject)

    def step_ended(self, path: str) -> None:
        if self.journal.spans.pop(path, None):  # A further try gets a span of its own.
            span = spans.of_step(self.journal.entries[path], self._span)
            self.journal.add(lambda uow: uow.spans.append(span))
