"""The second format."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

from robotlab.durations import seconds
from robotlab.store import paths

revision = "0002"
down_revision = "0001"

_TEXT = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    _add_urgency()
    _add_arguments_and_holds()
    _add_journal_kinds()
    for flag in ("provisional", "direct"):
        op.add_column(
            "questions", sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false())
        )
    _add_gaps()
    _add_actions_and_edits()
    _move_tokens_and_rate_limits()
    _index_for_named_queries()
    _add_directory()
    _list_questions_for_anyone()
    _add_leaders()
    _add_doubts_and_hints()
    _share_the_form_of_sent_parts()
    _add_metadata()
    _key_votes_by_voter()
    _add_question_pages()
    _add_forms()
    _add_ladders()
    _add_agents_spans_and_usage()
    _add_files()
    _give_summaries_to_the_assistant()
    _add_fingerprints()
    _record_offered_snoozes()
    if op.get_bind().dialect.name == "postgresql":
        _add_origin()


def _add_origin() -> None:
    """It has no key, so that pg_repack, which would write its row anew, passes it over."""
    op.create_table(
        "robotlab_origin",
        sa.Column("stamp", sa.Text, nullable=False),
        sa.Column("made_at", sa.DateTime(timezone=True), nullable=False),
    )
    op.execute(
        "INSERT INTO robotlab_origin VALUES "
        "(concat('robotlab_origin'::regclass::oid, ' ', pg_current_xact_id()::xid), now())"
    )


def _add_fingerprints() -> None:
    """An idempotency key's reply was its run's id, a space, and 64 hexadecimal digits."""
    op.add_column("inbox", sa.Column("fingerprint", _TEXT, nullable=False, server_default=""))
    op.execute(
        "UPDATE inbox SET fingerprint = substr(reply, length(reply) - 63), "
        "reply = substr(reply, 1, length(reply) - 65) "
        "WHERE source = 'api' AND length(reply) > 65"
    )


def _record_offered_snoozes() -> None:
    """The first format had their lengths only in the labels that an incident's run recorded."""
    database = op.get_bind()
    recorded = """SELECT runs.params, journal.value FROM runs JOIN journal ON journal.run = runs.id
                  WHERE runs.command = 'oncall:incident' AND runs.status != 'done'
                  AND journal.kind = 'transaction' AND journal.status = 'done'"""
    offered: dict[int, dict[str, float]] = {}
    for params, question in database.execute(sa.text(recorded)).all():
        snoozes = offered.setdefault(json.loads(params)["incident"], {})
        for label in (json.loads(question) or {}).get("choices", ()):
            if label.startswith("Snooze "):
                snoozes[label] = seconds(label.removeprefix("Snooze "))
    record = "owner = 'bot oncall' AND key = :key"
    for number, snoozes in offered.items():
        key = {"key": f"incident/{number:09}"}
        if stored := database.scalar(sa.text(f"SELECT value FROM documents WHERE {record}"), key):
            value = json.dumps(json.loads(stored) | {"snoozes": snoozes}, ensure_ascii=False)
            rewrite = sa.text(f"UPDATE documents SET value = :value WHERE {record}")
            database.execute(rewrite, key | {"value": value})


def _add_urgency() -> None:
    """0 is a page, 1 an answer, 2 routine work and 3 a broadcast."""
    for table in ("runs", "timers", "outbox"):
        op.add_column(
            table, sa.Column("urgency", sa.BigInteger, nullable=False, server_default="2")
        )
    of_question = """(
        SELECT CASE WHEN questions.priority = 'page' THEN 0
                    WHEN questions.form NOT IN ('acknowledgement', 'notice') THEN 1
                    WHEN questions.priority = 'urgent' THEN 2 ELSE 3 END
        FROM questions WHERE questions.id = {}
    )"""
    op.execute(
        f"UPDATE timers SET urgency = coalesce({of_question.format('timers.subject')}, 2) "
        "WHERE kind = 'question'"
    )
    op.execute(
        f"UPDATE outbox SET urgency = coalesce({of_question.format('outbox.question')}, 1) "
        "WHERE question IS NOT NULL OR priority = 'urgent'"
    )
    op.execute(
        "UPDATE runs SET urgency = 0 WHERE status IN ('running', 'held') AND "
        "(command = 'oncall:incident' OR id IN (SELECT run FROM questions WHERE priority = 'page'))"
    )
    with op.batch_alter_table("outbox") as outbox:
        outbox.drop_column("priority")
    op.create_index("timers_by_urgency_due", "timers", ["urgency", "due", "seq"])


