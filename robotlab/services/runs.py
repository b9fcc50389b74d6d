"""A run's life in the store: it begins, may be signalled or cancelled, ends, and may be retried."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from robotlab import limits
from robotlab.errors import Refused
from robotlab.files import File
from robotlab.ids import new_id
from robotlab.scope import SECRETS, read_file
from robotlab.secrets import SHORTEST, scrub
from robotlab.services import files, messages, provisional, questions
from robotlab.store.records import (
    CLEAN_UP_TOPIC,
    OPEN_RUN_STATUSES,
    Claim,
    Delivery,
    JournalEntry,
    Run,
)
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import decode, encode

_MOST_SIGNALS_KEPT = 1_000


def begin(uow: UnitOfWork, run: Run) -> None:
    uow.save_run(run)
    uow.audit("started", run.title, by=run.requester, run=run.id)
    if run.key:
        uow.tx.put(Claim(key=run.key, run=run.id))


def _begin_successor(
    uow: UnitOfWork, like: Run, data: dict[str, Any], later: Sequence[Any] = ()
) -> None:
    """Start a run whose parameters are `data`, with another's command, key and threads."""
    given = _files_in(data)
    run = Run(
        id=new_id("r"),
        command=like.command,
        title=like.title,
        message=str(data.get("text", "")),
        params={key: value for key, value in data.items() if key != "files" or not given},
        requester=None,
        room=like.room,
        origin=like.origin,
        key=like.key,
        urgency=like.urgency,
        signals=list(later),
        created_at=uow.now,
    )
    run.files = files.keep(uow, run.id, given)
    for unread in later:
        files.keep(uow, run.id, _files_in(unread["data"]))
    begin(uow, run)


def _files_in(data: Any) -> list[File]:
    """Those of a signal that stands for a message."""
    found = decode(data.get("files")) if isinstance(data, dict) else None
    return [one for one in found if isinstance(one, File)] if isinstance(found, list) else []


def report_bounce(uow: UnitOfWork, delivery: Delivery) -> None:
    """A reply that never reached an external sender is news for the bot too."""
    run = uow.tx.get(Run, delivery.run) if delivery.run else None
    if not run or not run.key or delivery.thread != run.origin or run.origin == run.room:
        return
    if run.params.get("bounce"):  # or a bot that answers every bounce would never stop
        uow.say(run, f"That reply did not arrive either: {delivery.error}")
        return
    news = run.params | {"text": delivery.text, "bounce": delivery.error}
    if attached := [File.stored(one, read_file) for one in delivery.files]:
        news["files"] = encode(attached)
    if holder := signal(uow, run.key, news, cancel_question=False):
        files.keep(uow, holder, attached)
    else:
        _begin_successor(uow, run, news)


def end(
    uow: UnitOfWork,
    run: Run,
    status: Literal["done", "failed", "cancelled"],
    reason: str = "",
    result: Any = None,
    *,
    journal_is_tidy: bool = False,
) -> None:
    """A journal that is known to be tidy has no wait, claim or secret to be searched for."""
    for entry in [] if journal_is_tidy else uow.tx.journal_of(run.id, "waiting"):
        withdraw_wait(uow, run.id, entry.path, "the run has ended")
    for claim in [] if journal_is_tidy and not run.key else uow.tx.claims_of(run.id):
        uow.tx.delete(Claim, claim.key)
    for question in uow.tx.questions_of(run.id, "provisional"):
        unused = f"The run ended before it could use the answer from {question.voters[-1]}."
        provisional.confirm(uow, question.id, "" if status == "done" else unused)
    run.status, run.reason, run.result, run.finished_at = status, reason, result, uow.now
    topic = secrets_topic(run.id)
    holding = [] if journal_is_tidy else uow.tx.results_under(topic)
    for entry in holding:
        uow.tx.put(replace(entry, value=entry.value | {SECRETS: {}}, topic=None))
    uow.erased_a_secret |= bool(holding or run.secrets)
    if run.secrets:
        _erase_secrets(uow, run)
    run.hold, run.crashes, run.isolated = None, 0, False
    uow.save_run(run)
    uow.audit(status, reason, run=run.id)
    messages.send_edits_now(uow, run)
    if run.signals:
        _pass_on_signals(uow, run)


def _pass_on_signals(uow: UnitOfWork, run: Run) -> None:
    """Only a dict can be a successor's parameters. The others wait for it to read them."""
    first = next((one for one in run.signals if isinstance(one["data"], dict)), None)
    if run.key and first:
        # One without data only woke the run that has ended, or cancelled its question.
        later = [one for one in run.signals if one is not first and _has_data(one)]
        run.signals = []
        uow.tx.put(run)
        _begin_successor(uow, run, first["data"], later)
    elif count := sum(map(_has_data, run.signals)):
        notice = f"Run {run.id} ended without reading {count} signal{'s' * (count > 1)}."
        uow.audit("signals unread", notice, run=run.id)
        uow.say(run, f"{notice} Nothing was done about {'them' if count > 1 else 'it'}.")


