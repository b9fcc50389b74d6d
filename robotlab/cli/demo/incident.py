"""The demo's incident assistant: tools that touch nothing, and a model that follows a script."""

import json
from typing import Any

from robotlab import Hook, HookEvent


def recent_deploys(service: str) -> str:
    """List a service's latest deploys."""
    return f"(simulated) {service} v42 went out 4 minutes before the alert."


def restart(service: str) -> str:
    """Restart a service."""
    return f"(simulated) {service} is up again."


class SimulatedAssistant(Hook):
    """It looks at the deploys, and proposes a restart once that tool is on offer."""

    async def around_model_call(self, event: HookEvent, proceed: Any) -> Any:
        if event.robot.name != "assistant":
            return await proceed()
        last = event.messages[-1]
        if last["role"] == "tool":
            return f"(simulated model) The tool said: {last['content']}"
        if not event.tools:
            return "## Summary\n\n(simulated model) A real one would tell the story here."
        is_asked = "The message that you are to answer" in last["content"]
        name = "recent_deploys" if is_asked else event.tools[-1]
        function = {"name": name, "arguments": json.dumps({"service": "checkout"})}
        calls = [{"id": "call_1", "type": "function", "function": function}]
        return {
            "message": {"role": "assistant", "content": "", "tool_calls": calls},
            "stop_reason": "tool_calls",
            "input_tokens": 0,
            "output_tokens": 0,
            "cost": 0.0,
        }
