"""A slash command, which runs a function with typed arguments, or a network with a message."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

from robotlab.bot.arguments import Arguments
from robotlab.bot.command_forms import WrongArguments, form_for, whole_form
from robotlab.bot.completion import Completer, Completions
from robotlab.bot.triggers.base import Trigger, network_of
from robotlab.calling import call, is_async
from robotlab.connector import CommandInfo, Form, FormField, Parameter
from robotlab.errors import Refused, UsageError
from robotlab.names import suggest
from robotlab.network.context import Context
from robotlab.network.network import Network
from robotlab.people.awaiting import all_awaited
from robotlab.registry import Workflow
from robotlab.replay.run_scope import RunScope
from robotlab.scope import Call, current_scope
from robotlab.services import people
from robotlab.services.starting import RunInput
from robotlab.services.views.progress import DECLINED
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import encode

#: The commit within which a command's `check` is running.
checking_var: ContextVar[UnitOfWork | None] = ContextVar("checking", default=None)


@dataclass(frozen=True, kw_only=True)
class SlashCommand(Trigger):
    summary: str
    #: None for a network.
    arguments: Arguments | None = None
    check: Callable[..., object] | None = None
    completions: Completions | None = None
    agents: bool = True

    @property
    def label(self) -> str:
        return f"/{self.name}"

    @property
    def help(self) -> str:
        return f"{self.label} {self.info.usage}".strip() + f"  {self.summary}{self._tip}"

    @property
    def _tip(self) -> str:
        names = self.completions.names if self.completions else []
        return f" Type ? as {' or '.join(names)} for suggestions." if names else ""

    @property
    def secret_names(self) -> Collection[str]:
        return self.arguments.secrets if self.arguments else ()

    def check_names(self, params: Collection[str]) -> None:
        known = [parameter.name for parameter in self.info.parameters]
        for name in params if self.arguments else ():
            if name not in known:
                raise UsageError(f"{self.label} has no argument {name!r}. {suggest(name, known)}")

    @property
    def info(self) -> CommandInfo:
        usage, parameters = "[message]", [Parameter("message", "text", False)]
        if self.arguments:
            completed = self.completions.names if self.completions else []
            usage = self.arguments.usage
            parameters = [
                replace(one, completes=one.name in completed) for one in self.arguments.parameters
            ]
        return CommandInfo(
            self.name, self.summary, usage, parameters, private=self.workflow.private
        )

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of its arguments."""
        if self.arguments:
            return self.arguments.schema
        return {"type": "object", "properties": {"message": {"type": "string"}}}

    def parse(self, uow: UnitOfWork, by: str | None, text: str, params: dict[str, Any]) -> RunInput:
        if (arguments := self.arguments) is None:
            return super().parse(uow, by, text, params)
        given = None
        try:
            given = arguments.split(text) | params
            values = arguments.convert(given)
            for name in filter(values.__contains__, arguments.people):
                values[name] = self._convert(uow, name, values[name])
            shown = arguments.as_json(values)
            if self.check:
                context = copy_context()
                context.run(checking_var.set, uow)
                context.run(self.check, by, **arguments.defaults | values)
        except UsageError as error:
            form = None
            if given is not None:
                convert = partial(self._convert, uow)
                form = form_for(self.name, arguments, given, str(error), convert, bool(params))
            raise WrongArguments(str(error), f"{self.label} {arguments.usage}", form) from None
        secrets = {name: given[name] for name in arguments.secrets if name in given}
        if secrets or params:
            text = " ".join(f"{name}={value}" for name, value in shown.items())
        return RunInput(f"{self.label} {text}".strip(), text.strip(), encode(shown), secrets)

    def form(self, uow: UnitOfWork, given: Mapping[str, str] | None = None) -> Form:
        """All of its arguments. With `given`, each has its value and what is wrong with that."""
        if self.arguments:
            return whole_form(self.name, self.arguments, given, partial(self._convert, uow))
        value = (given or {}).get("message", "")
        field = FormField(
            name="message", label="Message", required=False, multiline=True, value=value
        )
        return Form(title=self.label, fields=[field], command=self.name)

    def _convert(self, uow: UnitOfWork, name: str, typed: Any) -> Any:
        assert self.arguments
        if name in self.arguments.people:
            return people.find_listed(uow.directory, str(typed).rstrip(",:"))
        return self.arguments.convert_one(name, typed)


def function_command(
    name: str,
    function: Callable[..., Any],
    allow: Sequence[str],
    room: str | None,
    idempotent: bool,
    check: Callable[..., object] | None,
    private: bool,
    complete: Mapping[str, Completer],
    agents: bool,
) -> SlashCommand:
    _check_name(name)
    if private and room:
        raise ValueError(
            f"The command {name} is private, so it has no room. Give one or the other."
        )
    arguments = Arguments(function)

    async def run(ctx: Context) -> Any:
        secrets = cast(RunScope, current_scope()).run.secrets
        given = {name: value for name, value in ctx.params.items() if value is not None}
        values = arguments.convert(given | secrets)
        for name in filter(values.__contains__, arguments.people):
            values[name] = await ctx.person(values[name])
        with nullcontext() if is_async(function) else all_awaited(ctx):
            result = await call(function, ctx, **values)
        return await _decline(result) if isinstance(result, Refused | UsageError) else result

    run.__wrapped__ = function  # type: ignore[attr-defined]
    network = network_of(name, name, run, idempotent)
    return SlashCommand(
        workflow=Workflow(name, network, room, private=private),
        allow=allow,
        summary=(inspect.getdoc(function) or "").partition("\n")[0],
        arguments=arguments,
        check=check,
        agents=agents,
        completions=Completions(name, arguments, complete),
    )


async def _decline(why: Exception) -> str:
    """An error that is returned is a reply and no failure, which a page shows as a refusal."""
    scope = cast(RunScope, current_scope())

    def note(uow: UnitOfWork) -> None:
        uow.audit(DECLINED, by=scope.run.requester, run=scope.run.id)

    await scope.transact(DECLINED, note, Call(note))
    return str(why)


def network_command(
    name: str, network: Network, allow: Sequence[str], room: str | None, summary: str | None
) -> SlashCommand:
    _check_name(name)
    summary = summary or f"Run the {network.name} network."
    return SlashCommand(workflow=Workflow(name, network, room), allow=allow, summary=summary)


def _check_name(name: str) -> None:
    """The names that both Slack and Discord accept."""
    word = "[a-z0-9][a-z0-9_-]{0,30}"
    if not isinstance(name, str) or not re.fullmatch(f"{word}( {word}){{0,2}}", name):
        raise ValueError(
            f"{name!r} cannot name a command. Use up to 31 lower-case letters, digits, "
            '"-" and "_", without the "/". A sub-command has two or three such words.'
        )
