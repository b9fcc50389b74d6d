"""Where no modal can open for a command's missing arguments, a question asks for them.

It is a run of its own, so the command's `check` and its code see only a whole command.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, cast

from robotlab.bot.command_forms import WrongArguments
from robotlab.bot.triggers.base import Trigger
from robotlab.bot.triggers.commands import SlashCommand
from robotlab.connector import Form, Place
from robotlab.errors import Refused, UsageError
from robotlab.files import File
from robotlab.network.context import Context
from robotlab.network.network import Network
from robotlab.people.asking import compose, plan_steps
from robotlab.people.forms import ask_until_right
from robotlab.questions.protocol import stored_questions
from robotlab.registry import Workflow
from robotlab.replay.run_scope import RunScope
from robotlab.scope import Call, current_scope, read_file
from robotlab.services import runs, starting
from robotlab.services.starting import Origin, RunInput
from robotlab.store.records import Run, Thread
from robotlab.store.unit_of_work import UnitOfWork

_TIMEOUT = "1h"


@dataclass(frozen=True, kw_only=True)
class MissingArguments(Trigger):
    def parse(self, uow: UnitOfWork, by: str | None, text: str, params: dict[str, Any]) -> RunInput:
        raise UsageError(f"Give the command /{self.name.removesuffix('…')} itself.")


def missing_arguments_for(command: SlashCommand) -> MissingArguments:
    async def arguments(ctx: Context) -> None:
        scope, by = cast(RunScope, current_scope()), str(ctx.user)
        ask = replace(
            compose(command.label, by, timeout=_TIMEOUT),
            fields=ctx.params["fields"],
            detail=ctx.message,
            steps=plan_steps(by, ())[0],
        )

        async def start(typed: dict[str, str]) -> Any:
            attempt = partial(_start, command=command, asking=scope.run.id, typed=typed)
            return await scope.transact(
                f"transaction start {command.name}", attempt, Call(None, (), typed)
            )

        await ask_until_right(stored_questions(), ask, None, start)

    name = _name_for(command)
    network = Network(name).task("arguments", arguments, idempotent=True)
    workflow = Workflow(name, network, private=command.workflow.private, assists=True)
    return MissingArguments(workflow=workflow, allow=command.allow)


def ask_for(
    uow: UnitOfWork, command: Trigger, by: str, given: RunInput, form: Form, mistake: str
) -> None:
    """`given` has the thread to ask in, and the files that came with the command."""
    fields = [
        asdict(replace(field, pending=bool(field.error or not field.value)))
        for field in form.fields
    ]
    withdraw(uow, by)
    given = replace(given, message=mistake, params={"fields": fields}, key=_key(uow, by))
    starting.start_run(uow, uow.registry.workflows[_name_for(command)], given, by)


def withdraw(uow: UnitOfWork, by: str) -> None:
    """Someone who gives another command has moved on, and their next line is not for the form."""
    runs.signal(uow, _key(uow, by), None, "another command was given")


def _start(
    uow: UnitOfWork, command: SlashCommand, asking: str, typed: Mapping[str, str]
) -> dict[str, Any]:
    run = uow.require(Run, asking)
    try:
        given = command.read(uow, run.requester, "", {n: v for n, v in typed.items() if v.strip()})
    except (Refused, UsageError) as error:
        form = error.form if isinstance(error, WrongArguments) else None
        errors = {n: e for n, e in form.errors.items() if n in typed} if form else {}
        return {"errors": errors or {"": form.error if form and form.error else str(error)}}
    given = replace(given, files=[File.stored(one, read_file) for one in run.files])
    if room := command.workflow.room:
        here = uow.require(Thread, str(run.room))
        origin = Origin(here.connector, Place(str(here.channel), here.ref, here.direct))
        given = replace(given, origin=origin)
    else:
        given = replace(given, thread=run.room)
    started = starting.start_run(uow, command.workflow, given, run.requester)
    if room:
        uow.say(run, f"Started in the room {room} (run {started}).")
    return {}


def _name_for(command: Trigger) -> str:
    return f"{command.name}…"


def _key(uow: UnitOfWork, by: str) -> str:
    return f"arguments from {by} on {uow.via}"
