"""The queries that runs, questions and messages are driven by."""

from typing import Any

from sqlalchemy import Column, ColumnElement, func, or_, select, true, tuple_

from robotlab.store.records import OPEN_RUN_STATUSES, QUEUED, UNSENT
from robotlab_sql.queries.define import Arg, Rows, many, newest_first, oldest_first, one
from robotlab_sql.tables import (
    TABLES,
    audit,
    broadcasts,
    claims,
    climbs,
    documents,
    inbox,
    journal,
    outbox,
    questions,
    recipients,
    rings,
    runs,
    threads,
    timers,
    tokens,
)

# Runs and their journals


@many
def runs_of_worker(worker: Arg) -> Rows:
    return oldest_first(runs, runs.c.status == "running", runs.c.worker == worker)


@many
def free_runs(urgency: Arg, since: Arg, limit: Arg) -> Rows:
    is_free = or_(runs.c.worker.is_(None), runs.c.worker == QUEUED)
    ready = select(runs).where(runs.c.status.in_(("running", "held")), is_free)
    return _backlog(ready, runs.c.created_at, urgency, since).limit(limit)


@many
def open_runs(commands: Arg, after: Arg, limit: Arg) -> Rows:
    found = select(runs).where(runs.c.status.in_(OPEN_RUN_STATUSES), runs.c.id > after)
    if commands is not None:
        found = found.where(runs.c.command.in_(commands))
    return found.order_by(runs.c.id).limit(limit)


@one
def latest_run_with_key(key: Arg) -> Rows:
    return newest_first(runs, runs.c.key == key).limit(1)


@one
def first_run_held_for(reason: Arg) -> Rows:
    return oldest_first(runs, runs.c.status == "held", runs.c.reason == reason).limit(1)


@many
def with_id_prefix(kind: Arg, prefix: Arg, limit: Arg) -> Rows:
    table = TABLES[kind]
    return oldest_first(table, _starts_with(table.c.id, prefix)).limit(limit)


@many
def claims_of(run: Arg) -> Rows:
    return oldest_first(claims, claims.c.run == run)


@many
def waits_on_any(prefix: Arg) -> Rows:
    return oldest_first(
        journal, _starts_with(journal.c.topic, prefix), journal.c.status == "waiting"
    )


@many
def results_under(topic: Arg) -> Rows:
    return oldest_first(journal, journal.c.topic == topic, journal.c.status == "done")


@many
def runs_with_status(statuses: Arg) -> Rows:
    return oldest_first(runs, runs.c.status.in_(statuses))


@many
def journal_of(run: Arg, status: Arg = None) -> Rows:
    entries = oldest_first(journal, journal.c.run == run)
    return entries if status is None else entries.where(journal.c.status == status)


@many
def waits_on(topic: Arg) -> Rows:
    return oldest_first(journal, journal.c.topic == topic, journal.c.status == "waiting")


# Questions


@many
def questions_of(run: Arg, status: Arg = None) -> Rows:
    asked = oldest_first(questions, questions.c.run == run)
    return asked if status is None else asked.where(questions.c.status == status)


@many
def questions_at(run: Arg, path: Arg) -> Rows:
    return oldest_first(questions, questions.c.run == run, questions.c.path == path)


@many
def open_questions_by_deadline(after: Arg, limit: Arg) -> Rows:
    order = (questions.c.deadline, questions.c.id)
    later = select(questions).where(questions.c.status == "open", tuple_(*order) > tuple_(*after))
    return later.order_by(*order).limit(limit)


@many
def open_questions_without_deadline(after: Arg, limit: Arg) -> Rows:
    q = questions.c
    later = select(questions).where(q.status == "open", q.deadline.is_(None), q.id > after)
    return later.order_by(q.id).limit(limit)


@many
def all_open_questions() -> Rows:
    return oldest_first(questions, questions.c.status == "open")


@many
def questions_awaiting_backfill() -> Rows:
    until = questions.c.unread_until
    return select(questions).where(until.is_not(None)).order_by(until, questions.c.seq)


@many
def recipients_of(question: Arg) -> Rows:
    return oldest_first(recipients, recipients.c.question == question)


@many
def open_questions_for(person: Arg) -> Rows:
    r = recipients.c
    asked = select(questions).join(recipients, r.question == questions.c.id)
    return asked.where(r.person == person, r.open == true()).order_by(r.seq)


@many
def latest_asked_of(person: Arg, is_open: Arg, limit: Arg = None) -> Rows:
    r = recipients.c
    asked = select(r.question).where(r.person == person, r.open == is_open)
    return asked.order_by(r.seq.desc()).limit(limit)


