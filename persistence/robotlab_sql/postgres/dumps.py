"""Recognises a database that has been restored from a `pg_dump`.

The row in `robotlab_origin` is stamped with its table's object id and the id of the transaction
that wrote it. Whatever copies files keeps both, as a replica and `pg_upgrade` do. A restore makes
them anew. One alone would not do, since two new servers count up from the same numbers.
"""

from sqlalchemy import Connection, text

from robotlab.store.protocol import BACKUP_MARK

_IS_RESTORED = "stamp <> concat(tableoid, ' ', xmin)"
# A dump does not record when it was made, so the time of its last commit stands for that.
_MARK = f"""
WITH restored AS (
    UPDATE robotlab_origin SET stamp = concat(tableoid, ' ', pg_current_xact_id()::xid)
    WHERE {_IS_RESTORED}
    RETURNING date_part('epoch', greatest(made_at, (SELECT max(at) FROM robotlab_commits))) AS at
)
INSERT INTO documents (owner, key, value, saved_at)
SELECT :owner, :key, at::text, at FROM restored ON CONFLICT DO NOTHING
"""


def is_restored(connection: Connection) -> bool:
    return bool(connection.scalar(text(f"SELECT true FROM robotlab_origin WHERE {_IS_RESTORED}")))


def mark_if_restored(connection: Connection) -> None:
    """Gives it `BACKUP_MARK`, once for each restore."""
    owner, key = BACKUP_MARK
    connection.execute(text(_MARK), {"owner": owner, "key": key})