def _give_summaries_to_the_assistant() -> None:
    """One that is being written begins again as the assistant's run, in its incident's thread."""
    database = op.get_bind()

    def execute(sql: str, **values: Any) -> Any:
        return database.execute(sa.text(sql), values)

    unfinished = """SELECT id, params FROM runs
                    WHERE command = 'oncall:summary' AND finished_at IS NULL"""
    for run, params in execute(unfinished).all():
        of_incident = "SELECT params, room FROM runs WHERE id = :id"
        incident = execute(of_incident, id=json.loads(params)["run"]).first()
        posted = """SELECT 1 FROM journal
                    WHERE run = :run AND kind = 'transaction' AND status = 'done'"""
        execute("DELETE FROM claims WHERE run = :run", run=run)
        if incident is None or execute(posted, run=run).first():
            done = "UPDATE runs SET status = 'done', finished_at = created_at WHERE id = :run"
            execute(done, run=run)
            continue
        execute("DELETE FROM journal WHERE run = :run", run=run)
        event = {"event": "oncall.assistant.investigate", "params": json.loads(incident.params)}
        execute(
            """UPDATE runs SET command = 'oncall:investigate', params = :params, room = :room,
               origin = :room, message = '', key = NULL WHERE id = :run""",
            run=run,
            params=json.dumps(event),
            room=incident.room,
        )


def _add_actions_and_edits() -> None:
    op.add_column("outbox", sa.Column("buttons", _TEXT, nullable=False, server_default="[]"))
    op.add_column("outbox", sa.Column("edit_of", _TEXT))
    op.create_table(
        "actions",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, _TEXT, nullable=False) for name in ("id", "run")),
        sa.Column("thread", _TEXT),
        *(sa.Column(name, _TEXT, nullable=False) for name in ("label", "command", "arguments")),
        sa.Index("actions_key", "id", unique=True),
        sa.Index("actions_by_run", "run", "seq"),
    )


def _add_agents_spans_and_usage() -> None:
    for table, flag in (("runs", "by_agent"), ("questions", "is_traced")):
        op.add_column(table, sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    for table, name in (("runs", "link"), ("journal", "span")):
        op.add_column(table, sa.Column(name, _TEXT, nullable=False, server_default="null"))
    key = ("day", "command", "model")
    counts = ("calls", "unpriced_calls", "input_tokens", "output_tokens")
    op.create_table(
        "model_usage",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, _TEXT, nullable=False) for name in key),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in counts),
        sa.Column("dollars", sa.Double, nullable=False),
        sa.Index("model_usage_key", *key, unique=True),
    )


def _add_directory() -> None:
    def create(table: str, key: list[str], *columns: sa.Column[Any]) -> None:
        op.create_table(
            table,
            sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
            *(sa.Column(name, _TEXT, nullable=False) for name in key),
            *columns,
            sa.Index(f"{table}_key", *key, unique=True),
        )

    create(
        "accounts",
        ["source", "address"],
        *(sa.Column(name, _TEXT, nullable=False) for name in ("person", "status", "full_name")),
        *(sa.Column(name, _TEXT) for name in ("email", "timezone", "linked_by")),
        sa.Column("former_names", _TEXT, nullable=False),
    )
    create(
        "groups",
        ["source", "name"],
        sa.Column("id", _TEXT),
        sa.Column("members", _TEXT, nullable=False),
    )
    op.add_column(
        "questions",
        sa.Column("directory_version", sa.BigInteger, nullable=False, server_default="0"),
    )


