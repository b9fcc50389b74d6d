"""One caller's transaction, inside the database transaction that it shares with others."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

from robotlab_sql import pages
from robotlab_sql.codec import CODECS, Key, Values, read_result
from robotlab_sql.compiled import Compiled, shape_of
from robotlab_sql.queries.define import QUERIES, NamedQuery
from robotlab_sql.session import Prefetched, Session

R = TypeVar("R")

#: A row's new values, or None to delete it.
Change = tuple[Key, Values | None]
#: Rows that need not be read from the database, with None for those that it does not have.
Known = dict[tuple[type, Key], Values | None]

# Of more waiting rows than this, it is quicker to write them than to look through them.
_MOST_LOOKED_THROUGH = 200
_MOST_KNOWN_FROM_A_QUERY = 10


class Batch:
    """An open database transaction. Writes wait here, to go in few statements."""

    def __init__(self, session: Session, known: Known, prefetched: list[Prefetched]) -> None:
        """It adds to `known` what it reads and what it is given."""
        self.statements = session.statements
        self._session = session
        self._known = known
        self._puts: dict[type, dict[Key, Values]] = defaultdict(dict)
        self._deletes: dict[type, set[Key]] = defaultdict(set)
        #: What the database holds of the rows in `_puts`, where that is known.
        self._replaced: dict[type, dict[Key, Values | None]] = defaultdict(dict)
        #: Statements to run last, each with its rows by key.
        self.deferred: dict[str, dict[str, Values]] = defaultdict(dict)
        self._failure: Exception | None = None
        #: By a query's text and parameters. They hold until rows of their kind are written.
        self._results: dict[type, dict[tuple[Any, ...], Sequence[Any]]] = defaultdict(dict)
        for kind, named, arguments, stored in prefetched:
            if named:
                query, parameters = self.prepare(named, arguments, {})
                self._results[kind][query.sql, *parameters.values()] = stored
            else:
                known[kind, arguments] = CODECS[kind].named(stored[0]) if stored else None

    def prepare(
        self, named: NamedQuery, arguments: tuple[Any, ...], keywords: Values
    ) -> tuple[Compiled, Values]:
        given: Values = {}
        shapes = shape_of((*arguments, *keywords.values()), given)
        query = self.statements.compiled(named.build, shapes, tuple(keywords))
        return query, query.constants | given

    def add(self, kind: type, changes: list[Change]) -> None:
        puts, replaced = self._puts[kind], self._replaced[kind]
        for key, values in changes:
            if values is None:
                puts.pop(key, None)
                self._deletes[kind].add(key)
            else:
                if key not in puts:
                    replaced[key] = self._known.get((kind, key))
                puts[key] = values
            self._known[kind, key] = values

    def get(self, kind: type, key: Key) -> Any:
        codec = CODECS[kind]
        try:
            values = self._known[kind, key]
        except KeyError:
            found = self.execute(self.statements.get(kind), codec.encode_key(key))
            values = self._known[kind, key] = codec.named(found[0]) if found else None
        return None if values is None else codec.decode(values)

    def rows(self, kind: type, query: Compiled, parameters: Values) -> dict[Key, Any]:
        """Waiting writes go first only if they bear on the result."""
        codec, puts, deletes = CODECS[kind], self._puts[kind], self._deletes[kind]
        if len(puts) > _MOST_LOOKED_THROUGH or query.may_match(parameters, puts.values()):
            self.flush(kind)
            return self.rows(kind, query, parameters)
        found, results, call = {}, self._results[kind], (query.sql, *parameters.values())
        for stored in results[call] if call in results else self.execute(query.sql, parameters):
            row = codec.decode(values := codec.named(stored))
            key = codec.key(row)
            if key in puts or key in deletes:
                self.flush(kind)
                return self.rows(kind, query, parameters)
            found[key] = row
            if len(found) <= _MOST_KNOWN_FROM_A_QUERY:
                self._known[kind, key] = values
        return found

    def flush(self, kind: type) -> None:
        codec, replaced = CODECS[kind], self._replaced.pop(kind, {})
        if self._puts[kind] or self._deletes[kind]:
            self._results.pop(kind, None)
        # Deletes go first: a row that is in both was put after it was deleted.
        if keys := self._deletes.pop(kind, None):
            self.execute(self.statements.delete(kind), [codec.encode_key(key) for key in keys])
        rows = defaultdict(list)
        for key, values in self._puts.pop(kind, {}).items():
            old = replaced[key]
            same = tuple([f for f in codec.indexed if values[f] == old[f]]) if old else ()
            rows[self.statements.put(kind, same)].append(values)
        for sql, alike in rows.items():
            self.execute(sql, alike)

    def commit(self) -> None:
        for kind in list(self._puts):
            self.flush(kind)
        for sql, rows in self.deferred.items():
            self.execute(sql, list(rows.values()))
        if self._failure:
            raise self._failure
        self._session.commit()

    def execute(self, sql: str, parameters: Values | list[Values]) -> Sequence[Any]:
        # A failure may have ended the transaction. If the work caught it and went on, each
        # later statement would be committed by itself.
        if self._failure:
            raise self._failure
        try:
            if isinstance(parameters, dict):
                return self._session.execute(sql, parameters)
            self._session.execute_many(sql, parameters)
            return ()
        except Exception as error:
            self._failure = error
            raise


class SqlTransaction:
    """Its row objects are its own. Only values copied by `put` ever reach the batch."""

    def __init__(self, batch: Batch, *, writes: bool) -> None:
        self._batch = batch
        self._writes = writes
        self._rows: dict[tuple[type, Key], Any] = {}
        self._changes: dict[type, list[Change]] = defaultdict(list)
        self._deferred: list[tuple[str, str, Values]] = []
        #: Whether a query made it hand changes to the batch, from where they can't be taken back.
        self.wrote_early = False
        self._pages: pages.Stored = {}

    def get(self, kind: type[R], *key: str) -> R | None:
        if (kind, key) not in self._rows:
            self._keep(kind, key, self._batch.get(kind, key))
        row: R | None = self._rows[kind, key]
        return row

    def __getattr__(self, name: str) -> Callable[..., Any]:
        """The named queries."""
        if name not in QUERIES:
            raise AttributeError(f"There is no query {name!r} in robotlab_sql.queries.")
        return partial(self.select, QUERIES[name])

    def select(self, named: NamedQuery, /, *arguments: Any, **keywords: Any) -> Any:
        query, parameters = self._batch.prepare(named, arguments, keywords)
        for kind in query.reads:
            self._hand_over(kind)
            if not query.is_plain:
                self._batch.flush(kind)
        if query.kind:
            rows = self._batch.rows(query.kind, query, parameters)
            found = [self._keep(query.kind, key, row) for key, row in rows.items()]
        else:
            found = [
                tuple(map(read_result, row)) if len(row) > 1 else read_result(row[0])
                for row in self._batch.execute(query.sql, parameters)
            ]
        return next(iter(found), None) if named.only_first else found

    def put(self, row: Any) -> None:
        codec = CODECS[type(row)]
        stored = pages.split(self, self._pages, row) if type(row) in pages.PAGED else row
        self._change(type(row), codec.key(row), row, codec.encode(stored))

    def delete(self, kind: type, *key: str) -> None:
        CODECS[kind].encode_key(key)  # A bad key fails now, and not when the batch is written.
        self._change(kind, key, None, None)

    def query(self, sql: str, parameters: Values) -> Sequence[Any]:
        """It may not see this transaction's own writes."""
        return self._batch.execute(sql, parameters)

    def defer(self, sql: str, key: str, row: Values) -> None:
        """Give a row to a statement that runs once, at the commit. A key's last row stands."""
        self._deferred.append((sql, key, row))

    def finish(self) -> None:
        for sql, key, row in self._deferred:
            self._batch.deferred[sql][key] = row
        for kind, changes in self._changes.items():
            self._batch.add(kind, changes)

    def _keep(self, kind: type, key: Key, row: Any) -> Any:
        """The one object for a row that has just been read."""
        if (kind, key) not in self._rows:
            self._rows[kind, key] = row
            if type(row) in pages.PAGED:
                pages.join(self, self._pages, row)
        return self._rows[kind, key]

    def _hand_over(self, kind: type) -> None:
        if changes := self._changes.pop(kind, None):
            self.wrote_early = True
            self._batch.add(kind, changes)

    def _change(self, kind: type, key: Key, row: Any, values: Values | None) -> None:
        if not self._writes:
            raise TypeError("Work given to `read` can't write. Do it in a transaction.")
        self._rows[kind, key] = row
        self._changes[kind].append((key, values))
