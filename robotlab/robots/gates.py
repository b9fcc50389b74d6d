"""Who must approve a tool call, and what they are shown."""

import json
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias, get_args

from robotlab.calling import call
from robotlab.durations import Duration, optional_seconds
from robotlab.errors import UsageError
from robotlab.people import asking
from robotlab.people.asking import Audience, Escalation
from robotlab.questions.model import Decision, Priority


@dataclass(frozen=True)
class Gate:
    """An approval that needs more said than its audience. The fields are `ctx.approve`'s."""

    to: Audience
    _: KW_ONLY
    quorum: int = 1
    timeout: Duration | None = None
    escalate: Escalation = ()
    remind: Duration | None = None
    allow_requester: bool = False
    priority: Priority = "routine"
    #: What the call is for. It is shown under the question.
    about: str = ""

    def __post_init__(self) -> None:
        # A mistake should show when the tool is defined, not when it is urgently needed.
        asking.plan_steps(self.to, self.escalate)
        optional_seconds(self.timeout)
        optional_seconds(self.remind)
        if type(self.quorum) is not int or self.quorum < 1:
            raise UsageError(f"quorum must be a whole number, 1 or more, not {self.quorum!r}.")
        if self.priority not in get_args(Priority):
            raise UsageError(
                f"There is no priority {self.priority!r}. Use routine, urgent or page."
            )

    async def ask(self, robot: str, tool: str, card: str) -> Decision:
        return await asking.approve(
            f"May {robot} run {tool}?\n{self.about}".strip(),
            detail=card,
            to=self.to,
            quorum=self.quorum,
            timeout=self.timeout,
            escalate=self.escalate,
            remind=self.remind,
            allow_requester=self.allow_requester,
            priority=self.priority,
            name="approval",
        )


#: A function is given the validated arguments as keywords, and returns one of the others.
Policy: TypeAlias = "Audience | Gate | Callable[..., Any] | None"


def check_policy(policy: Policy) -> None:
    if not callable(policy):
        _as_gate(policy)


def by_tool(approval: "Policy | Mapping[str, Policy]") -> dict[str, Policy]:
    """The key "*" stands for each tool that is not named."""
    policies = dict(approval) if isinstance(approval, Mapping) else {"*": approval}
    for policy in policies.values():
        check_policy(policy)
    return policies


async def gate_for(policy: Policy, arguments: dict[str, Any]) -> Gate | None:
    return _as_gate(await call(policy, **arguments) if callable(policy) else policy)


def write_card(shown: dict[str, Any]) -> str:
    """One line per argument. No value can fake a line, or hide behind invisible characters."""
    lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in shown.items()]
    visible = ("".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines)
    return "\n".join(visible) or "(no arguments)"


def _as_gate(value: Any) -> Gate | None:
    # Only None means "no approval". False, "" and [] are more likely slips, and are refused.
    if value is None or isinstance(value, Gate):
        return value
    if value == "":
        raise UsageError("An approval needs an audience. Give a name, or None for no approval.")
    return Gate(value)
