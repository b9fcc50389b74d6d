"""One tool call: validate it, get it approved, run it, and say what came of it."""

import copy
import functools
import json
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from robotlab import limits
from robotlab.calling import awaited
from robotlab.cancellation import is_cancelled
from robotlab.errors import Cancelled, Interrupted, StoreError, UsageError, describe
from robotlab.members.hooks import HookEvent, HookRegistry, run_hooks
from robotlab.members.member import Member
from robotlab.members.results import as_text
from robotlab.members.run_config import RunConfig
from robotlab.names import suggest
from robotlab.questions.model import Decision
from robotlab.robots.errors import ToolError
from robotlab.robots.gates import Policy, gate_for, write_card
from robotlab.robots.masking import mask
from robotlab.robots.tools import Tool
from robotlab.scope import current_scope
from robotlab.secrets import MASK, scrub
from robotlab.text import join_names

log = logging.getLogger("robotlab")


class _NotApproved(Exception):
    """The gate stayed shut. The message is for the model."""


def parse_arguments(text: str | None) -> dict[str, Any] | None:
    """None if the model wrote anything but a JSON object. Some write nothing for no arguments."""
    try:
        arguments = json.loads(text) if text and text.strip() else {}
        # Python also reads NaN and halves of characters, which can be neither stored nor sent.
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


@dataclass(kw_only=True)
class ToolAccess:
    """What the tool calls of one exchange with a model share."""

    robot: Member
    config: RunConfig
    hooks: list[HookRegistry]
    #: The tools that this run may use.
    tools: dict[str, Tool]
    #: The robot's own tools, allowed or not: a refused call may hold a secret too.
    attached: dict[str, Tool]
    #: The robot's own gates, by tool.
    policies: Mapping[str, Policy]
    refusals: Counter[str] = field(default_factory=Counter)

    def policies_for(self, tool: Tool) -> list[Policy]:
        """The robot's, if it has one, and then the tool's own."""
        added = self.policies.get(tool.name, self.policies.get("*"))
        return [tool.approval] if added is None else [added, tool.approval]

    def schema_of(self, name: str) -> dict[str, Any]:
        tool = self.tools.get(name) or self.attached.get(name)
        return tool.schema if tool else {}


