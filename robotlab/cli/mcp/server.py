"""The MCP server. The runs are the platform's, so nothing is lost when this process ends."""

import asyncio
import hashlib
import json
import os
from contextlib import aclosing, suppress
from importlib.metadata import version
from typing import Any

import jsonschema  # type: ignore[import-untyped]
from cachetools import TTLCache
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from robotlab.cli.mcp import tools
from robotlab.cli.mcp.api import Api, Unreachable
from robotlab.cli.output import remark
from robotlab.errors import RobotLabError, UsageError
from robotlab.ids import new_id
from robotlab.names import suggest

#: Seconds. Clients commonly give up on a call after a minute.
_FIRST_WAIT = 20
#: Seconds for which the same call is taken for a repeat of one that got no result.
_REPEAT_WINDOW = 600
_INSTRUCTIONS = (
    "Each tool runs a command of the team's chat-ops bot, which may ask people for approval. "
    f"While a result's `outcome` is `pending`, call {tools.WAIT.name} with its `id`. Only the "
    "outcome `approved` is an approval. People answer in chat, and you cannot answer for them."
)


async def serve(url: str) -> None:
    async with aclosing(Api(url, os.getenv("ROBOTLAB_TOKEN", ""))) as api:
        server, check = server_for(api), asyncio.create_task(_report_trouble(api))
        try:
            async with stdio_server() as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            check.cancel()


def server_for(api: Api) -> Server[Any]:
    handlers = _Handlers(api)
    return Server(
        "robotlab",
        version=version("robotlab-chatops"),
        instructions=_INSTRUCTIONS,
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )


async def _report_trouble(api: Api) -> None:
    """For the client's log. The process stays, so that each request can be told the cause too."""
    try:
        await api.commands()
    except RobotLabError as error:
        remark(f"Error: {error}")


class _Handlers:
    def __init__(self, api: Api) -> None:
        self._api = api
        #: The idempotency keys of the calls that have had no result, by those calls' digests.
        self._unanswered: TTLCache[bytes, str] = TTLCache(10_000, _REPEAT_WINDOW)

    async def list_tools(self, context: object, params: object) -> types.ListToolsResult:
        try:
            commands = tools.by_tool_name(await self._api.commands())
        except RobotLabError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        found = [tools.tool_for(name, command) for name, command in commands.items()]
        return types.ListToolsResult(tools=[*found, tools.WAIT])

    async def call_tool(
        self, context: object, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        arguments = dict(params.arguments or {})
        try:
            if params.name == tools.WAIT.name:
                return tools.result_of(await self._wait(arguments))
            return tools.result_of(await self._start(params.name, arguments))
        except RobotLabError as error:
            return tools.error_result(str(error))

    async def _start(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        commands = tools.by_tool_name(await self._api.commands())  # A reload may have changed them.
        if (command := commands.get(name)) is None:
            hint = suggest(name, [*commands, tools.WAIT.name])
            raise UsageError(f"This token has no tool {name[:70]!r}. {hint}")
        chosen = arguments.pop(tools.KEY, None) if tools.takes_key(command) else None
        call = _digest([command["name"], arguments, chosen])
        key = _digest(chosen).hex() if chosen else self._unanswered.get(call) or new_id("mcp", 26)
        self._unanswered[call] = key
        try:
            state, is_new = await self._api.start(command["name"], arguments, key)
        except Unreachable as error:
            raise Unreachable(
                f"{error} The run may have started. The same call again will not start a second."
            ) from None
        if not state["ended"]:
            with suppress(RobotLabError):  # It has started, so the caller must get its id.
                state = await self._api.state(state["id"], _FIRST_WAIT, until="waiting")
        self._unanswered.pop(call, None)
        return state | {"already_started": not is_new}

    async def _wait(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            jsonschema.validate(arguments, tools.WAIT.input_schema)
        except jsonschema.ValidationError as error:
            raise UsageError(
                ": ".join([*map(str, error.path), f"{error.message[:200]}."])
            ) from None
        run = arguments["id"].strip()
        try:
            return await self._api.state(run, arguments.get("seconds", tools.USUAL_WAIT))
        except Unreachable as error:
            raise Unreachable(f"{error} No run is lost by that: ask for {run} again.") from None


def _digest(value: Any) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()
