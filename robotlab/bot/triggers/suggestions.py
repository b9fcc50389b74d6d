"""A "?" in place of an argument lists its values, for services that cannot complete as one types.

It is a private run of its own, since a completer may be slow and must not hold up a commit.
"""

from dataclasses import dataclass
from typing import Any, cast

from robotlab.bot.completion import Completions
from robotlab.bot.triggers.base import Trigger
from robotlab.bot.triggers.commands import SlashCommand
from robotlab.errors import UsageError
from robotlab.network.context import Context
from robotlab.network.network import Network
from robotlab.registry import Registry, Workflow
from robotlab.replay.run_scope import RunScope
from robotlab.scope import current_scope
from robotlab.services.starting import RunInput
from robotlab.store.unit_of_work import UnitOfWork

_MOST_LISTED = 100


@dataclass(frozen=True, kw_only=True)
class Suggestions(Trigger):
    command: SlashCommand

    @property
    def label(self) -> str:
        return self.command.label

    def asked_for(self, text: str, named: dict[str, Any]) -> str | None:
        """The first argument that has completions and was given as "?"."""
        arguments, completions = self.command.arguments, self.command.completions
        if not arguments or not completions:
            return None
        try:
            given = arguments.split(text) | named
        except UsageError:
            return None
        return next((name for name in completions.names if given.get(name) == "?"), None)

    def parse(self, uow: UnitOfWork, by: str | None, text: str, params: dict[str, Any]) -> RunInput:
        if (name := self.asked_for(text, params)) is None:
            raise UsageError('Write "?" in place of the argument whose values you want.')
        return RunInput(f"{self.label} {name}=?", name)


def suggestions_for(command: SlashCommand, completions: Completions) -> Suggestions:
    async def suggestions(ctx: Context) -> str:
        directory = cast(RunScope, current_scope()).journal.database.directory
        found = await completions.values(directory, ctx.message, "", ctx.user, _MOST_LISTED + 1)
        listed = ", ".join(found[:_MOST_LISTED]) + ", and more" * (len(found) > _MOST_LISTED)
        return f"{ctx.message}: {listed}" if found else f"I have no suggestion for {ctx.message}."

    name = f"{command.name}?"
    network = Network(name).task("suggestions", suggestions, idempotent=True)
    workflow = Workflow(name, network, private=True, assists=True)
    return Suggestions(workflow=workflow, allow=command.allow, command=command)


def instead_of(
    registry: Registry, command: Trigger, text: str, named: dict[str, Any]
) -> Trigger | None:
    suggestions = registry.named(Suggestions).get(f"{command.name}?")
    return suggestions if suggestions and suggestions.asked_for(text, named) else None
