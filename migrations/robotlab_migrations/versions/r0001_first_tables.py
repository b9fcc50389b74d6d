"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _seq() -> sa.Column[int]:
    return sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _without_nulls(name: str, *columns: str) -> sa.Index:
    where = sa.column(columns[0]).is_not(None)
    return sa.Index(name, *columns, sqlite_where=where, postgresql_where=where)


def upgrade() -> None:
    op.create_table(
        "runs",
        _seq(),
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("command", _TEXT, nullable=False),
        sa.Column("title", _TEXT, nullable=False),
        sa.Column("message", _TEXT, nullable=False),
        sa.Column("params", _TEXT, nullable=False),
        sa.Column("secrets", _TEXT, nullable=False),
        sa.Column("requester", _TEXT),
        sa.Column("room", _TEXT),
        sa.Column("origin", _TEXT),
        sa.Column("key", _TEXT),
        sa.Column("status", _TEXT, nullable=False),
        sa.Column("reason", _TEXT, nullable=False),
        sa.Column("attempt", sa.BigInteger, nullable=False),
        sa.Column("worker", sa.BigInteger),
        sa.Column("cancel_requested", sa.Boolean, nullable=False),
        sa.Column("memory", _TEXT, nullable=False),
        sa.Column("signals", _TEXT, nullable=False),
        sa.Column("result", _TEXT, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("finished_at", sa.Double),
        sa.Index("runs_key", "id", unique=True),
        _without_nulls("runs_by_key", "key", "seq"),
        sa.Index("runs_by_created_at", "created_at", "seq"),
        sa.Index("runs_by_status_created_at", "status", "created_at", "seq"),
        sa.Index("runs_by_requester_created_at", "requester", "created_at", "seq"),
        sa.Index("runs_by_requester_status", "requester", "status", "seq"),
    )
    # A table's own indexes are made in no fixed order. Of two that look equally good, SQLite takes
    # the later one, and only this one gives a status's runs in the order they were stored.
    op.create_index("runs_by_status", "runs", ["status", "seq"])
    op.create_table(
        "journal",
        _seq(),
        sa.Column("run", _TEXT, nullable=False),
        sa.Column("path", _TEXT, nullable=False),
        sa.Column("status", _TEXT, nullable=False),
        sa.Column("value", _TEXT, nullable=False),
        sa.Column("topic", _TEXT),
        sa.Column("turn", sa.BigInteger),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("order", sa.BigInteger, nullable=False),
        sa.Index("journal_key", "run", "path", unique=True),
        _without_nulls("journal_by_topic_status", "topic", "status", "seq"),
    )
    op.create_table(
        "questions",
        _seq(),
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("text", _TEXT, nullable=False),
        sa.Column("detail", _TEXT, nullable=False),
        sa.Column("form", _TEXT, nullable=False),
        sa.Column("choices", _TEXT, nullable=False),
        sa.Column("words", _TEXT, nullable=False),
        sa.Column("default", _TEXT),
        sa.Column("steps", _TEXT, nullable=False),
        sa.Column("repeats", sa.BigInteger, nullable=False),
        sa.Column("quorum", sa.BigInteger, nullable=False),
        sa.Column("priority", _TEXT, nullable=False),
        sa.Column("requester", _TEXT),
        sa.Column("also_allowed", _TEXT, nullable=False),
        sa.Column("excluded", _TEXT, nullable=False),
        sa.Column("timeout", sa.Double),
        sa.Column("remind_every", sa.Double),
        sa.Column("away_timeout", sa.Double),
        sa.Column("retries", sa.BigInteger),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("status", _TEXT, nullable=False),
        sa.Column("steps_begun", sa.BigInteger, nullable=False),
        sa.Column("people", _TEXT, nullable=False),
        sa.Column("deferred", _TEXT, nullable=False),
        sa.Column("votes", _TEXT, nullable=False),
        sa.Column("reason", _TEXT, nullable=False),
        sa.Column("deadline", sa.Double),
        sa.Column("next_step_at", sa.Double),
        sa.Column("next_reminder_at", sa.Double),
        sa.Column("closed_at", sa.Double),
        sa.Column("run", _TEXT),
        sa.Column("path", _TEXT),
        sa.Column("room", _TEXT),
        sa.Index("questions_key", "id", unique=True),
        sa.Index("questions_by_run_status", "run", "status", "seq"),
        sa.Index("questions_by_status", "status", "seq"),
        sa.Index("questions_by_status_deadline_id", "status", "deadline", "id", "seq"),
    )
    op.create_table(
        "recipients",
        _seq(),
        sa.Column("question", _TEXT, nullable=False),
        sa.Column("person", _TEXT, nullable=False),
        sa.Column("state", _TEXT, nullable=False),
        sa.Column("open", sa.Boolean, nullable=False),
        sa.Column("tried", _TEXT, nullable=False),
        sa.Index("recipients_key", "question", "person", unique=True),
        sa.Index("recipients_by_person_open", "person", "open", "seq"),
    )
    op.create_table(
        "threads",
        _seq(),
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("connector", _TEXT, nullable=False),
        sa.Column("address", _TEXT),
        sa.Column("channel", _TEXT),
        sa.Column("ref", _TEXT),
        sa.Column("direct", sa.Boolean, nullable=False),
        sa.Column("partners", _TEXT, nullable=False),
        sa.Index("threads_key", "id", unique=True),
        sa.Index("threads_by_connector_channel_ref", "connector", "channel", "ref", "seq"),
    )
    op.create_table(
        "outbox",
        _seq(),
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("thread", _TEXT, nullable=False),
        sa.Column("connector", _TEXT, nullable=False),
        sa.Column("run", _TEXT),
        sa.Column("question", _TEXT),
        sa.Column("people", _TEXT, nullable=False),
        sa.Column("text", _TEXT, nullable=False),
        sa.Column("markdown", sa.Boolean, nullable=False),
        sa.Column("unfinished", sa.Boolean, nullable=False),
        sa.Column("priority", _TEXT, nullable=False),
        sa.Column("status", _TEXT, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("attempts", sa.BigInteger, nullable=False),
        sa.Column("retry_at", sa.Double),
        sa.Column("error", _TEXT, nullable=False),
        sa.Column("ref", _TEXT),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("sent_at", sa.Double),
        sa.Column("order", sa.BigInteger, nullable=False),
        sa.Index("outbox_key", "id", unique=True),
        sa.Index("outbox_by_question", "question", "seq"),
        sa.Index("outbox_by_run", "run", "seq"),
        sa.Index("outbox_by_status_connector", "status", "connector", "seq"),
        sa.Index("outbox_by_thread_status", "thread", "status", "seq"),
    )
    op.create_table(
        "inbox",
        _seq(),
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("source", _TEXT, nullable=False),
        sa.Column("status", _TEXT, nullable=False),
        sa.Column("payload", _TEXT, nullable=False),
        sa.Column("reply", _TEXT, nullable=False),
        sa.Column("received_at", sa.Double, nullable=False),
        sa.Index("inbox_key", "id", unique=True),
        sa.Index("inbox_by_status", "status", "seq"),
    )
    op.create_table(
        "timers",
        _seq(),
        sa.Column("kind", _TEXT, nullable=False),
        sa.Column("subject", _TEXT, nullable=False),
        sa.Column("path", _TEXT, nullable=False),
        sa.Column("due", sa.Double, nullable=False),
        sa.Index("timers_key", "kind", "subject", "path", unique=True),
        sa.Index("timers_by_due", "due", "seq"),
    )
    op.create_table(
        "presence",
        _seq(),
        sa.Column("person", _TEXT, nullable=False),
        sa.Column("state", _TEXT, nullable=False),
        sa.Column("until", sa.Double),
        sa.Column("stand_in", _TEXT),
        sa.Column("quiet_hours", _TEXT),
        sa.Index("presence_key", "person", unique=True),
    )
    op.create_table(
        "broadcasts",
        _seq(),
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("by", _TEXT),
        sa.Column("question", _TEXT),
        sa.Column("network", _TEXT),
        sa.Column("payload", _TEXT, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Index("broadcasts_key", "id", unique=True),
        sa.Index("broadcasts_by_network", "network", "seq"),
        sa.Index("broadcasts_by_network_created_at", "network", "created_at", "seq"),
    )
    op.create_table(
        "claims",
        _seq(),
        sa.Column("key", _TEXT, nullable=False),
        sa.Column("run", _TEXT, nullable=False),
        sa.Index("claims_key", "key", unique=True),
        sa.Index("claims_by_run", "run", "seq"),
    )
    op.create_table(
        "documents",
        _seq(),
        sa.Column("owner", _TEXT, nullable=False),
        sa.Column("key", _TEXT, nullable=False),
        sa.Column("value", _TEXT, nullable=False),
        sa.Column("saved_at", sa.Double, nullable=False),
        sa.Index("documents_key", "owner", "key", unique=True),
    )
    op.create_table(
        "audit",
        _seq(),
        sa.Column("id", _TEXT, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("action", _TEXT, nullable=False),
        sa.Column("by", _TEXT),
        sa.Column("via", _TEXT),
        sa.Column("run", _TEXT),
        sa.Column("question", _TEXT),
        sa.Column("detail", _TEXT, nullable=False),
        sa.Column("order", sa.BigInteger, nullable=False),
        sa.Index("audit_key", "id", unique=True),
        sa.Index("audit_by_at_order", "at", "order", "seq"),
        sa.Index("audit_by_question", "question", "seq"),
        sa.Index("audit_by_run", "run", "seq"),
    )
    if op.get_bind().dialect.name == "postgresql":
        _add_what_several_processes_need()


def _add_what_several_processes_need() -> None:
    from procrastinate.schema import SchemaManager

    op.create_table(
        "robotlab_commits",
        sa.Column("writer", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
    op.get_bind().exec_driver_sql(SchemaManager.get_schema().replace("%", "%%"))
