"""Tools that live in an MCP server, reached over stdio or streamable HTTP."""

import asyncio
import contextlib
import importlib
import re
import weakref
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from robotlab.background import is_running, start
from robotlab.calling import call
from robotlab.durations import Duration, format_duration, seconds
from robotlab.errors import UsageError, describe
from robotlab.names import suggest
from robotlab.robots.errors import ToolError
from robotlab.robots.gates import Policy, by_tool
from robotlab.robots.masking import has_secrets
from robotlab.robots.schemas import without_nulls, without_patterns
from robotlab.robots.tools import Tool
from robotlab.secrets import scrub


class McpServer:
    """A server to start with `command`, or to reach at `url`. It connects when first needed.

    `approval` gates every tool as `@tool(approval=...)` does. A dict gates tools by name, and
    its key "*" stands for all the others. `idempotent` names tools that are safe to run again.

    `timeout` covers connecting, and each call. A server that dies is connected to again. One that
    is started inherits only HOME, LOGNAME, PATH, SHELL, TERM and USER, besides `env`.

    In a tool's name, characters other than letters, digits, "_" and "-" become "_". Arguments are
    checked against its schema before anyone is asked. Only the text of a result is passed on.
    """

    def __init__(
        self,
        name: str,
        *,
        command: Sequence[str] | None = None,
        env: Mapping[str, str] | None = None,
        url: str | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: Duration = 60,
        approval: "Policy | Mapping[str, Policy]" = None,
        idempotent: Collection[str] = (),
    ) -> None:
        if bool(command) == bool(url) or (headers and command) or (env and url):
            raise UsageError(
                f"The MCP server {name} needs either command= (and env=) or url= (and headers=)."
            )
        if isinstance(command, str) or isinstance(idempotent, str):
            raise UsageError(f"The MCP server {name} takes lists for command= and idempotent=.")
        self.name = name
        self.timeout = seconds(timeout)
        self._command = [str(part) for part in command or ()]
        self._env = dict(env or {})
        self._url = url
        self._headers = dict(headers or {})
        self._policies = by_tool(approval)
        self._idempotent = set(idempotent)
        self._connection: _Connection | None = None

    async def tools(self) -> list[Tool]:
        """What the server offers now. Raises `ToolError` if it cannot be reached."""
        was_connected = self._connection is not None
        try:
            listed = await self._list()
        except ToolError:
            if not was_connected:
                raise
            listed = await self._list()  # it may have gone away since the last run
        tools = {_safe_name(item.name): item for item in listed}
        # A gate on a misspelt name would leave the real tool open.
        for name in sorted((self._policies.keys() | self._idempotent) - tools.keys() - {"*"}):
            raise UsageError(
                f"The MCP server {self.name} has no tool called {name!r}. {suggest(name, tools)}"
            )
        default = self._policies.get("*")
        return [
            _McpTool(self, item, self._policies.get(name, default), name in self._idempotent)
            for name, item in tools.items()
        ]

    async def close(self) -> None:
        """Disconnect, ending the server's process if it has one. Later use connects again."""
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _list(self) -> list[Any]:
        page = await self._request("list_tools")
        listed, seen = list(page.tools), set()
        while page.next_cursor and page.next_cursor not in seen:
            seen.add(page.next_cursor)
            page = await self._request("list_tools", cursor=page.next_cursor)
            listed += page.tools
        return listed

    async def _request(self, method: str, *args: Any, **kwargs: Any) -> Any:
        if self._connection is None or self._connection.has_ended:
            self._connection = _Connection(self)
        connection = self._connection
        client = await connection.client()
        from mcp import ConnectionClosedError, SessionNotFoundError

        try:
            async with asyncio.timeout(self.timeout):
                return await getattr(client, method)(*args, **kwargs)
        except Exception as error:
            if isinstance(error, ConnectionClosedError | SessionNotFoundError):
                await connection.close()
            raise self._failure(error) from None

    async def _open(self, stack: contextlib.AsyncExitStack) -> Any:
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        target: Any
        if self._url:
            http = httpx2.AsyncClient(headers=self._headers, timeout=None)
            await stack.enter_async_context(http)
            target = streamable_http_client(
                self._url, http_client=http, keep_open_on_network_error=True
            )
        else:
            program, *arguments = self._command
            target = StdioServerParameters(command=program, args=arguments, env=self._env)
        return await stack.enter_async_context(Client(target, cache=None))

    def _failure(self, error: BaseException) -> ToolError:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            cause = f"no answer within {format_duration(self.timeout)}"
        else:
            cause = scrub(describe(error), [self._url or "", *self._headers.values()])
        return ToolError(f"The MCP server {self.name} failed: {cause}")


