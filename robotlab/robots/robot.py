"""A member whose answers come from a language model."""

import contextlib
import inspect
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from robotlab.calling import call
from robotlab.errors import UsageError
from robotlab.members.assignment import current_assignment
from robotlab.members.hooks import Hook, HookEvent, HookRegistry, run_hooks
from robotlab.members.member import Member
from robotlab.members.results import FlowResult, RobotResult, as_text
from robotlab.members.run_config import Allowlist, RunConfig
from robotlab.robots.exchange import Exchange
from robotlab.robots.gates import Policy, by_tool
from robotlab.robots.grants import Grant, Toolbox, grant_var
from robotlab.robots.history import History, MemoryHistories
from robotlab.robots.images import WithImages
from robotlab.robots.mcp_server import McpServer
from robotlab.robots.settings import combine
from robotlab.robots.templates import Template
from robotlab.robots.tools import FunctionTool
from robotlab.robots.turn import Message
from robotlab.scope import current_scope

if TYPE_CHECKING:
    from pydantic import BaseModel

    from robotlab.members.bus import Bus
    from robotlab.members.memory import Memory

log = logging.getLogger("robotlab")


class Robot(Member):
    """`settings` are fields of `RunConfig`, such as `model`. They win over `config`.

    `approval` gates its tools as an `McpServer`'s does. A tool's own gate must be passed as well.
    `system_prompt` is plain text, which follows the `template`. `context` has the template's
    variables, or is a function that returns them.
    """

    def __init__(
        self,
        name: str,
        *,
        system_prompt: str = "",
        template: str | os.PathLike[str] | None = None,
        context: Mapping[str, Any] | Callable[[], Any] | None = None,
        local_tools: Sequence[Callable[..., Any]] = (),
        mcp_servers: Sequence[McpServer] = (),
        approval: "Policy | Mapping[str, Policy]" = None,
        output: "type[BaseModel] | None" = None,
        description: str = "",
        config: RunConfig | None = None,
        bus: "Bus | None" = None,
        memory: "Memory | Mapping[str, Any] | None" = None,
        **settings: Any,
    ) -> None:
        if not isinstance(local_tools, list | tuple) or not isinstance(mcp_servers, list | tuple):
            raise UsageError("local_tools and mcp_servers each take a list.")
        if output is not None and not hasattr(output, "model_validate_json"):
            raise UsageError(f"output must be a pydantic model class, not {output!r}.")
        self.system_prompt = system_prompt
        self.output = output
        self._policies = by_tool(approval)
        self.hooks = HookRegistry()
        self._template = None if template is None else Template(template)
        self._context = context
        self.description = description or (self._template.description if self._template else "")
        base = self._template.config if self._template else RunConfig()
        self.config = base.merge(config).merge(RunConfig(**settings))
        self._toolbox = Toolbox(name, map(FunctionTool, local_tools), mcp_servers)
        self._own_names = Grant(self.config.tools, self.config.mcp)
        self._toolbox.check(self._own_names)
        # A gate on a misspelt name would leave the real tool open.
        gated = [name for name, one in self._policies.items() if name != "*" and one is not None]
        self._gated_names = Grant(tuple(gated) or None)
        self._toolbox.check(self._gated_names)
        self._histories = MemoryHistories()
        self._gave_hint = False
        super().__init__(name, bus=bus, memory=memory)  # last, so a mistake joins no bus

    async def run(
        self,
        message: Any,
        *,
        conversation: str | None = None,
        on_content: Callable[[str], Any] | None = None,
        tools: Allowlist | None = None,
        mcp: Allowlist | None = None,
        config: RunConfig | None = None,
        params: Mapping[str, Any] | None = None,
        **variables: Any,
    ) -> RobotResult:
        """Answer one message. Other keywords, and `params`, are the template's variables.

        Each of the result's `tool_calls` has `name`, `arguments`, `status` ("done", "failed" or
        "refused"), `result` and `approved_by`. A failed run adds nothing to the history.
        """
        asked = Grant.of(tools, mcp)
        self._toolbox.check(asked)
        assignment = current_assignment()
        layers = [
            assignment.config if assignment else None,
            config,
            RunConfig(on_content=on_content),
        ]
        outer = [layer for layer in layers if layer]
        hooks = [assignment.hooks, self.hooks] if assignment else [self.hooks]

        grant = (grant_var.get() or Grant()) & asked
        for layer in outer:
            grant &= Grant(layer.tools, layer.mcp)
        if assignment:
            grant &= Grant.of(assignment.tools, assignment.mcp)
            if assignment.tools == "none":
                self._hint_once(assignment.task)

        async def work(event: HookEvent) -> RobotResult:
            if not event.config.model:
                raise UsageError(
                    f"The robot {self.name} has no model. Give it one, such as "
                    'model="ollama_chat/qwen3", or set one in its network\'s config.'
                )
            allowed = grant & Grant(event.config.tools, event.config.mcp)
            exchange = Exchange(
                robot=self,
                config=event.config,
                hooks=hooks,
                history=self._history(conversation),
                system_prompt=await self._system_prompt(event.params),
                tools=await self._toolbox.open(
                    allowed, [self._own_names, self._gated_names, asked]
                ),
                attached=self._toolbox.local,
                output=self.output,
                images=message.images if isinstance(message, WithImages) else (),
                policies=self._policies,
            )
            token = grant_var.set(grant)
            try:
                return await exchange.answer(as_text(event.message))
            finally:
                grant_var.reset(token)

        async def hooked() -> RobotResult:
            outcome = await run_hooks(
                "robot_run",
                hooks,
                work,
                robot=self,
                message=message,
                params={**variables, **(params or {})},
                memory=self._memory_in_use,
                config=combine(self.config, *outer),
            )
            return RobotResult.of(self.name, outcome)

        # The message is no part of the name: a reworded prompt must not repeat the tool calls.
        name = f"robot {self.name}" + (f" in {conversation}" if conversation else "")
        scope = current_scope()
        given = scope.member_call(message, {**variables, **(params or {})})
        return self.revive(
            await scope.step(name, hooked, kind="robot", idempotent=True, call=given)
        )

    def extract_run_context(self, result: FlowResult) -> dict[str, Any]:
        """A run's parameters are data. One named like a keyword of `run` goes under `params`."""
        context = super().extract_run_context(result)
        if clashing := {name: context.pop(name) for name in _KEYWORDS & context.keys()}:
            context["params"] = clashing
        assignment = current_assignment()
        if assignment and assignment.tools not in ("none", "inherit"):
            # Names that the task gave this very robot have to exist, on its MCP servers too.
            context |= {"tools": assignment.tools, "mcp": assignment.mcp}
        return context

    def check_task(self, tools: Allowlist, mcp: Allowlist) -> None:
        """Raise `ValueError` for a name that is unknown even without connecting to a server."""
        self._toolbox.check(Grant.of(tools, mcp))

    def revive(self, result: RobotResult) -> RobotResult:
        is_own = result.robot_name == self.name and result.stop_reason is not None
        if self.output and is_own and not isinstance(result.value, self.output):
            # From the text, because a dump loses aliases and secrets. A hook may have changed it.
            with contextlib.suppress(ValueError):
                value = self.output.model_validate_json(result.last_text_content)
                return replace(result, value=value)
        return result

    def spawn(self, name: str, *, config: RunConfig | None = None, **options: Any) -> "Robot":
        """A new robot on the same bus, with the same model unless it is given another.

        It has none of this one's tools.
        """
        own = self.config
        model = RunConfig(model=own.model, api_base=own.api_base, api_key=own.api_key)
        return Robot(name, config=model.merge(config), bus=self.with_bus().bus, **options)

    def on(self, hook: Hook | type[Hook], context: Mapping[str, Any] | None = None) -> Self:
        """Add a hook for this robot's runs, model calls and tool calls."""
        self.hooks.on(hook, context)
        return self

    async def history(self, conversation: str | None = None) -> list[Message]:
        """The messages that the next run in this conversation will start from."""
        exchanges = await self._history(conversation).exchanges()
        return [message for exchange in exchanges for message in exchange]

    async def clear_history(self, conversation: str | None = None) -> None:
        history = self._history(conversation)
        await current_scope().step(f"clear history {self.name}", history.clear, idempotent=True)

    async def close(self) -> None:
        """Disconnect from the MCP servers. A later run connects again."""
        for server in self._toolbox.servers.values():
            await server.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    def _history(self, conversation: str | None) -> History:
        scope, assignment = current_scope(), current_assignment()
        if conversation is None:
            conversation = scope.conversation or (assignment.conversation if assignment else "")
        store = self._histories if scope.histories is None else scope.histories
        return History(store, self.name, str(conversation))

    async def _system_prompt(self, params: Mapping[str, Any]) -> str:
        if self._template is None:
            return self.system_prompt
        context = await call(self._context) if callable(self._context) else self._context
        rendered = self._template.render({**(context or {}), **params})
        return f"{rendered}\n\n{self.system_prompt}".strip()

    def _hint_once(self, task: str) -> None:
        if (self._toolbox.local or self._toolbox.servers) and not self._gave_hint:
            self._gave_hint = True
            log.warning(
                "The robot %s has tools, but the task %s allows none. To allow them, give the "
                'task tools="inherit" or a list of names, and for MCP servers mcp= too.',
                self.name,
                task,
            )


_KEYWORDS = inspect.signature(Robot.run).parameters.keys() - {"message", "variables"}
