"""Commands as tools, and runs as their results."""

import hashlib
import json
from collections import Counter
from typing import Any

from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations

#: The argument by which a caller can say that a call is a repeat.
KEY = "idempotency_key"
USUAL_WAIT, LONGEST_WAIT = 30, 300
#: MCP allows longer names, but the providers of models do not.
_LONGEST_NAME = 64

WAIT = Tool(
    name="wait_for_run",
    description="Wait for a run that another tool started, and get its outcome. If that is "
    "still `pending`, call this again. A run's id stays good across restarts.",
    input_schema={
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The `id` of an earlier result."},
            "seconds": {
                "type": "number",
                "minimum": 0,
                "maximum": LONGEST_WAIT,
                "default": USUAL_WAIT,
                "description": "The longest to wait. With 0, it only looks.",
            },
        },
        "required": ["id"],
        "additionalProperties": False,
    },
    annotations=ToolAnnotations(read_only_hint=True),
)

_MEANINGS = {
    "pending": f"has not ended, so do not go ahead. Call {WAIT.name} with its id.",
    "approved": "was approved, and has finished.",
    "done": "has finished. It asked for no approval.",
    "rejected": "was rejected. Do not go ahead.",
    "expired": "was not answered in time. Do not go ahead.",
    "undeliverable": "could not reach the people whom it had to ask. Do not go ahead.",
    "cancelled": "was cancelled, or its question was. Do not go ahead.",
    "failed": "has failed. Some of its work may have been done.",
}


def by_tool_name(commands: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """A name that could mean two commands is given to neither."""
    plain = [command["name"].replace(" ", "_") for command in commands]
    uses, named = Counter([WAIT.name, *plain]), {}
    for name, command in zip(plain, commands, strict=True):
        if uses[name] > 1 or len(name) > _LONGEST_NAME:
            digest = hashlib.sha256(command["name"].encode()).hexdigest()[:8]
            name = f"{name[: _LONGEST_NAME - 9]}_{digest}"
        named[name] = command
    return named


def takes_key(command: dict[str, Any]) -> bool:
    """Unless the command has an argument of that name itself."""
    return KEY not in command["schema"]["properties"]


def tool_for(name: str, command: dict[str, Any]) -> Tool:
    schema = command["schema"]
    if takes_key(command):
        hint = "Optional. Calls with the same key start one run, however often they are made."
        key = {KEY: {"type": "string", "description": hint}}
        schema = schema | {"properties": schema["properties"] | key}
    title = f"/{command['name']}"
    return Tool(
        name=name,
        title=title,
        description=command["summary"] or f"Run {title}.",
        input_schema=schema,
    )


def result_of(state: dict[str, Any]) -> CallToolResult:
    lines = [f"Run {state['id']} {_MEANINGS[state['outcome']]}"]
    if state.get("already_started"):
        lines.append(f"An earlier call started it at {state['created_at']}, so none was added.")
    lines += [f"It waits for {what}" for what in state["waiting_for"]]
    # Some clients show the model only the text, and others only the structured content.
    state = {"summary": "\n".join(lines), **state}
    texts = [state["summary"], json.dumps(state, ensure_ascii=False)]
    return CallToolResult(
        content=[TextContent(text=text) for text in texts],
        structured_content=state,
        is_error=state["outcome"] == "failed",
    )


def error_result(message: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=message)], is_error=True)
