"""Trying a failed task again: its failures are forgotten, and what it finished stays finished."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from robotlab.errors import BadResult, Refused
from robotlab.store import paths
from robotlab.store.exceptions import stored_name
from robotlab.store.records import LEFT_IN_TIME, Claim, JournalEntry, Run
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import decode
from robotlab.text import clip

CLAIMED = "claimed"
#: In the audit trail, which keeps the errors that the journal forgets.
ATTEMPT_FAILED = "attempt failed"


def tasks_to_retry(run: Run) -> list[str]:
    """Raises `Refused` if there is none."""
    if run.status == "held":
        raise Refused(f"Run {run.id} has not failed, but is held. See: robotlab release {run.id}")
    statuses = decode(run.result).statuses if run.result else {}
    broken = [task for task, status in statuses.items() if status in ("failed", "interrupted")]
    if run.status != "failed" or (statuses and not broken):
        raise Refused(
            f"Run {run.id} has no failed or interrupted task, so there is nothing to retry."
        )
    if run.secrets:
        raise Refused(f"Run {run.id} was given a secret, which is not kept. Start it again.")
    return broken


def note_failure(uow: UnitOfWork, task: JournalEntry) -> None:
    if task.status == "failed":
        error = clip(task.value["summary"], 2000)
        uow.audit(ATTEMPT_FAILED, f"{paths.readable(task.path)}: {error}", run=task.run)


def retry(uow: UnitOfWork, run: Run, by: str | None) -> None:
    broken, entries = tasks_to_retry(run), uow.tx.journal_of(run.id)
    _claim_again(uow, run, entries)
    children: dict[str, list[JournalEntry]] = defaultdict(list)
    for entry in entries:
        children[paths.parent(entry.path)].append(entry)
    tasks = {f"/{paths.segment(task)}" for task in broken}
    for task in (entry for entry in entries if entry.path in tasks):
        note_failure(uow, task)
        under = children.__getitem__
        for path in to_forget(task, under, run.cancel_requested, by_operator=True):
            uow.tx.delete(JournalEntry, run.id, path)
        # Kept, since a task that has begun is replayed even in a cancelled run.
        uow.tx.put(
            JournalEntry(
                run=run.id, path=task.path, kind="task", status="parked", value=[], at=uow.now
            )
        )
    run.status, run.result, run.finished_at = "running", None, None
    # A run whose clean-up failed stays cancelled: only the clean-up is tried again.
    run.reason = "cancelled" if run.cancel_requested else ""
    uow.save_run(run)
    uow.audit("retried", by=by, run=run.id)
    uow.say(run, f"Trying again{f', at the request of {by}' if by else ''}.")


def to_forget(
    step: JournalEntry,
    under: Callable[[str], Iterable[JournalEntry]],
    cancelled: bool,
    by_operator: bool = False,
) -> list[str]:
    """The paths of whatever, within a step, made it fail or never ended."""
    inside = list(under(step.path))
    failure = step.value if step.status == "failed" else {}
    # A failure that the code caught and went on from is not what made it fail.
    causes = failure.get("causes", ())
    is_network = any(entry.kind == "graph" for entry in inside)
    forgotten = []
    if failure and not causes:
        # Its own code raised, perhaps at what it had just read or what the model had just said.
        while inside and inside[-1].status == "done" and inside[-1].kind in ("read", "model"):
            forgotten.append(inside.pop().path)
    # A time limit begins anew, unless it ran out and the code went on from that.
    endings = {one.path: one.value for one in inside if failure.get("class") != "TimeoutError"}
    for entry in inside:
        if entry.kind in ("time limit", "time limit end"):
            end = paths.end_of(entry.path) if entry.kind == "time limit" else entry.path
            forget = endings.get(end, LEFT_IN_TIME) == LEFT_IN_TIME
        elif entry.status == "failed":
            forget = is_network or entry.path in causes
            forget = forget and (by_operator or not _did_its_work(entry))
        elif entry.status == "abandoned":
            # A step that the code cut off and then did without must not run after all.
            cut_by_the_failure = failure.get("class") in ("TimeoutError", "ExceptionGroup")
            forget = entry.value != "running" or step.status == "abandoned" or cut_by_the_failure
        elif entry.status == "done":
            forget = failure.get("class") == "ClaimHeld" and _claim_of(entry) is None
            forget = forget and entry.kind == "claim"
        else:
            forget = entry.status != "cancelled" or not cancelled
        if forget:
            forgotten += [entry.path, *to_forget(entry, under, cancelled, by_operator)]
    return forgotten


def _did_its_work(failed: JournalEntry) -> bool:
    return stored_name(BadResult) in failed.value.get("bases", ())


def _claim_again(uow: UnitOfWork, run: Run, entries: list[JournalEntry]) -> None:
    keys = [key for key in (run.key, *map(_claim_of, entries)) if key]
    for key in keys:
        if claim := uow.tx.get(Claim, key):
            raise Refused(f"Run {claim.run} now holds {key}. Retry when that run has ended.")
    for key in keys:
        uow.tx.put(Claim(key=key, run=run.id))


def _claim_of(entry: JournalEntry) -> str | None:
    is_claim = entry.kind == "claim"
    return entry.value.get(CLAIMED) if is_claim and isinstance(entry.value, dict) else None
