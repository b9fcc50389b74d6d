"""Hands the spans of each commit to the SDK, once that commit is on disk."""

from copy import copy
from dataclasses import replace
from importlib.metadata import version

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk import trace as sdk
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import Decision

from robotlab.questions.kinds import kind_of
from robotlab.questions.model import QuestionState
from robotlab.store import paths
from robotlab.store.changes import Changes
from robotlab.store.database import Database, log
from robotlab.store.records import AuditEvent, JournalEntry
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.tracing import spans
from robotlab.tracing.spans import Span

_VERSION = version("robotlab-chatops")


class Tracer:
    def __init__(self, tracer: sdk.Tracer) -> None:
        self._tracer = tracer

    @classmethod
    def attach(cls, database: Database, provider: trace.TracerProvider | None) -> "Tracer | None":
        """None if the provider, by default the global one, is not the SDK's or is disabled."""
        found = trace.get_tracer("robotlab", _VERSION, provider)
        if not isinstance(found, sdk.Tracer):
            return None
        tracer = cls(found)
        database.before_commit.append(_add_endings)
        database.subscribers.append(tracer.export)
        return tracer

    def context(self, run: str, span: str) -> Context:
        """For what goes below that span."""
        return trace.set_span_in_context(trace.NonRecordingSpan(self._span_context(run, span)))

    def export(self, changes: Changes) -> None:
        for span in changes.written.spans if changes.written else ():
            try:
                self._export(span)
            except Exception:  # from the program's own processor, which must fail no commit
                log.exception("A span of run %s could not be exported", span.run)

    def _export(self, span: Span) -> None:
        # The SDK takes ids only from a generator, and the program's own is not ours to change.
        tracer = copy(self._tracer)
        tracer.id_generator = _GivenIds(span)
        attributes = span.attributes | {"robotlab.run.id": span.run, "error.type": span.error}
        made = tracer.start_span(
            span.name,
            self.context(span.run, span.parent) if span.parent else Context(),
            span.kind,
            {key: value for key, value in attributes.items() if value is not None},
            [trace.Link(self._span_context(**span.link))] if span.link else [],
            start_time=round(span.start * 1e9),
        )
        if span.error:
            made.set_status(trace.StatusCode.ERROR)
        made.end(round(max(span.start, span.end) * 1e9))

    def _span_context(self, run: str, span: str) -> trace.SpanContext:
        """The root comes last, so the sampler is asked now what it will say of that."""
        trace_id = spans.trace_id(run)
        decision = self._tracer.sampler.should_sample(Context(), trace_id, "run").decision
        flags = trace.TraceFlags(decision is Decision.RECORD_AND_SAMPLE)
        return trace.SpanContext(trace_id, int(span, 16), is_remote=False, trace_flags=flags)


class _GivenIds(IdGenerator):
    def __init__(self, span: Span) -> None:
        self._span = span

    def generate_span_id(self) -> int:
        return int(self._span.id, 16)

    def generate_trace_id(self) -> int:
        return spans.trace_id(self._span.run)


def _add_endings(uow: UnitOfWork) -> None:
    """Those of questions and runs, which any commit may end."""
    for question in {one.id: one for one in uow.questions}.values():
        _add_question(uow, question)
    for run in {one.id: one for one in uow.runs}.values():
        if run.finished_at is not None:
            # The command line traces nothing, and answers by itself while no server runs.
            for question in uow.tx.questions_of(run.id):
                _add_question(uow, question)
            _add_steps_cut_off(uow, run.id)
            events = uow.tx.rows_of_run(AuditEvent, run.id)
            uow.spans.append(spans.of_run(run, [e.at for e in events if e.action == "retried"]))


def _add_question(uow: UnitOfWork, question: QuestionState) -> None:
    if question.status in ("open", "provisional") or kind_of(question).is_broadcast:
        return
    if question.run and not question.is_traced:
        question.is_traced = True
        uow.tx.put(question)
        parent = _span_around(uow, question.run, question.path or "")
        uow.spans.append(spans.of_question(question.run, question, parent, uow.now))


def _add_steps_cut_off(uow: UnitOfWork, run: str) -> None:
    unended = [e for e in uow.tx.journal_of(run) if e.span and e.status in ("running", "parked")]
    for entry in unended:
        uow.spans.append(spans.of_step_cut_off(entry, _span_around(uow, run, entry.path), uow.now))
    for entry in unended:  # or a retry would export it again
        uow.tx.put(replace(entry, span=None))


def _span_around(uow: UnitOfWork, run: str, path: str) -> str:
    while path := paths.parent(path):
        if (entry := uow.tx.get(JournalEntry, run, path)) and entry.span:
            return entry.span["id"]
    return spans.span_id(run)
