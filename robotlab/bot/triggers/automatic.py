"""What the triggers that nobody types share: a function of `ctx`, which is told what happened."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypedDict

from robotlab.bot.arguments import Arguments
from robotlab.bot.triggers.base import Trigger, network_of
from robotlab.calling import call
from robotlab.names import suggest
from robotlab.network.context import Context
from robotlab.registry import Workflow
from robotlab.services.starting import RunInput
from robotlab.store.database import Database
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.store.values import check_size, decode, encode


class TriggerOptions(TypedDict, total=False):
    #: Where its runs live.
    room: str | None
    #: Who is told directly when one fails. With no thread to tell, the admins are by default.
    tell: str | Sequence[str]
    #: As for a command.
    idempotent: bool
    #: In place of the function's name, by which an open run finds its code again.
    name: str


@dataclass(frozen=True, kw_only=True)
class Automatic(Trigger):
    function: Callable[..., Any]

    @classmethod
    def of(
        cls, name: str, function: Callable[..., Any], options: TriggerOptions, **fields: Any
    ) -> Self:
        for option in options.keys() - (known := TriggerOptions.__optional_keys__):
            raise TypeError(f"There is no option {option!r}. {suggest(option, known)}")
        arguments: Arguments | None = fields.get("arguments")
        try:
            if arguments is None:
                inspect.signature(function).bind("ctx")
        except TypeError:
            raise TypeError(f"{function.__name__} must take `ctx`, and nothing else.") from None

        async def run(ctx: Context) -> Any:
            ctx.event, ctx.params = ctx.params["event"], decode(ctx.params["params"])
            typed = arguments.convert(arguments_in(ctx.params, arguments)) if arguments else {}
            for person in typed.keys() & (arguments.people if arguments else ()):
                typed[person] = await ctx.person(typed[person])
            return await call(function, ctx, **typed)

        run.__wrapped__ = function  # type: ignore[attr-defined]
        idempotent, tell = options.get("idempotent", False), options.get("tell", ())
        network = network_of(name, function.__name__, run, idempotent)
        audience = [tell] if isinstance(tell, str) else list(tell)
        workflow = Workflow(name, network, options.get("room"), tell=audience)
        return cls(workflow=workflow, function=function, **fields)

    @property
    def description(self) -> str:
        """When it starts a run, for `robotlab check` and `robotlab chat`."""
        raise NotImplementedError

    def validate(self, database: Database) -> None:
        super().validate(database)
        database.directory.check_audience(self.workflow.tell or ())

    def parse(self, uow: UnitOfWork, by: str | None, text: str, params: dict[str, Any]) -> RunInput:
        """Someone has started it by its name."""
        return replace(self.trial(uow.now, params), message=text.strip())

    def trial(self, now: float, params: Any, event: str | None = None) -> RunInput:
        """For a run that is started by hand."""
        return RunInput(self.name, params=stored_params(params, event), heading=False)


def stored_params(params: Any, event: str | None = None) -> dict[str, Any]:
    """A run's parameters, from what its function is to find as `ctx.params` and `ctx.event`."""
    check_size(params)
    return {"params": encode(params), "event": event}


def arguments_in(params: Mapping[str, Any], arguments: Arguments) -> dict[str, Any]:
    names = [parameter.name for parameter in arguments.parameters]
    return {name: params[name] for name in names if params.get(name) is not None}
