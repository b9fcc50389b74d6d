"""The tables, for every database. Each has a column for each field of its row class.

A change to either needs a revision in `robotlab_migrations`.
"""

import dataclasses
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    column,
)

from robotlab.questions.model import QuestionState
from robotlab.store import records
from robotlab.store.protocol import KEYS

metadata = MetaData()
TABLES: dict[type, Table] = {}

# JSON is kept as text: the databases' own JSON types round big numbers or refuse NUL.
# Text is compared by code point, whatever the database's locale.
_TEXT = Text().with_variant(Text(collation="C"), "postgresql")
_TYPES: dict[str, Any] = {
    "text": _TEXT,
    "json": _TEXT,
    "integer": BigInteger,
    "float": Double,
    "boolean": Boolean,
    "binary": LargeBinary,
}
#: A field of any other type is stored as JSON.
_HOLDS = {str: "text", int: "integer", float: "float", bool: "boolean", bytes: "binary"}


def _define(kind: type, name: str, *indexes: tuple[str, ...]) -> Table:
    """An index lists its columns. A "!" after the first leaves out rows where that is NULL."""
    annotations = get_type_hints(kind)
    TABLES[kind] = Table(
        name,
        metadata,
        # The order in which rows were first stored. SQLite only counts up a plain INTEGER.
        Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        *(_column(field.name, annotations[field.name]) for field in dataclasses.fields(kind)),
        Index(f"{name}_key", *KEYS[kind], unique=True),
        *(_index(name, fields) for fields in indexes),
        info={"kind": kind},
    )
    return TABLES[kind]


def _index(table: str, fields: tuple[str, ...]) -> Index:
    names = [field.removesuffix("!") for field in fields]
    where = column(names[0]).is_not(None) if fields[0].endswith("!") else None
    return Index(
        f"{table}_by_{'_'.join(names)}", *names, "seq", sqlite_where=where, postgresql_where=where
    )


def _column(name: str, annotation: Any) -> Column[Any]:
    is_union = get_origin(annotation) in (Union, UnionType)
    options = get_args(annotation) if is_union else (annotation,)
    plain = str if get_origin(options[0]) is Literal else options[0]
    holds = _HOLDS.get(plain, "json")
    nullable = NoneType in options and holds != "json"
    return Column(name, _TYPES[holds], nullable=nullable, info={"holds": holds})


runs = _define(
    records.Run,
    "runs",
    ("status",),
    ("requester", "status"),
    ("status", "created_at"),
    ("command",),
    ("key!",),
    ("room!",),
    ("origin!",),
)
journal = _define(records.JournalEntry, "journal", ("topic!", "status"))
questions = _define(
    QuestionState,
    "questions",
    ("run", "status"),
    ("status",),
    ("status", "deadline", "id"),
    ("unread_until!",),
    ("room!",),
    ("unreadable_at!",),
)
question_pages = _define(records.QuestionPage, "question_pages")
recipients = _define(records.Recipient, "recipients", ("person", "open"))
climbs = _define(records.Climb, "climbs", ("person", "due"))
rings = _define(records.StoredRing, "rings", ("address", "code"))
threads = _define(records.Thread, "threads", ("connector", "ref", "channel"))
outbox = _define(
    records.Delivery,
    "outbox",
    ("thread", "status"),
    ("question",),
    ("run",),
    ("status", "connector"),
)
file_chunks = _define(records.FileChunk, "file_chunks")
file_owners = _define(records.FileOwner, "file_owners", ("digest",))
actions = _define(records.StoredAction, "actions", ("run",))
inbox = _define(records.InboxItem, "inbox", ("status",), ("source",))
timers = _define(records.Timer, "timers", ("due",), ("urgency", "due"))
accounts = _define(records.SyncedAccount, "accounts")
groups = _define(records.SyncedGroup, "groups")
presence = _define(records.StoredPresence, "presence")
broadcasts = _define(records.Broadcast, "broadcasts", ("network",))
gaps = _define(records.Gap, "gaps")
leaders = _define(records.Leader, "leaders")
claims = _define(records.Claim, "claims", ("run",))
documents = _define(records.Document, "documents")
tokens = _define(records.ConsoleToken, "console_tokens", ("expires_at",))
rate_limits = _define(records.RateLimit, "rate_limits", ("since",))
model_usage = _define(records.ModelUsage, "model_usage")
audit = _define(records.AuditEvent, "audit", ("run",), ("question",), ("at", "order"))