#: The first format told the kind of a journal entry by its name. The first that fits counts.
_KINDS = {
    "graph": r"\(graph\)$",
    "pause": r"\(pause\) ",
    "time limit": r"\(time limit",
    "once": r"once ",
    "run": r"run ",
    "robot": r"robot ",
    "model": r"model \d+$",
    "tool": r"tool \d+\.\d+ ",
    "message": r"(say|reply)\b",
    "claim": r"claim ",
    "transaction": r"transaction\b",
    "effect": r"broadcast (?!to )|(set )?presence of |publish$",
    "approval": r"question to approve ",
    "question": r"question ",
    "wait": r"(sleep|signal)$|wait for ",
    "read": r"read (?!history$)|(list memory|now)$",
    "value": r"\(|(write|id of|delegated to|back from) |(card|shown)$",
    "step": r"",
}


def _add_journal_kinds() -> None:
    """Also, our own errors were stored under the name of their file, and now are `robotlab`'s."""
    op.add_column("journal", sa.Column("kind", _TEXT, nullable=False, server_default="step"))
    database = op.get_bind()
    entries_of = sa.text(
        "SELECT seq, run, path, status, "
        "CASE WHEN status = 'failed' OR path LIKE '%/(graph)' THEN value END AS value "
        "FROM journal WHERE run BETWEEN :first AND :last"
    )
    runs = database.scalars(sa.text("SELECT DISTINCT run FROM journal ORDER BY run")).all()
    for batch in (runs[start : start + 500] for start in range(0, len(runs), 500)):
        entries = database.execute(entries_of, {"first": batch[0], "last": batch[-1]}).all()
        tasks = {
            (one.run, paths.parent(one.path), paths.segment(node[0]))
            for one in entries
            if paths.key(one.path) == paths.GRAPH and one.status == "done"
            for node in json.loads(one.value)
        }
        kinds, failures = [], []
        for one in entries:
            key = paths.key(one.path)
            kind = next(kind for kind, pattern in _KINDS.items() if re.match(pattern, key))
            is_task = (one.run, paths.parent(one.path), key) in tasks
            kinds.append({"seq": one.seq, "kind": "task" if is_task else kind})
            failure = json.loads(one.value) if one.status == "failed" else None
            if failure and failure["module"].startswith("robotlab."):
                value = json.dumps(failure | {"module": "robotlab"})
                failures.append({"seq": one.seq, "value": value})
        database.execute(sa.text("UPDATE journal SET kind = :kind WHERE seq = :seq"), kinds)
        if failures:
            rewrite = sa.text("UPDATE journal SET value = :value WHERE seq = :seq")
            database.execute(rewrite, failures)


def _add_forms() -> None:
    op.add_column("questions", sa.Column("fields", _TEXT, nullable=False, server_default="[]"))
    op.add_column("questions", sa.Column("drafts", _TEXT, nullable=False, server_default="{}"))


def _add_metadata() -> None:
    """The on-call bot's call-outs took these from a page's text and from their own address."""
    op.add_column(
        "outbox", sa.Column("parts_sent", sa.BigInteger, nullable=False, server_default="0")
    )
    op.add_column("questions", sa.Column("metadata", _TEXT, nullable=False, server_default="{}"))
    connection = op.get_bind()
    pages = """SELECT questions.id, runs.params FROM questions JOIN runs ON runs.id = questions.run
               WHERE runs.command = 'oncall:incident'"""
    metadata = {
        question: {"oncall_incident": json.loads(params)["incident"]}
        for question, params in connection.execute(sa.text(pages)).all()
    }
    endings = """SELECT outbox.question, threads.id, threads.address
                 FROM outbox JOIN threads ON threads.id = outbox.thread
                 WHERE threads.connector = 'callout' AND threads.address LIKE '%/%'"""
    for question, thread, address in connection.execute(sa.text(endings)).all():
        name, _, call = address.partition("/")
        metadata[question] = {"oncall_ends_call": call}
        connection.execute(
            sa.text("UPDATE threads SET address = :name WHERE id = :id"),
            {"name": name, "id": thread},
        )
    for question, value in metadata.items():
        connection.execute(
            sa.text("UPDATE questions SET metadata = :value WHERE id = :id"),
            {"value": json.dumps(value), "id": question},
        )


