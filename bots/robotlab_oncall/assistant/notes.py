"""What the assistant has found and done in an incident, and what it has spent.

"assistant/N/state" is its `State` for incident N, "assistant/N/note/M" is what it wrote, and
"assistant/N/call/M" is a tool call as the engine recorded it.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from robotlab import Transaction

Kind = Literal["findings", "answer", "proposal", "review", "problem"]
_LONGEST_RESULT = 2_000


@dataclass(frozen=True)
class ToolUse:
    name: str
    arguments: Mapping[str, Any]
    #: "done", "failed" or "refused".
    status: str
    #: The start of what the model was told.
    result: str
    approved_by: list[str]


@dataclass(frozen=True)
class Note:
    at: datetime
    kind: Kind
    #: A model's words, unless it is a problem.
    text: str
    #: Who asked, or who approved a review.
    by: str | None
    calls: list[ToolUse]


@dataclass
class State:
    tokens: int = 0
    proposals: int = 0
    #: How many pieces of work it has begun, and the numbers of those that have not ended.
    turns: int = 0
    working: list[int] = field(default_factory=list)
    entries: int = 0
    thread: str | None = None


def state(tx: Transaction, number: int) -> State:
    return State(**tx.records.get(_key(number, "state"), {}))


@contextmanager
def changing(tx: Transaction, number: int) -> Iterator[State]:
    yield (changed := state(tx, number))
    tx.records.put(_key(number, "state"), vars(changed))


def of(tx: Transaction, number: int) -> list[Note]:
    """Oldest first."""
    made = list(tx.records.list(_key(number, "call/")).values())
    return [
        Note(
            datetime.fromtimestamp(one["at"], UTC),
            one["kind"],
            one["text"],
            one["by"],
            [ToolUse(**call["use"]) for call in made if call["turn"] == one["turn"]],
        )
        for one in tx.records.list(_key(number, "note/")).values()
    ]


def calls(tx: Transaction, number: int, turn: int | None = None) -> list[ToolUse]:
    made = tx.records.list(_key(number, "call/")).values()
    return [ToolUse(**call["use"]) for call in made if turn in (None, call["turn"])]


def add(tx: Transaction, number: int, turn: int, kind: Kind, text: str, by: str | None) -> None:
    note = {"at": tx.now.timestamp(), "turn": turn, "kind": kind, "text": text, "by": by}
    _append(tx, number, "note", note)


def add_call(tx: Transaction, number: int, turn: int, call: Mapping[str, Any]) -> ToolUse:
    result = call["result"][:_LONGEST_RESULT]
    use = ToolUse(call["name"], call["arguments"], call["status"], result, call["approved_by"])
    _append(tx, number, "call", {"turn": turn, "use": vars(use)})
    return use


def note_thread(tx: Transaction, number: int, thread: str | None) -> None:
    with changing(tx, number) as changed:
        changed.thread = thread
    if thread:
        tx.records.put(f"assistant/thread/{thread}", number)


def incident_in(tx: Transaction, thread: str | None) -> int | None:
    found: int | None = tx.records.get(f"assistant/thread/{thread}")
    return found


def forget(tx: Transaction, number: int) -> None:
    if thread := state(tx, number).thread:
        tx.records.delete(f"assistant/thread/{thread}")
    for key in tx.records.list(_key(number, "")):
        tx.records.delete(key)


def _append(tx: Transaction, number: int, kind: str, entry: Mapping[str, Any]) -> None:
    with changing(tx, number) as changed:
        changed.entries += 1
    tx.records.put(_key(number, f"{kind}/{changed.entries:09}"), entry)


def _key(number: int, rest: str) -> str:
    return f"assistant/{number:09}/{rest}"
