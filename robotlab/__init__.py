"""Networks of LLM robots and people. docs/public-api.md says which names are public."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robotlab.bus import Bus, BusError
    from robotlab.durations import seconds
    from robotlab.errors import (
        Cancelled,
        ClaimHeld,
        ConfigError,
        Interrupted,
        Refused,
        RobotLabError,
        StoreError,
        Unanswered,
        UsageError,
    )
    from robotlab.hooks import Hook, HookEvent, global_hooks
    from robotlab.memory import Memory
    from robotlab.names import suggest
    from robotlab.network.approval import Approval
    from robotlab.network.context import Context
    from robotlab.network.network import Network
    from robotlab.people.channel import Channel, ChannelMessage, Scripted, Terminal
    from robotlab.people.conversation import Conversation
    from robotlab.people.cyborg import Cyborg
    from robotlab.people.interviewer import Interviewer
    from robotlab.people.live import Question
    from robotlab.people.questions import Decision, Outcome
    from robotlab.results import FlowResult, RobotResult
    from robotlab.robots.robot import Robot
    from robotlab.robots.tools import tool
    from robotlab.run_config import RunConfig
    from robotlab.runtime.bot import Bot
    from robotlab.runtime.pages import Badge, Link, Table, Visit
    from robotlab.runtime.platform import Platform
    from robotlab.runtime.transactions import Transaction

__all__ = [
    "Approval",
    "Badge",
    "Bot",
    "Bus",
    "BusError",
    "Cancelled",
    "Channel",
    "ChannelMessage",
    "ClaimHeld",
    "ConfigError",
    "Context",
    "Conversation",
    "Cyborg",
    "Decision",
    "FlowResult",
    "Hook",
    "HookEvent",
    "Interrupted",
    "Interviewer",
    "Link",
    "Memory",
    "Network",
    "Outcome",
    "Platform",
    "Question",
    "Refused",
    "Robot",
    "RobotLabError",
    "RobotResult",
    "RunConfig",
    "Scripted",
    "StoreError",
    "Table",
    "Terminal",
    "Transaction",
    "Unanswered",
    "UsageError",
    "Visit",
    "global_hooks",
    "seconds",
    "suggest",
    "tool",
]

# Each name is imported when first used, so that the command line starts quickly.
_MODULES = {
    "Approval": "network.approval",
    "Badge": "runtime.pages",
    "Bot": "runtime.bot",
    "Bus": "bus",
    "BusError": "bus",
    "Cancelled": "errors",
    "Channel": "people.channel",
    "ChannelMessage": "people.channel",
    "ClaimHeld": "errors",
    "ConfigError": "errors",
    "Context": "network.context",
    "Conversation": "people.conversation",
    "Cyborg": "people.cyborg",
    "Decision": "people.questions",
    "FlowResult": "results",
    "Hook": "hooks",
    "HookEvent": "hooks",
    "Interrupted": "errors",
    "Interviewer": "people.interviewer",
    "Link": "runtime.pages",
    "Memory": "memory",
    "Network": "network.network",
    "Outcome": "people.questions",
    "Platform": "runtime.platform",
    "Question": "people.live",
    "Refused": "errors",
    "Robot": "robots.robot",
    "RobotLabError": "errors",
    "RobotResult": "results",
    "RunConfig": "run_config",
    "Scripted": "people.channel",
    "StoreError": "errors",
    "Table": "runtime.pages",
    "Terminal": "people.channel",
    "Transaction": "runtime.transactions",
    "Unanswered": "errors",
    "UsageError": "errors",
    "Visit": "runtime.pages",
    "global_hooks": "hooks",
    "seconds": "durations",
    "suggest": "names",
    "tool": "robots.tools",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'robotlab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"robotlab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