def _share_the_form_of_sent_parts() -> None:
    """Slack's records of a long message get the form of Discord's."""
    connection = op.get_bind()
    slacks = (
        "SELECT seq, value FROM documents WHERE owner = 'connector slack' AND key LIKE 'copy:%'"
    )
    for seq, value in connection.execute(sa.text(slacks)).all():
        old = json.loads(value)
        channel = old["channel"]
        new = {
            "place": {"channel": channel, "thread": old["thread"]},
            "parts": [
                {"channel": channel, "id": ts, "digest": digest} for ts, digest in old["parts"]
            ],
            "in_doubt": old["in_doubt"],
            "kept": True,
        }
        connection.execute(
            sa.text("UPDATE documents SET value = :value WHERE seq = :seq"),
            {"value": json.dumps(new), "seq": seq},
        )


def _list_questions_for_anyone() -> None:
    op.execute(
        "INSERT INTO recipients (question, person, state, open, tried) "
        "SELECT id, 'anyone', 'queued', true, '{}' FROM questions "
        "WHERE status = 'open' AND room IS NULL AND form NOT IN ('acknowledgement', 'notice') "
        """AND steps LIKE '%"anyone"%' ORDER BY seq"""
    )


def _add_files() -> None:
    seq = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "file_chunks",
        sa.Column("seq", seq, primary_key=True),
        *(sa.Column(name, _TEXT, nullable=False) for name in ("digest", "start")),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.Index("file_chunks_key", "digest", "start", unique=True),
    )
    op.create_table(
        "file_owners",
        sa.Column("seq", seq, primary_key=True),
        *(sa.Column(name, _TEXT, nullable=False) for name in ("owner", "digest")),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("sent_as", _TEXT, nullable=False),
        sa.Index("file_owners_key", "owner", "digest", unique=True),
        sa.Index("file_owners_by_digest", "digest", "seq"),
    )
    for table in ("runs", "outbox", "questions"):
        op.add_column(table, sa.Column("files", _TEXT, nullable=False, server_default="[]"))
    op.add_column("outbox", sa.Column("files_refused", _TEXT, nullable=False, server_default=""))
    op.add_column(
        "questions", sa.Column("received_files", _TEXT, nullable=False, server_default="null")
    )


def _add_gaps() -> None:
    text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    op.create_table(
        "gaps",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("connector", text, nullable=False),
        sa.Column("id", text, nullable=False),
        sa.Column("ended_at", sa.Double, nullable=False),
        sa.Index("gaps_key", "connector", unique=True),
    )
    op.add_column("questions", sa.Column("unread_until", sa.Double))
    op.add_column("questions", sa.Column("unreadable_at", sa.Double))
    for name in ("unread_until", "unreadable_at"):
        is_set = sa.column(name).is_not(None)
        op.create_index(
            f"questions_by_{name}",
            "questions",
            [name, "seq"],
            sqlite_where=is_set,
            postgresql_where=is_set,
        )


def _add_leaders() -> None:
    op.create_table(
        "leaders",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        sa.Column("role", _TEXT, nullable=False),
        sa.Column("worker", sa.BigInteger),
        sa.Index("leaders_key", "role", unique=True),
    )
    op.execute("DELETE FROM documents WHERE owner = 'platform' AND key = 'leader'")


def _move_tokens_and_rate_limits() -> None:
    """They were documents."""
    seq = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    tokens = op.create_table(
        "console_tokens",
        sa.Column("seq", seq, primary_key=True),
        *(sa.Column(name, _TEXT, nullable=False) for name in ("kind", "hash", "person")),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.Index("console_tokens_key", "kind", "hash", unique=True),
        sa.Index("console_tokens_by_expires_at", "expires_at", "seq"),
    )
    rate_limits = op.create_table(
        "rate_limits",
        sa.Column("seq", seq, primary_key=True),
        sa.Column("person", _TEXT, nullable=False),
        sa.Column("since", sa.Double, nullable=False),
        sa.Column("used", sa.BigInteger, nullable=False),
        sa.Index("rate_limits_key", "person", unique=True),
        sa.Index("rate_limits_by_since", "since", "seq"),
    )
    moving = "FROM documents WHERE owner IN ('commands', 'console links', 'console sessions')"
    found = op.get_bind().exec_driver_sql(f'SELECT owner, "key", value {moving} ORDER BY seq')
    for owner, key, text in found.all():
        value = json.loads(text)
        if owner == "commands":
            op.execute(rate_limits.insert().values(person=key, since=value[0], used=value[1]))
        else:
            kind = "link" if owner == "console links" else "session"
            held = {"person": value["person"], "expires_at": value["expires"]}
            op.execute(tokens.insert().values(kind=kind, hash=key, **held))
    op.execute(f"DELETE {moving}")


