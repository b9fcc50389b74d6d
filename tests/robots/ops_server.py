"""An MCP server for the tests. Run as a script, it serves over stdio."""

import asyncio
import os

from mcp.server import MCPServer
from pydantic import SecretStr


def build():
    server = MCPServer("ops", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool(name="slots.drop")
    def drop(slot: str, password: SecretStr, force: bool = False) -> str:
        return f"dropped {slot} force={force} with {len(password.get_secret_value())} letters"

    @server.tool()
    def whoami() -> str:
        return f"{os.getpid()} {os.environ.get('TEAM')}"

    @server.tool()
    async def misbehave(how: str) -> str:
        if how == "die":
            os._exit(1)
        if how == "hang":
            await asyncio.Event().wait()
        raise ValueError(how)

    return server


if __name__ == "__main__":
    build().run()