@one
def last_refusal(question: Arg, by: Arg) -> Rows:
    a = audit.c
    refusals = select(a.detail).where(a.question == question, a.by == by, a.action == "refused")
    return refusals.order_by(a.seq.desc()).limit(1)


@many
def questions_closed_unread(since: Arg) -> Rows:
    q = questions.c
    gave_up = q.unreadable_at.is_not(None)
    return select(questions).where(gave_up, q.closed_at >= since).order_by(q.unreadable_at)


# Threads and the outbox


@many
def messages_about(question: Arg) -> Rows:
    return oldest_first(outbox, outbox.c.question == question)


@many
def messages_about_questions_in(thread: Arg) -> Rows:
    return oldest_first(outbox, outbox.c.thread == thread, outbox.c.question.is_not(None))


@many
def messages_in(thread: Arg) -> Rows:
    return oldest_first(outbox, outbox.c.thread == thread)


@many
def unsent_in(thread: Arg) -> Rows:
    unsent = oldest_first(outbox, outbox.c.thread == thread, outbox.c.status.in_(UNSENT))
    return unsent.limit(100)


@many
def messages_on(connectors: Arg, statuses: Arg) -> Rows:
    return oldest_first(outbox, outbox.c.status.in_(statuses), outbox.c.connector.in_(connectors))


@many
def messages_never_sent() -> Rows:
    return oldest_first(outbox, outbox.c.status == "pending", outbox.c.ref.is_(None))


@one
def thread_at(connector: Arg, channel: Arg, ref: Arg) -> Rows:
    t = threads.c
    return oldest_first(threads, t.connector == connector, t.channel == channel, t.ref == ref)


# The inbox


@many
def events_with_status(status: Arg) -> Rows:
    return oldest_first(inbox, inbox.c.status == status)


@many
def audit_outside_runs(action: Arg, detail: Arg) -> Rows:
    return oldest_first(
        audit, audit.c.run.is_(None), audit.c.action == action, audit.c.detail == detail
    )


@many
def latest_audit_of(action: Arg, limit: Arg) -> Rows:
    found = select(audit).where(audit.c.run.is_(None), audit.c.action == action)
    return found.order_by(audit.c.seq.desc()).limit(limit)


@many
def all_of(kind: Arg) -> Rows:
    return oldest_first(TABLES[kind])


# Timers, broadcasts and other records


@many
def bot_timers() -> Rows:
    return oldest_first(timers, timers.c.kind == "bot")


@many
def due_climbs(person: Arg, until: Arg) -> Rows:
    return oldest_first(climbs, climbs.c.person == person, climbs.c.due <= until)


@one
def next_climb_due(person: Arg) -> Rows:
    due = climbs.c.due
    return select(due).where(climbs.c.person == person, due.is_not(None)).order_by(due).limit(1)


@one
def ring_with_code(address: Arg, code: Arg) -> Rows:
    found = select(rings).where(rings.c.address == address, rings.c.code <= code)
    return found.order_by(rings.c.code.desc()).limit(1)


@one
def next_due_after(time: Arg) -> Rows:
    return select(timers.c.due).where(timers.c.due > time).order_by(timers.c.due).limit(1)


@many
def due_timers(urgency: Arg, since: Arg, limit: Arg, until: Arg) -> Rows:
    due = select(timers).where(timers.c.due <= until)
    return _backlog(due, timers.c.due, urgency, since).limit(limit)


@one
def latest_broadcast_to(networks: Arg) -> Rows:
    # With IN, every broadcast to these networks would be read and sorted.
    sent = broadcasts.alias()
    lasts = [
        select(func.max(sent.c.seq)).where(sent.c.network == name).scalar_subquery()
        for name in networks
    ]
    return newest_first(broadcasts, broadcasts.c.seq.in_(lasts)).limit(1)


@many
def documents_between(owner: Arg, low: Arg, high: Arg, reverse: Arg, limit: Arg) -> Rows:
    key = documents.c.key
    found = select(documents).where(documents.c.owner == owner, key.between(low, high))
    return found.order_by(key.desc() if reverse else key).limit(limit)


@many
def console_tokens(expired_by: Arg = None, limit: Arg = None) -> Rows:
    found = select(tokens).order_by(tokens.c.expires_at).limit(limit)
    return found if expired_by is None else found.where(tokens.c.expires_at <= expired_by)


def _starts_with(column: Column[str], prefix: Arg) -> ColumnElement[bool]:
    """Unlike LIKE, this uses an index on either database."""
    return column.between(prefix, prefix.concat("\U0010ffff"))


def _backlog(rows: Rows, time: Column[Any], urgency: Arg, since: Arg) -> Rows:
    table = time.table
    rows = rows if urgency is None else rows.where(table.c.urgency == urgency)
    return rows.where(time >= since).order_by(time, table.c.seq)