def _index_for_named_queries() -> None:
    op.add_column("threads", sa.Column("created_at", sa.Double, nullable=False, server_default="0"))
    op.add_column("threads", sa.Column("ephemeral", _TEXT, nullable=False, server_default="null"))
    op.add_column("threads", sa.Column("talked_at", _TEXT, nullable=False, server_default="{}"))
    op.drop_index("threads_by_connector_channel_ref", "threads")
    op.create_index(
        "threads_by_connector_ref_channel", "threads", ["connector", "ref", "channel", "seq"]
    )
    op.drop_index("runs_by_created_at", "runs")
    op.drop_index("runs_by_requester_created_at", "runs")
    op.drop_index("broadcasts_by_network_created_at", "broadcasts")
    op.create_index("runs_by_command", "runs", ["command", "seq"])
    op.create_index("inbox_by_source", "inbox", ["source", "seq"])
    for table, name in (("runs", "room"), ("runs", "origin"), ("questions", "room")):
        is_set = sa.column(name).is_not(None)
        op.create_index(
            f"{table}_by_{name}", table, [name, "seq"], sqlite_where=is_set, postgresql_where=is_set
        )


def _key_votes_by_voter() -> None:
    connection = op.get_bind()
    with_votes = sa.text("SELECT seq, votes FROM questions WHERE votes != '[]'")
    for seq, votes in connection.execute(with_votes).all():
        by_voter = {vote["by"]: vote for vote in json.loads(votes)}
        connection.execute(
            sa.text("UPDATE questions SET votes = :votes WHERE seq = :seq"),
            {"votes": json.dumps(by_voter, ensure_ascii=False), "seq": seq},
        )
    op.execute("UPDATE questions SET votes = '{}' WHERE votes = '[]'")


def _add_question_pages() -> None:
    """A question with no pages is whole in its row, so the existing ones stay as they are."""
    op.create_table(
        "question_pages",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *(sa.Column(name, _TEXT, nullable=False) for name in ("question", "id", "items")),
        sa.Index("question_pages_key", "question", "id", unique=True),
    )


def _add_ladders() -> None:
    def texts(*names: str) -> list[sa.Column[Any]]:
        return [sa.Column(name, _TEXT, nullable=False) for name in names]

    op.create_table(
        "climbs",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *texts("question", "person", "state", "rungs", "held"),
        sa.Column("due", sa.Double),
        *texts("ringing", "tried"),
        sa.Index("climbs_key", "question", "person", unique=True),
        sa.Index("climbs_by_person_due", "person", "due", "seq"),
    )
    op.create_table(
        "rings",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True),
        *texts("id", "person", "address", "rung", "choices"),
        sa.Column("code", sa.BigInteger),
        sa.Column("needed_by", sa.BigInteger, nullable=False),
        sa.Column("is_answered", sa.Boolean, nullable=False),
        *texts("failure"),
        sa.Index("rings_key", "id", unique=True),
        sa.Index("rings_by_address_code", "address", "code", "seq"),
    )


def _add_doubts_and_hints() -> None:
    text = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    for column in (
        sa.Column("doubts", text, nullable=False, server_default="{}"),
        sa.Column("asides", text, nullable=False, server_default="{}"),
        sa.Column("unplaced", text, nullable=False, server_default="{}"),
        sa.Column("hinted", text, nullable=False, server_default="[]"),
        sa.Column("optional", sa.Boolean, nullable=False, server_default=sa.false()),
    ):
        op.add_column("questions", column)


def _add_arguments_and_holds() -> None:
    op.add_column("journal", sa.Column("arguments", _TEXT, nullable=False, server_default="null"))
    for column in (
        sa.Column("hold", _TEXT, nullable=False, server_default="null"),
        sa.Column("pressed", _TEXT, nullable=False, server_default="null"),
        sa.Column("depth", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("crashes", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("isolated", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("ended_waits", sa.BigInteger, nullable=False, server_default="0"),
    ):
        op.add_column("runs", column)