def _has_data(unread: dict[str, Any]) -> bool:
    return unread["data"] is not None and unread["data"] is not True


def _erase_secrets(uow: UnitOfWork, run: Run) -> None:
    """Arguments go whole, since one may have been made from a secret. Nothing replays them now."""
    secrets = [str(one) for one in run.secrets.values() if len(str(one or "")) >= SHORTEST]
    for entry in uow.tx.journal_of(run.id):
        uow.tx.put(replace(entry, value=scrub(entry.value, secrets), arguments=None))
    run.result, run.secrets = scrub(run.result, secrets), dict.fromkeys(run.secrets)


def cancel(uow: UnitOfWork, run: Run, by: str | None) -> None:
    """Close its questions now. The run then gets one more attempt, to clean up."""
    if run.status not in OPEN_RUN_STATUSES:
        raise Refused(f"Run {run.id} has already ended: it is {run.status}.")
    is_first, run.cancel_requested, run.status = not run.cancel_requested, True, "running"
    run.reason = f"cancelled by {by}" if by else "cancelled"
    uow.save_run(run)
    uow.audit("cancel requested", by=by, run=run.id)
    for entry in uow.tx.journal_of(run.id, "waiting"):
        if is_first and entry.topic == CLEAN_UP_TOPIC:
            uow.say(run, "Its clean-up is still being tried. To give that up, cancel it again.")
        else:
            withdraw_wait(uow, run.id, entry.path, f"the run was {run.reason}")


def withdraw_wait(
    uow: UnitOfWork, run_id: str, path: str, reason: str = "it is no longer needed"
) -> None:
    uow.end_wait(run_id, path, None, "cancelled")
    for question in uow.tx.questions_at(run_id, path):
        questions.cancel(uow, question, reason)


def void_question(uow: UnitOfWork, run_id: str, path: str) -> None:
    for question in uow.tx.questions_at(run_id, path)[-1:]:
        question.path = None
        uow.tx.put(question)
        if question.status == "open":
            questions.cancel(uow, question, "the question has changed")
            continue
        provisional.confirm(uow, question.id)
        what = "approval" if question.status == "approved" else "answer"
        notice = f"The {what} to [{question.label}] is void: the question has changed since."
        uow.audit("void", notice, run=run_id, question=question.id)
        uow.say(uow.require(Run, run_id), notice)
    uow.tx.delete(JournalEntry, run_id, path)


def signal(uow: UnitOfWork, key: str, data: Any, cancel_question: bool | str) -> str | None:
    """Returns the id of the run that holds the key, or None if none does."""
    if (claim := uow.tx.get(Claim, key)) is None:
        return None
    run = uow.require(Run, claim.run)
    if len(run.signals) >= _MOST_SIGNALS_KEPT:
        raise Refused(f"Run {run.id} has {len(run.signals):,} unread signals. Let it catch up.")
    reason = cancel_question if isinstance(cancel_question, str) else "it is out of date"
    asked = uow.tx.questions_of(run.id, "open") if cancel_question else []
    asked = [question for question in asked if question.path]
    # With no question open, the next one is stale, unless the run reads this signal first.
    pending = reason if cancel_question and not asked else None
    run.signals = [*run.signals, {"data": data, "cancels": pending}]
    uow.tx.put(run)
    uow.audit("signalled", key, run=run.id)
    hand_out_signals(uow, run.id)
    for question in asked:
        questions.cancel(uow, question, reason)
    return run.id


def take_pending_cancellation(uow: UnitOfWork, run_id: str) -> str | None:
    run = uow.require(Run, run_id)
    reason: str | None = next((s["cancels"] for s in run.signals if s["cancels"]), None)
    if reason:
        run.signals = [unread | {"cancels": None} for unread in run.signals]
        uow.tx.put(run)
    return reason


def hand_out_signals(uow: UnitOfWork, run_id: str) -> None:
    run = uow.require(Run, run_id)
    waits = uow.tx.waits_on(signal_topic(run_id))
    for wait, unread in zip(waits, run.signals, strict=False):
        run.signals = run.signals[1:]
        uow.tx.put(run)
        uow.end_wait(run_id, wait.path, unread["data"])


def secrets_topic(run_id: str) -> str:
    return f"secrets {run_id}"


def signal_topic(run_id: str) -> str:
    return f"signal {run_id}"


def fit(text: str, why: str = "the rest is stored with the run") -> str:
    """For text that must get through even if it is too long."""
    note = f"\n[Cut short here: {why}.]"
    return (
        text if len(text) <= limits.TEXT_LENGTH else text[: limits.TEXT_LENGTH - len(note)] + note
    )
