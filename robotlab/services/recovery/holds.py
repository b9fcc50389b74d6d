"""A run that cannot go on without a guess is held, until the code is mended or it is released."""

from dataclasses import asdict, dataclass, replace

from robotlab.errors import Refused, UsageError
from robotlab.questions.provisional import confirm_while_held
from robotlab.services import questions, runs
from robotlab.services.admins import tell_admins
from robotlab.services.recovery import clean_up
from robotlab.store.records import JournalEntry, Run
from robotlab.store.unit_of_work import UnitOfWork


@dataclass(frozen=True)
class Hold:
    reason: str
    #: Otherwise it is tried again at each start, in case the code has been mended.
    needs_release: bool = False
    #: The record that is in the way, and the digest of the call that found it.
    record: str | None = None
    digest: str | None = None
    #: What the operator may say about that record, and what each choice would do.
    choices: dict[str, str] | None = None

    def advice(self, run_id: str) -> str:
        lines = [] if self.needs_release else ["It is looked at again each time the server starts."]
        if self.needs_release:
            lines.append(f"To let it go on: robotlab release {run_id}")
        for choice, effect in (self.choices or {}).items():
            lines.append(f"To {effect}: robotlab release {run_id} --{choice}")
        return "\n".join([*lines, f"To give it up: robotlab cancel {run_id}"])


def hold(uow: UnitOfWork, run: Run, why: Hold, *, tell_the_admins: bool = True) -> None:
    """People are told once, and not at each start."""
    if run.cancel_requested and not (why.choices or why.needs_release):
        give_up(uow, run, why.reason)
        return
    # Arguments that differ in every replay would give a new reason each time.
    was = _announced(run)
    if not (was and (was.reason == why.reason or (why.record and was.record == why.record))):
        uow.audit("held", why.reason, run=run.id)
        notice = f"on hold: {why.reason}.\n{why.advice(run.id)}"
        uow.say(run, runs.fit(f"This run is {notice}"))
        if tell_the_admins:
            tell_admins(uow, f"{name_of(run)} is {notice}")
    run.status, run.reason, run.hold = "held", why.reason, asdict(why)
    uow.save_run(run)
    for question in uow.tx.questions_of(run.id, "provisional"):
        if question.priority == "page":
            questions.save(uow, question, confirm_while_held(question))


def is_awaiting_release(run: Run) -> bool:
    return run.status == "held" and of(run).needs_release


def release(uow: UnitOfWork, run: Run, by: str | None, choice: str | None = None) -> None:
    if run.status != "held":
        raise Refused(f"Run {run.id} is not held: it is {run.status}.")
    why = of(run)
    choices = why.choices or {}
    if choice not in choices and (choice or (choices and not why.needs_release)):
        raise UsageError(f"Run {run.id} is held because {why.reason}.\n{why.advice(run.id)}")
    if choice and why.record:
        entry = uow.require(JournalEntry, run.id, why.record)
        released = {"for": why.digest, "reuse": choice == "reuse"}
        uow.tx.put(replace(entry, arguments={**(entry.arguments or {}), "released": released}))
    run.status, run.hold, run.crashes, run.isolated = "running", None, 0, False
    run.reason = "cancelled" if run.cancel_requested else ""
    uow.save_run(run)
    what = f" to {choices[choice]}" if choice else ""
    uow.audit("released", what.strip(), by=by, run=run.id)
    uow.say(run, f"Released{f' by {by}' if by else ''}{what}.")


def cancel(uow: UnitOfWork, run: Run, by: str | None) -> str:
    """Returns what to tell whoever asked. A held run's code cannot be trusted to clean up."""
    if run.status != "held" or not (_announced(run) or is_awaiting_release(run)):
        is_busy = run.status == "running"
        runs.cancel(uow, run, by)
        late = " Code that is running stops only at its next wait, so it may still finish."
        return f"Cancelling run {run.id}.{late if is_busy else ''}"
    why = of(run).reason
    runs.cancel(uow, run, by)
    return f"Cancelled run {run.id}. {give_up(uow, run, why)}"


def give_up(uow: UnitOfWork, run: Run, why: str) -> str:
    """Returns what it says about the clean-up."""
    pending = clean_up.pending_in(uow.tx.journal_of(run.id))
    runs.end(uow, run, "cancelled", run.reason)
    notice = f"No clean-up was run, because {why}."
    if pending:
        notice += (
            f"\nThis will not happen, nor what follows it, so see to it: {', '.join(pending)}."
        )
        tell_admins(uow, f"{name_of(run)} was cancelled. {notice}")
    uow.say(run, runs.fit(f"Cancelled. {notice}"))
    return notice


def of(run: Run) -> Hold:
    return Hold(**run.hold) if run.hold else Hold(run.reason)


def _announced(run: Run) -> Hold | None:
    """A hold can be stored before anyone is told of it. Its reason is shown once they are."""
    return of(run) if run.hold and run.hold["reason"] == run.reason else None


def no_command(run: Run) -> str:
    return f"no loaded bot has the command {run.command!r}"


def name_of(run: Run) -> str:
    return f"Run {run.id} ({run.title[:200]})"
