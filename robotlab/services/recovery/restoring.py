"""A backup does not know what happened after it was made, so its runs wait for the operator."""

from dataclasses import asdict
from datetime import UTC, datetime

from robotlab.errors import Refused
from robotlab.services import question_messages
from robotlab.services.admins import tell_admins
from robotlab.services.recovery import holds
from robotlab.services.recovery.holds import Hold
from robotlab.store.protocol import BACKUP_MARK
from robotlab.store.records import OPEN_RUN_STATUSES, Document, Run
from robotlab.store.transaction import Transaction
from robotlab.store.unit_of_work import UnitOfWork

_RESTORED = (BACKUP_MARK[0], "restored")
_HOLD = Hold(
    "the database has been restored from a backup, and this run may have gone further since that "
    "was made. See what it has done, in its thread",
    needs_release=True,
)


def backup_time(tx: Transaction) -> datetime | None:
    """When it was made, if this is a backup that has not been put to use yet."""
    mark = tx.get(Document, *BACKUP_MARK)
    return datetime.fromtimestamp(mark.value, UTC) if mark else None


def hold_open_runs(uow: UnitOfWork) -> None:
    """Before anything else is changed. Does nothing unless this is a backup."""
    if (made := backup_time(uow.tx)) is None:
        return
    uow.tx.delete(Document, *BACKUP_MARK)
    uow.tx.put(Document(owner=_RESTORED[0], key=_RESTORED[1], value=uow.now))
    uow.audit("restored", f"from a backup of {made:%Y-%m-%d %H:%M} UTC")
    # These may have gone out since, so they are looked for before they are sent.
    for delivery in uow.tx.messages_never_sent():
        delivery.status = "sending"
        uow.tx.put(delivery)
    for run in uow.tx.runs_with_status(OPEN_RUN_STATUSES):
        if not holds.is_awaiting_release(run):  # `release --restored` must not free that one
            run.status, run.hold = "held", asdict(_HOLD)
            uow.save_run(run)
    uow.tx.put(Document(owner=_RESTORED[0], key="unannounced", value=made.timestamp()))


def announce(uow: UnitOfWork) -> int:
    """At a start, when it is known which commands page. Those go on. Returns the number held."""
    hold_open_runs(uow)
    if uow.tx.get(Document, _RESTORED[0], "unannounced") is None:
        return 0
    uow.tx.delete(Document, _RESTORED[0], "unannounced")
    # Their cards may show answers that were given after the backup, and have no buttons.
    for question in uow.tx.all_open_questions():
        for message in question_messages.of(uow, question.id):
            uow.redraw(message)
    held = 0
    for run in restored_runs(uow):
        if _pages(uow, run):
            run.status, run.hold = "running", None
            uow.save_run(run)
        else:
            holds.hold(uow, run, _HOLD, tell_the_admins=False)
            held += 1
    if held:
        tell_admins(uow, summary(held))
    return held


def summary(held: int) -> str:
    return (
        f"The database has been restored from a backup. Open runs that are held: {held:,}. "
        "List them with `robotlab runs --status held`, cancel those that have ended since, and "
        "let the rest go on with `robotlab release --restored`."
    )


def restored_runs(uow: UnitOfWork) -> list[Run]:
    return [run for run in uow.tx.runs_with_status(("held",)) if run.hold == asdict(_HOLD)]


def _may_have_been_seen(uow: UnitOfWork, written_at: float) -> bool:
    """A mailbox is read again from where the backup had got to, with the commands in it."""
    restored = restored_at(uow.tx)
    return restored is not None and written_at < restored


def restored_at(tx: Transaction) -> float | None:
    restored = tx.get(Document, *_RESTORED)
    return restored.value if restored else None


def refuse_if_seen_before(uow: UnitOfWork, written_at: float) -> None:
    """For a command that has no run to hold, such as a broadcast."""
    if _may_have_been_seen(uow, written_at):
        raise Refused(
            "That was written before the database was restored from a backup, so it may have "
            "been carried out already. If it is still needed, send it again."
        )


def hold_if_seen_before(uow: UnitOfWork, written_at: float) -> None:
    """Holds the runs that a message has just started."""
    started = [run for run in uow.runs if run.status == "running" and not run.attempt]
    if started and _may_have_been_seen(uow, written_at):
        for run in started:
            if run.status == "running" and not _pages(uow, run):
                # The admins hear once, however full the mailbox is.
                is_first = not uow.tx.first_run_held_for(_HOLD.reason)
                holds.hold(uow, run, _HOLD, tell_the_admins=is_first)


def _pages(uow: UnitOfWork, run: Run) -> bool:
    workflow = uow.registry.workflows.get(run.command)
    return workflow is not None and workflow.pages
