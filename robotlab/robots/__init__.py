"""Robots and their tools. `Robot` and `tool` are imported from `robotlab`; the rest from here."""

from robotlab.robots.errors import LimitReached, ModelError, ToolError
from robotlab.robots.gates import Gate
from robotlab.robots.mcp_server import McpServer
from robotlab.robots.tools import ask_person

__all__ = ["Gate", "LimitReached", "McpServer", "ModelError", "ToolError", "ask_person"]
