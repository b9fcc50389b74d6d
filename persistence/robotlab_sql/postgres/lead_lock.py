"""The advisory lock of the one process that leads, and the connection that holds it."""

import asyncio
from contextlib import suppress
from typing import Any

import psycopg

from robotlab_sql.postgres.server import LEAD_LOCK, Server


class LeadLock:
    """The server frees it when the connection ends."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._held = False

    async def hold(self, *, renewed: bool) -> bool:
        """Take the lock if it is free, or confirm that it is still ours.

        If `renewed`, it is lost unless the connection is used again within the server's patience.
        """
        if not self._held:
            [self._held] = await self.ask(f"SELECT pg_try_advisory_lock({LEAD_LOCK})")
        if self._held:
            limit = round(self._server.patience * 1000) if renewed else 0
            await self.ask(f"SELECT set_config('idle_session_timeout', '{limit}', false)")
        return self._held

    async def ask(self, sql: str, *parameters: Any) -> Any:
        """The first row. After a failure, the lock is not ours."""
        try:
            with self._server.explaining():
                self._connection = self._connection or await self._server.connect_async()
                return await (await self._connection.execute(sql, parameters or None)).fetchone()
        except BaseException:
            self._held = False
            await self.release()
            raise

    async def release(self) -> None:
        connection, self._connection = self._connection, None
        held, self._held = self._held, False
        if connection:
            # Closing frees it too, but only a moment after the close has returned.
            with suppress(psycopg.Error, TimeoutError):
                if held:
                    await asyncio.wait_for(connection.execute("SELECT pg_advisory_unlock_all()"), 1)
            await connection.close()
