"""The queries behind what people look at."""

from sqlalchemy import Table, exists, func, or_, select, tuple_, union, union_all

from robotlab.questions.model import ANYONE
from robotlab_sql.queries.define import Arg, Rows, many, newest_first, oldest_first, one
from robotlab_sql.tables import (
    TABLES,
    audit,
    broadcasts,
    model_usage,
    outbox,
    questions,
    recipients,
    runs,
    timers,
)


@many
def list_runs(
    person: Arg,
    not_forms: Arg,
    statuses: Arg,
    after: Arg = None,
    limit: Arg = None,
    command: Arg = None,
    not_commands: Arg = (),
    requester: Arg = None,
    patterns: Arg = (),
) -> Rows:
    found = _newest_after(runs, after).limit(limit)
    if command is not None:
        found = found.where(runs.c.command == command)
    if not_commands:
        found = found.where(runs.c.command.not_in(not_commands))
    if requester is not None:
        found = found.where(runs.c.requester == requester)
    text = func.lower(runs.c.id + " " + runs.c.title + " " + runs.c.reason)
    for spellings in patterns:
        found = found.where(or_(*(text.like(one, escape="/") for one in spellings)))
    if statuses is not None:
        found = found.where(runs.c.status.in_(statuses))
    if person is not None:
        found = found.where(runs.c.seq.in_(union(*_runs_of(person, not_forms, "seq"))))
    return found


@many
def list_runs_started_by(person: Arg, statuses: Arg, limit: Arg) -> Rows:
    return newest_first(runs, runs.c.requester == person, runs.c.status.in_(statuses)).limit(limit)


@many
def list_runs_in_thread(thread: Arg) -> Rows:
    return oldest_first(runs, runs.c.id.in_(select(outbox.c.run).where(outbox.c.thread == thread)))


@many
def list_open_questions(after: Arg = None, limit: Arg = None) -> Rows:
    found = oldest_first(questions, questions.c.status == "open").limit(limit)
    return found if after is None else found.where(questions.c.seq > _position(questions, after))


@many
def list_questions_put_to(person: Arg, after: Arg = None, limit: Arg = None) -> Rows:
    r, other = recipients.c, recipients.alias().c
    still_open = select(r.seq, r.question).where(r.open).order_by(r.seq).limit(limit)
    if after is not None:
        last = select(other.seq).where(other.question == after, other.person.in_((person, ANYONE)))
        last = last.order_by(other.person == ANYONE).limit(1)
        still_open = still_open.where(r.seq > last.scalar_subquery())
    by_name = exists().where(other.question == r.question, other.person == person)
    # Each half is read in its index's order, and only as far as the limit.
    halves = (still_open.where(r.person == person), still_open.where(r.person == ANYONE, ~by_name))
    both = union_all(*(select(half.subquery()) for half in halves)).subquery()
    found = select(questions).join(both, both.c.question == questions.c.id)
    return found.order_by(both.c.seq).limit(limit)


@many
def list_urgent_put_to(person: Arg, limit: Arg) -> Rows:
    r = recipients.c
    found = select(questions).join(recipients, r.question == questions.c.id)
    found = found.where(r.open, r.person == person, questions.c.priority != "routine")
    return found.order_by(questions.c.priority, r.seq).limit(limit)


@many
def list_broadcasts(person: Arg, not_forms: Arg, after: Arg = None, limit: Arg = None) -> Rows:
    b, q = broadcasts.c, questions.alias().c
    found = select(questions).join(broadcasts, b.question == questions.c.id)
    found = found.order_by(b.seq.desc()).limit(limit)
    if after is not None:
        found = found.where(b.seq < _position(broadcasts, after))
    if person is not None:
        sent = broadcasts.alias().c
        theirs = union(
            select(sent.question).where(sent.by == person),
            select(recipients.c.question).where(recipients.c.person == person),
            select(q.id).where(q.run.in_(union(*_runs_of(person, not_forms, "id")))),
        )
        found = found.where(b.id.in_(theirs))
    return found


@many
def list_latest(kind: Arg, status: Arg, limit: Arg) -> Rows:
    return newest_first(TABLES[kind], TABLES[kind].c.status == status).limit(limit)


@many
def list_audit(at: Arg, order: Arg, limit: Arg) -> Rows:
    key = (audit.c.at, audit.c.order)
    return select(audit).where(tuple_(*key) > tuple_(at, order)).order_by(*key).limit(limit)


@many
def sum_usage(first_day: Arg) -> Rows:
    u = model_usage.c
    sums = map(func.sum, (u.calls, u.unpriced_calls, u.input_tokens, u.output_tokens, u.dollars))
    return select(u.command, u.model, *sums).where(u.day >= first_day).group_by(u.command, u.model)


@one
def count_with_status(kind: Arg, status: Arg) -> Rows:
    return select(func.count()).where(TABLES[kind].c.status == status)


@one
def count_messages(connector: Arg, statuses: Arg) -> Rows:
    return select(func.count()).where(
        outbox.c.status.in_(statuses), outbox.c.connector == connector
    )


@one
def oldest_new_message_at(connector: Arg, statuses: Arg) -> Rows:
    o = outbox.c
    waiting = (o.status.in_(statuses), o.connector == connector, o.ref.is_(None))
    return select(o.created_at).where(*waiting).order_by(o.seq).limit(1)


@one
def earliest_timer_at() -> Rows:
    # A bot's timer stays due while its function runs, and while no process runs that bot.
    return select(func.min(timers.c.due)).where(timers.c.kind != "bot")


def _runs_of(person: Arg, not_forms: Arg, column: str) -> tuple[Rows, Rows]:
    """A column of the runs that someone started, and of those that put a question to them."""
    run, question, recipient = runs.alias().c, questions.alias().c, recipients.alias().c
    return (
        select(run[column]).where(run.requester == person),
        select(run[column]).where(
            recipient.person == person,
            question.id == recipient.question,
            question.form.not_in(not_forms),
            run.id == question.run,
        ),
    )


def _newest_after(table: Table, after: Arg) -> Rows:
    older = [] if after is None else [table.c.seq < _position(table, after)]
    return newest_first(table, *older)


def _position(table: Table, row_id: Arg) -> Arg:
    row = table.alias().c
    return select(row.seq).where(row.id == row_id).scalar_subquery()
