"""What the spans say. None has a prompt, an answer, an argument or an error's message."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.trace import SpanKind

from robotlab.questions.model import QuestionState
from robotlab.services.views.tasks import status_of
from robotlab.store.records import JournalEntry, Run, SpanLink

#: litellm's names for providers, where the GenAI conventions have another.
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "ollama_chat": "ollama",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}


@dataclass(kw_only=True)
class Span:
    run: str
    #: Ids are 16 hexadecimal digits.
    id: str
    parent: str | None
    name: str
    start: float
    end: float
    kind: SpanKind = SpanKind.INTERNAL
    #: Those that are None are left out.
    attributes: dict[str, Any] = field(default_factory=dict)
    #: The type of its error, if it failed.
    error: str | None = None
    link: SpanLink | None = None


def trace_id(run: str) -> int:
    """Every process works it out from the run's id."""
    return int(hashlib.sha256(run.encode()).hexdigest()[:32], 16)


def span_id(key: str) -> str:
    """That of a run or a question, from its own id."""
    return hashlib.sha256(key.encode()).hexdigest()[32:48]


def of_run(run: Run, retries: list[float]) -> Span:
    """A run that is retried has had its root span, so each retry has one of its own below that."""
    return Span(
        run=run.id,
        id=span_id(f"{run.id} {len(retries)}" if retries else run.id),
        parent=span_id(run.id) if retries else None,
        name=f"{'retry' if retries else 'run'} {run.command}",
        start=retries[-1] if retries else run.created_at,
        end=run.finished_at or run.created_at,
        attributes={
            "robotlab.command": run.command,
            "robotlab.status": run.status,
            "user.name": run.requester,
        },
        error="failed" if run.status == "failed" else None,
        link=run.link,
    )


def of_question(run: str, question: QuestionState, parent: str, now: float) -> Span:
    return Span(
        run=run,
        id=span_id(question.id),
        parent=parent,
        name="page" if question.priority == "page" else f"ask {question.form}",
        start=question.created_at,
        end=question.closed_at or now,
        attributes={
            "robotlab.status": question.status,
            "robotlab.question.id": question.id,
            "robotlab.question.quorum": question.quorum,
            "robotlab.question.asked": list(question.people)[:50],
            "robotlab.question.answered_by": question.voters[:50],
        },
        error="undeliverable" if question.status == "undeliverable" else None,
    )


def of_step_cut_off(entry: JournalEntry, parent: str, now: float) -> Span:
    """One that outlasted its run, as after a crash, or when a held run is cancelled."""
    span, was_running = of_step(entry, parent), entry.status == "running"
    span.end, span.error = now, "Interrupted" if was_running else None
    span.attributes["robotlab.status"] = "interrupted" if was_running else "cancelled"
    return span


def of_step(entry: JournalEntry, parent: str) -> Span:
    assert entry.span
    subject = entry.span["subject"]
    verb, kind, status = str(entry.kind), SpanKind.INTERNAL, status_of(entry)
    error = entry.value["class"] if status in ("failed", "interrupted") else None
    result = entry.value if entry.status == "done" else None
    attributes: dict[str, Any] = {}
    if entry.kind == "robot":
        verb, attributes = "invoke_agent", {"gen_ai.agent.name": subject or None}
    elif entry.kind == "model":
        verb, kind = "chat", SpanKind.CLIENT
        provider, _, subject = subject.partition("/") if "/" in subject else ("", "", subject)
        attributes = _of_model(provider, subject, result["turn"] if result else {})
    elif entry.kind == "tool":
        verb, attributes = "execute_tool", {"gen_ai.tool.name": subject or None}
        status = result["status"] if result else status
        error = error or ("ToolError" if status == "failed" else None)
    if attributes:
        attributes["gen_ai.operation.name"] = verb
    return Span(
        run=entry.run,
        id=entry.span["id"],
        parent=parent,
        name=f"{verb} {subject}".strip(),
        start=entry.span["start"],
        end=entry.at,
        kind=kind,
        attributes=attributes | {"robotlab.status": status},
        error=error,
    )


def _of_model(provider: str, model: str, turn: dict[str, Any]) -> dict[str, Any]:
    reason = turn.get("stop_reason")
    return {
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider) or None,
        "gen_ai.request.model": model or None,
        "gen_ai.response.finish_reasons": [reason] if reason else None,
        "gen_ai.usage.input_tokens": turn.get("input_tokens"),
        "gen_ai.usage.output_tokens": turn.get("output_tokens"),
        "robotlab.cost": turn.get("cost"),
    }