class _Connection:
    """The SDK's client must be opened and closed by one task, so a task of its own holds it.

    It closes when nothing refers to its server any more, as after a reload.
    """

    def __init__(self, server: McpServer) -> None:
        self._settled = asyncio.Event()
        self._closing = asyncio.Event()
        self._client: Any = None
        self._failure = f"The MCP server {server.name} was closed."
        self._task = start(self._hold(weakref.proxy(server)))
        loop = asyncio.get_running_loop()
        weakref.finalize(server, _set_from_any_thread, loop, self._closing).atexit = False
        self._task.add_done_callback(lambda _: self._settled.set())

    @property
    def has_ended(self) -> bool:
        return self._closing.is_set() or not is_running(self._task)

    async def client(self) -> Any:
        await self._settled.wait()
        if self._client is None:
            raise ToolError(self._failure)
        return self._client

    async def close(self) -> None:
        self._closing.set()
        if is_running(self._task):
            if self._client is None:
                self._task.cancel()
            await asyncio.wait([self._task])

    async def _hold(self, server: McpServer) -> None:
        try:
            await call(importlib.import_module, "mcp")  # about a second
            async with (
                asyncio.timeout(server.timeout) as connecting,
                contextlib.AsyncExitStack() as stack,
            ):
                self._client = await server._open(stack)
                connecting.reschedule(None)
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            with contextlib.suppress(ReferenceError):
                self._failure = str(server._failure(error))


def _set_from_any_thread(loop: asyncio.AbstractEventLoop, event: asyncio.Event) -> None:
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(event.set)


class _McpTool(Tool):
    def __init__(self, server: McpServer, listed: Any, approval: Policy, idempotent: bool) -> None:
        self._server = server
        self._own_name = listed.name
        self.name = _safe_name(listed.name)
        self.description = listed.description or ""
        self.schema = without_nulls(listed.input_schema)
        self.approval = approval
        self.idempotent = idempotent

    def validate(self, given: dict[str, Any], gated: bool) -> tuple[dict[str, Any], dict[str, Any]]:
        from jsonschema.validators import validator_for  # type: ignore[import-untyped]
        from referencing import Registry

        schema = without_patterns(self.schema)
        # An empty registry, so that a schema cannot make us fetch the addresses it refers to.
        validator = validator_for(schema)(schema, registry=Registry())
        if problems := [
            f"{'.'.join(map(str, error.path))}: {error.message}".removeprefix(": ")
            for error in validator.iter_errors(given)
        ]:
            raise ToolError(f"Invalid arguments: {'; '.join(problems[:10])}")
        arguments = dict(given)
        if gated:  # so that the card, the policy and the server all agree
            for name, inner in self.schema.get("properties", {}).items():
                if isinstance(inner, dict) and "default" in inner and not has_secrets(inner):
                    arguments.setdefault(name, inner["default"])
        return arguments, arguments

    async def run(self, arguments: dict[str, Any]) -> Any:
        result = await self._server._request("call_tool", self._own_name, arguments)
        text = "\n".join(map(_text_of, result.content))
        if result.is_error:
            raise ToolError(text)
        return text or result.structured_content


def _text_of(part: Any) -> str:
    for holder in (part, getattr(part, "resource", None)):
        if isinstance(text := getattr(holder, "text", None), str):
            return text
    return f"[{part.type} {getattr(part, 'uri', 'left out')}]"


def _safe_name(name: str) -> str:
    """MCP allows names that models do not."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
