"""The JSON values that one bot keeps, by key."""

from typing import Any

from robotlab.store.records import Document
from robotlab.store.transaction import Transaction
from robotlab.store.values import decode, encode


class Records:
    """One bot's JSON values, kept until it deletes them. `put` a value again after changing it."""

    def __init__(self, tx: Transaction, bot: str) -> None:
        self._tx = tx
        self._owner = f"bot {bot}"

    def get(self, key: str, default: Any = None) -> Any:
        document = self._tx.get(Document, self._owner, key)
        return default if document is None else decode(document.value)

    def put(self, key: str, value: Any) -> None:
        self._tx.put(Document(owner=self._owner, key=key, value=encode(value)))

    def delete(self, key: str) -> None:
        self._tx.delete(Document, self._owner, key)

    def list(
        self,
        prefix: str = "",
        *,
        after: str | None = None,
        reverse: bool = False,
        limit: int | None = None,
    ) -> dict[str, Any]:
        """The records whose keys start with `prefix`, in key order. `after` starts a later page."""
        low, high = prefix, prefix + "\U0010fffd"
        if after is not None:
            low, high = (low, min(high, after)) if reverse else (max(low, after), high)
        # One more, since the first may be `after` itself.
        found = self._tx.documents_between(self._owner, low, high, reverse, limit and limit + 1)
        documents = [document for document in found if document.key != after][:limit]
        return {document.key: decode(document.value) for document in documents}