class ToolCall:
    def __init__(self, exchange: ToolAccess, name: str, given: dict[str, Any] | None) -> None:
        self._exchange = exchange
        self._name = name
        self._given = given
        self._shown, self._secrets = mask(given or {}, exchange.schema_of(name))
        self._approved_by: list[str] = []
        self._has_run = False

    async def make(self) -> dict[str, Any]:
        """Returns the call's entry for `RobotResult.tool_calls`, which holds no secret."""
        status, text = await self._outcome()
        record = {
            "name": self._name,
            "arguments": self._shown,
            "status": status,
            "result": text,
            "approved_by": self._approved_by,
        }
        if on_tool_result := self._exchange.config.on_tool_result:
            await awaited(on_tool_result(copy.deepcopy(record)))
        return record

    async def _outcome(self) -> list[str]:
        scope = current_scope()
        try:
            tool, arguments = self._validate()
            for policy in self._exchange.policies_for(tool):
                await self._pass_gate(policy, arguments)
        except ToolError as error:
            outcome = ["failed", _fit(f"Error: {error}")]
        except _NotApproved as refusal:
            outcome = ["refused", f"{self._name} was not run. {refusal}"]
        else:
            # The wait for approval is over before this step begins: waiting is not running.
            return await scope.step(
                "run", lambda: self._run(tool, arguments), idempotent=tool.idempotent
            )
        if scope.has_begun("run"):
            # It was running when the process died, so "not run" may be untrue. The step knows.
            outcome = await scope.step("run", functools.partial(awaited, outcome))
        return outcome

    def _validate(self) -> tuple[Tool, dict[str, Any]]:
        tools = self._exchange.tools
        if self._name not in tools:
            raise ToolError(f"There is no tool called {self._name!r}. {suggest(self._name, tools)}")
        current_scope().name_step(self._name)  # only now, since the model may write anything
        if self._given is None:
            raise ToolError("The arguments must be one JSON object.")
        if MASK in self._secrets:
            raise ToolError(f"{MASK} stands for a secret that is not kept. Pass the real value.")
        tool = tools[self._name]
        gated = any(policy is not None for policy in self._exchange.policies_for(tool))
        with self._failing_as(ToolError):
            arguments, as_json = tool.validate(self._given, gated)
        self._shown, _ = mask(as_json, tool.schema)
        self._secrets += _secret_values(arguments)  # defaults, which the model did not send
        return tool, arguments

    async def _pass_gate(self, policy: Policy, arguments: dict[str, Any]) -> None:
        scope = current_scope()
        with self._failing_as(_NotApproved, "Its approval could not be asked for: "):
            gate = await gate_for(policy, arguments)
        card = write_card(self._shown) if gate else None
        # The code may have changed since the question was put. An answer covers only what was
        # shown, and a gate that has since been taken away must not turn a "no" into a "yes".
        if scope.record_value("card", lambda: card) != card:
            raise _NotApproved("Its arguments or its approval rule changed while it waited.")
        if gate is None or card is None:
            return
        if self._exchange.refusals[self._name] >= (self._exchange.config.max_refusals or 0):
            raise _NotApproved("It has been refused too often, so nobody was asked. Stop trying.")
        with self._failing_as(_NotApproved, "Its approval could not be asked for: "):
            decision = await gate.ask(self._exchange.robot.name, self._name, card)
        if not decision:
            raise _NotApproved(_explain(decision))
        self._approved_by = list(dict.fromkeys([*self._approved_by, *decision.by]))

    async def _run(self, tool: Tool, arguments: dict[str, Any]) -> list[str]:
        if is_cancelled():
            raise Cancelled("the run was cancelled")

        async def work(_: HookEvent) -> str:
            if self._has_run and self._approved_by:
                raise UsageError(f"A hook tried to run {self._name} twice on one approval.")
            self._has_run = True
            with self._failing_as(ToolError):
                return str(scrub(_text(await tool.run(arguments)), self._secrets))

        # Callbacks and hooks get a copy, so they cannot change what was approved.
        if on_tool_call := self._exchange.config.on_tool_call:
            call = {"name": self._name, "arguments": copy.deepcopy(self._shown)}
            await awaited(on_tool_call(call))
        try:
            result = await run_hooks(
                "tool_call",
                self._exchange.hooks,
                work,
                robot=self._exchange.robot,
                tool_name=self._name,
                arguments=copy.deepcopy(self._shown),
                approved_by=list(self._approved_by),
            )
        except ToolError as error:
            return ["failed", _fit(f"Error: {error}")]
        return ["done", _fit(_text(result))]

    @contextmanager
    def _failing_as(self, kind: type[Exception], prefix: str = "") -> Iterator[None]:
        """Turn a failure into something to tell the model, with no secret in it."""
        try:
            yield
        except (Interrupted, StoreError):
            raise  # the model must not guess what happened, or try again
        except Exception as error:
            message = prefix + scrub(describe(error), self._secrets)
            if not isinstance(error, ToolError):
                # A traceback would repeat the message as it was before scrubbing.
                trace = not self._secrets and log.isEnabledFor(logging.DEBUG)
                log.warning("The tool %s failed. %s", self._name, message, exc_info=trace)
            raise kind(message) from (None if self._secrets else error)


def _explain(decision: Decision) -> str:
    because = f": {decision.reason}" if decision.reason else "."
    if decision.status == "rejected":
        return f"It was rejected by {join_names(decision.by)}{because}"
    return f"Its approval ended as {decision.status}{because}"


def _secret_values(arguments: Mapping[str, Any]) -> list[str]:
    holders = [value for value in arguments.values() if hasattr(value, "get_secret_value")]
    return [str(holder.get_secret_value()) for holder in holders]


def _text(value: Any) -> str:
    if value is None:
        return "Done."  # some providers refuse an empty result
    return str(value.model_dump_json()) if hasattr(value, "model_dump_json") else as_text(value)


def _fit(text: str) -> str:
    """The text as it can be sent: of a bounded length, and without undecodable file names."""
    text = text.encode(errors="replace").decode()
    if len(text) <= limits.TEXT_LENGTH:
        return text
    return (
        f"{text[: limits.TEXT_LENGTH]}\n[cut: {len(text) - limits.TEXT_LENGTH:,} more characters]"
    )
