"""The advisory lock of the one process that leads, and the connection that holds it."""

from contextlib import suppress
from typing import Any

import psycopg

from robotlab_sql.postgres.server import LEAD_LOCK, Server

_HOLD = f"""
SELECT CASE WHEN %s THEN true ELSE pg_try_advisory_lock({LEAD_LOCK}) END,
       set_config('idle_session_timeout', %s, false)
"""


class LeadLock:
    """The server frees it when the connection ends."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self.held = False

    async def hold(self, *, renewed: bool) -> bool:
        """Take the lock if it is free, or confirm that it is still ours.

        If `renewed`, it is lost unless the connection is used again within the server's patience.
        """
        limit = round(self._server.patience * 1000) if renewed else 0
        # In one statement, or a process that was paused between two would keep it for ever.
        self.held = bool((await self.ask(_HOLD, self.held, str(limit)))[0])
        return self.held

    async def ask(self, sql: str, *parameters: Any) -> Any:
        """The first row. After a failure, the lock is not ours."""
        try:
            with self._server.explaining():
                self._connection = self._connection or await self._server.connect_async()
                return await (await self._connection.execute(sql, parameters or None)).fetchone()
        except BaseException:
            self.held = False
            await self.release()
            raise

    async def release(self) -> None:
        connection, self._connection = self._connection, None
        held, self.held = self.held, False
        if connection:
            # Closing frees it too, but only a moment after the close has returned.
            try:
                with suppress(psycopg.Error):
                    if held:
                        await connection.execute("SELECT pg_advisory_unlock_all()")
            finally:
                await connection.close()
