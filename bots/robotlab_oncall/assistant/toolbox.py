"""The tools and the MCP servers that the settings name."""

import asyncio
import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import SecretStr

from robotlab import Robot, UsageError, tool
from robotlab.robots import McpServer, ToolError
from robotlab_oncall.assistant.settings import Assistant


class _Server(McpServer):
    """A robot works on without a server that is down, and people must hear that it did."""

    #: Why its tools could not be listed, the last time.
    problem = ""

    async def tools(self) -> list[Any]:
        try:
            listed = await super().tools()
        except ToolError as error:
            self.problem = str(error)
            raise
        self.problem = ""
        return listed


class Toolbox:
    """Made once for each load of the settings, so that servers stay connected."""

    def __init__(self, chosen: Assistant) -> None:
        self.chosen = chosen
        self.functions = [_function(name, chosen.read_only) for name in chosen.tools]
        self.servers = [
            _Server(
                name,
                command=server.command,
                env=_plain(server.env),
                url=server.url.get_secret_value() if server.url else None,
                headers=_plain(server.headers),
                idempotent=server.read_only,
            )
            for name, server in chosen.mcp.items()
        ]
        # This refuses a function that is no tool, and a name in `read_only` that is none of them.
        Robot(chosen.name, local_tools=self.functions, tools=chosen.read_only)

    async def try_servers(self) -> list[str]:
        async def try_one(server: McpServer) -> str:
            try:
                await server.tools()
            except (ToolError, UsageError) as error:
                return f"oncall.assistant.mcp.{server.name}: {error}"
            finally:
                await server.close()
            return ""

        return list(filter(None, await asyncio.gather(*map(try_one, self.servers))))

    @property
    def problems(self) -> list[str]:
        return [server.problem for server in self.servers if server.problem]

    @property
    def may_have_fixes(self) -> bool:
        return bool(self.servers) or len(self.functions) > len(self.chosen.read_only)


def _function(name: str, read_only: list[str]) -> Callable[..., Any]:
    if ":" not in name:
        raise UsageError(f'Write {name!r} as "module:function", such as "ops_tools:restart".')
    try:
        found: Callable[..., Any] = pkgutil.resolve_name(name)
    except Exception as error:
        raise UsageError(f"The tool {name} does not import. {error!r}") from error
    return tool(found, idempotent=True) if getattr(found, "__name__", "") in read_only else found


def _plain(secrets: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name: secret.get_secret_value() for name, secret in secrets.items()}
