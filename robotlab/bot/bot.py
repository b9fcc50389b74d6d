"""A bot: a named set of commands, with the settings, records and routes that they need."""

import re
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self, TypeVar, Unpack, cast
from weakref import ref

from robotlab import limits
from robotlab.bot import user_groups, visits
from robotlab.bot.completion import Completer
from robotlab.bot.pages import Page
from robotlab.bot.transactions import Transaction
from robotlab.bot.triggers.automatic import Automatic, TriggerOptions
from robotlab.bot.triggers.base import Trigger, network_of
from robotlab.bot.triggers.commands import checking_var, function_command, network_command
from robotlab.bot.triggers.external_senders import external_message_trigger
from robotlab.bot.triggers.jobs import job_trigger
from robotlab.bot.triggers.listening import MessagePattern, Reaction
from robotlab.bot.triggers.mentions import function_trigger, robot_trigger
from robotlab.bot.triggers.missing_arguments import missing_arguments_for
from robotlab.bot.triggers.schedules import Cron, Schedule
from robotlab.bot.triggers.subscriptions import Subscription
from robotlab.bot.triggers.suggestions import suggestions_for
from robotlab.bot.triggers.timed import Repeat
from robotlab.bot.triggers.webhooks import Webhook
from robotlab.connector import Connector
from robotlab.errors import NeedsPlatform
from robotlab.network.network import Network
from robotlab.people.person import Person
from robotlab.questions.model import ANYONE
from robotlab.registry import registry_var
from robotlab.replay.platform_scope import PlatformScope
from robotlab.replay.run_scope import RunScope
from robotlab.scope import Call, current_scope
from robotlab.services import people
from robotlab.store.database import Database, database_var
from robotlab.store.directory import AudienceSource
from robotlab.store.unit_of_work import UnitOfWork

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class CliCommand(NamedTuple):
    function: Callable[..., Awaitable[Any]]
    needs_secrets: bool
    needs_config: bool


class Bot:
    """`settings` is a pydantic model of the table in robotlab.toml that has the bot's name.

    `pager` marks a bot that pages people. A process that names it in `--bots` takes the lead, so
    that no other bot's process stands between an alert and its page. `files` has services
    asked for the right to send and read files.
    """

    def __init__(
        self, name: str, *, settings: Any = None, pager: bool = False, files: bool = False
    ) -> None:
        self.name = name
        self.pager = pager
        self.files = files
        self.settings_model = settings
        #: Those that were last put in force.
        self.latest_settings: Any = None
        #: For code that is in no platform's scope, such as a thread of the bot's own.
        self.latest_database: ref[Database] | None = None
        self.triggers: dict[str, Trigger] = {}
        self.routes: list[tuple[str, str, Callable[[Any], Awaitable[Any]]]] = []
        self.pages: list[Page] = []
        self.cli_commands: dict[str, CliCommand] = {}
        self.audiences: dict[str, AudienceSource] = {}
        self.connector_makers: list[Callable[[], Connector | None]] = []
        self.configurers: list[Callable[[Bot], object]] = []
        self.group_listers: list[Callable[[], Collection[str]]] = []
        self.repeats: list[Repeat] = []
        self.load_handlers: list[Callable[[], object]] = []
        self.directory_handlers: list[Callable[[], Coroutine[Any, Any, object]]] = []
        self.check_handlers: list[Callable[[], Awaitable[Sequence[str]]]] = []
        self.preview_handlers: list[Callable[[], Awaitable[Sequence[str]]]] = []

    @property
    def settings(self) -> Any:
        """The checked settings. Code that is running in a run keeps its own through a reload."""
        registry = registry_var.get()
        by_bot = registry.settings_by_bot if registry else {}
        return by_bot.get(self, self.latest_settings)

    def command(
        self,
        name: str | None = None,
        *,
        allow: str | Sequence[str] = ANYONE,
        room: str | None = None,
        idempotent: bool = False,
        check: Callable[..., object] | None = None,
        private: bool = False,
        complete: Mapping[str, Completer] | None = None,
        agents: bool = True,
    ) -> Callable[[F], F]:
        """Make a function a command. Its signature gives the usage, its docstring the help.

        `idempotent` says that running it again from its top, after a crash, does no harm.
        `check(user, **arguments)` is called before a thread is opened, and must be quick. It may
        raise `UsageError` or `Refused`, whose text only the sender sees.
        A name such as "k8s pods" makes a sub-command. A `private` one answers its sender alone.
        `complete` has, for a parameter, the values to suggest or a function that gives them.
        Without `agents`, `robotlab mcp` neither offers it nor starts it.
        """
        if callable(name):
            raise TypeError('Write @bot.command() or @bot.command("name"), with the brackets.')

        def add(function: Callable[..., Any]) -> None:
            command = function_command(
                name or function.__name__,
                function,
                _audience(allow),
                room,
                idempotent,
                check,
                private,
                complete or {},
                agents,
            )
            self._add(command)
            if any(one.required for one in command.info.parameters):
                self._add(missing_arguments_for(command))
            if command.completions and command.completions.names:
                self._add(suggestions_for(command, command.completions))

        return _registering(add)

    def add_network(
        self,
        network: Network,
        *,
        command: str | None = None,
        allow: str | Sequence[str] = ANYONE,
        room: str | None = None,
        summary: str | None = None,
    ) -> Self:
        """`/command some text` runs the network with that text as its message."""
        self._add(
            network_command(command or network.name, network, _audience(allow), room, summary)
        )
        return self

    def add_robot(
        self,
        robot: Any,
        *,
        allow: str | Sequence[str] = ANYONE,
        context: Literal["message", "thread"] = "message",
        context_size: int = limits.CONTEXT_SIZE,
    ) -> Self:
        """Let people talk to a robot in a thread, by writing @ and its name.

        It sees what is said to it, or with "thread" all that is said there: `ctx.run_in_thread`.
        """
        self._add(robot_trigger(robot, _audience(allow), context, context_size))
        return self

    def on_mention(
        self, name: str, *, allow: str | Sequence[str] = ANYONE, idempotent: bool = False
    ) -> Callable[[F], F]:
        """Let people talk to a function of `ctx` as to a robot. What it returns is the reply."""
        return self._trigger(
            lambda function: function_trigger(name, function, _audience(allow), idempotent)
        )

    def schedule(
        self, cron: str, *, timezone: str = "UTC", **options: Unpack[TriggerOptions]
    ) -> Callable[[F], F]:
        """Run a function of `ctx` at the times of a cron expression, such as "0 9 * * mon"."""
        return self._automatic(Schedule, options, cron=Cron(cron, timezone))

    def webhook(self, hook: str, **options: Unpack[TriggerOptions]) -> Callable[[F], F]:
        """Run a function of `ctx` for each delivery to /hooks/NAME that `[webhooks.NAME]` verifies.

        `ctx.params` is the JSON body, and `ctx.event` the sender's name for what happened.
        """
        if callable(hook):
            raise TypeError('Write @bot.webhook("name"), with the name.')
        name = f"webhook:{hook}"  # Its address is the same whichever bot has it.
        return self._trigger(lambda function: Webhook.of(name, function, options, hook=hook))

    def hear(
        self,
        pattern: str | re.Pattern[str],
        *,
        rooms: str | Sequence[str] = (),
        allow: str | Sequence[str] = ANYONE,
        **options: Unpack[TriggerOptions],
    ) -> Callable[[F], F]:
        """Run a function for talk in which the pattern is found. Named groups are its arguments."""
        where = {"rooms": _audience(rooms), "allow": _audience(allow)}
        return self._automatic(MessagePattern, options, pattern=re.compile(pattern), **where)

    def on_reaction(
        self,
        emoji: str,
        *,
        rooms: str | Sequence[str] = (),
        allow: str | Sequence[str] = ANYONE,
        **options: Unpack[TriggerOptions],
    ) -> Callable[[F], F]:
        """Run a function of `ctx` when someone adds this emoji to a message, `ctx.message`."""
        where = {"rooms": _audience(rooms), "allow": _audience(allow)}
        return self._automatic(Reaction, options, emoji=emoji, **where)

    def on(self, event: str, **options: Unpack[TriggerOptions]) -> Callable[[F], F]:
        """Run a function of `ctx` when any bot emits this event, with `Transaction.emit`."""
        return self._automatic(Subscription, options, event=event)

    def on_stranger(
        self, connector: str, *, room: str, idempotent: bool = False
    ) -> Callable[[F], F]:
        """Run a function of `ctx` for a direct message, such as a mail, from outside the team.

        The run lives in `room`, and only `ctx.reply` reaches the sender. `ctx.params` has
        `text`, `subject`, `sender`, `reply_to` and `bounce`. More from the same thread comes to
        the open run as a signal of that shape, and cancels its open question.
        """
        return self._trigger(
            lambda function: external_message_trigger(
                connector, self._network_of(function, idempotent), room
            )
        )

    def job(self, name: str, *, idempotent: bool = False) -> Callable[[F], F]:
        """A function of `ctx` that nobody can type: `Transaction.start_or_signal` starts it."""
        return self._trigger(
            lambda function: job_trigger(self.name, name, self._network_of(function, idempotent))
        )

    def route(self, method: str, path: str) -> Callable[[F], F]:
        """An aiohttp handler, served by `robotlab serve`. It must authenticate its callers."""
        return _registering(lambda handler: self.routes.append((method, path, handler)))

    def page(
        self,
        name: str,
        *,
        title: str,
        allow: str | Sequence[str] = ANYONE,
        live: bool = True,
        linked_by: str | None = None,
    ) -> Callable[[F], F]:
        """A page in the web console: `function(tx, visit)` returns its parts, such as a `Table`.

        It is called within a transaction that only reads, so it must be quick. Admins may open
        every page. While a `live` one is open, it is made again after changes. A question whose
        `metadata` has the key `linked_by` links to the page, with that value as the `item`.
        """
        if not re.fullmatch(r"[a-z0-9-]+", name):
            raise ValueError(f'{name!r} cannot name a page. Use a-z, 0-9 and "-".')
        return _registering(
            lambda parts: self.pages.append(
                Page(self.name, name, title, _audience(allow), parts, live, linked_by)
            )
        )

    def cli(
        self, name: str, *, needs_secrets: bool = True, needs_config: bool = True
    ) -> Callable[[F], F]:
        """An async function as `robotlab BOT NAME`, with typer's rules for its parameters.

        It may `read`, and returns the text to print, or that and a value for --json. Unless it
        `needs_secrets`, it also runs where the variables in the bots' settings are not set.
        Unless it `needs_config`, it has no settings and cannot read, and runs with any
        configuration or none if the bot has an entry point in "robotlab.bots".

        An unset variable then reads as https://unset.invalid/VARIABLE. A missing database reads as
        an empty one. `--config` and `--json` are added, and a `UsageError` exits with 2.
        """
        return _registering(
            lambda function: self.cli_commands.update(
                {name: CliCommand(function, needs_secrets, needs_config)}
            )
        )

    def audience(self, prefix: str, *, names: Callable[[], Collection[str]]) -> Callable[[F], F]:
        """Give "PREFIX:NAME" a meaning in every bot: `function(name, at, records)` lists people.

        It is called within transactions, so it must be quick and change nothing. `names()` gives
        the valid names. One that means nobody is shown on a question as unreachable.
        """
        return _registering(
            lambda members: self.audiences.update(
                {prefix: AudienceSource(self.name, names, members)}
            )
        )

    def connector(self, make: F) -> F:
        """A function that returns a `Connector` of this bot's own, or None, from its settings.

        "NAME:address" is then an audience, and the outbox retries what is sent to it.
        """
        self.connector_makers.append(make)
        return make

    def configure(self, function: F) -> F:
        """For triggers that depend on the settings. At each load, `function(more)` adds them.

        `more` is an empty `Bot`, whose triggers count as this one's. None of them is a pager's.
        """
        self.configurers.append(function)
        return function

    def sets_groups(self, function: F) -> F:
        """A function that gives, from the settings, the user groups that `set_group` will set.

        They are checked at each load, and services are asked for the right only if there are any.
        """
        self.group_listers.append(function)
        return function

    def repeat(self, function: F) -> F:
        """An async function that is called at start-up, and again after the duration it returns.

        It is called after a reload too, and a minute after it has raised. None ends the calls.
        The next call is a stored timer, so it waits while the database is down.
        """
        named = getattr(function, "func", function)  # A partial has no name of its own.
        name = f"{named.__module__}.{getattr(named, '__name__', '')}"
        self.repeats.append(
            Repeat(f"{name} ({self.name} {len(self.repeats)})", self.name, function)
        )
        return function

    def on_load(self, function: F) -> F:
        """A function to call once the settings are in place. It may raise `ConfigError`."""
        self.load_handlers.append(function)
        return function

    def on_check(self, function: F) -> F:
        """An async function for `robotlab check`, which returns a list of problems."""
        self.check_handlers.append(function)
        return function

    def on_directory_change(self, function: F) -> F:
        """An async function to call, in the leading process, when synced people have changed.

        A crash may lose a call, so compare with your records rather than count on each one.
        """
        self.directory_handlers.append(function)
        return function

    def on_preview(self, function: F) -> F:
        """An async function that says, in a list of lines, what these settings will change.

        `robotlab check` and `robotlab reload` call it before they are in force. It may `read`.
        """
        self.preview_handlers.append(function)
        return function

    def check_audience(self, audience: str | Sequence[str], *, trusted: bool = False) -> list[str]:
        """Raises `UsageError` for a name that means nobody. Returns its fixed members.

        For one that gives rights, say `trusted`: a synced group must then be in `approvers`.
        """
        return self._database.directory.check_audience(_audience(audience), trusted=trusted)

    @property
    def in_terminal(self) -> bool:
        """Whether it is loaded by `robotlab chat`, which serves no routes and reaches nobody."""
        return self._database.connectors.has_terminal

    def person(self, who: str) -> Person:
        """As `ctx.person`, outside a run. Raises `UsageError` unless it means one person."""
        return people.find(self._database.directory, who)

    def people(self) -> list[Person]:
        """Everyone in `[people]` or a synced group."""
        directory = self._database.directory
        return [people.find(directory, name) for name in directory.people]

    def may_grow(self, audience: str | Sequence[str]) -> bool:
        """Whether it may hold more people than `check_audience` returns."""
        return any(map(self._database.directory.may_grow, _audience(audience)))

    def check_room(self, room: str) -> None:
        """Raises `UsageError` unless it is in `[rooms]`."""
        self._database.connectors.room(room)

    def includes(self, audience: str | Sequence[str], person: str | None) -> bool:
        """An audience that changes with time, such as "oncall:", counts only within a `check`."""
        names, uow = _audience(audience), checking_var.get()
        found = (
            uow.directory.resolve(names, uow.now)
            if uow
            else self._database.directory.check_audience(names)
        )
        if self._database.directory.is_gone(person or ""):
            return False
        return ANYONE in names or person in found

    async def transaction(self, work: Callable[[Transaction], T], *, name: str = "") -> T:
        """Change the store atomically. In a run it happens once, and its result must be JSON.

        `work` is called in another thread, perhaps twice, so it must be quick and do nothing else.
        A replay matches it by the values that `work` binds, and those that bind the same in order,
        so give a `name` to one that a later version of the code might skip.
        If the database fails, this raises `StoreError`, and nothing is stored or sent.
        """

        scope = current_scope()
        run = scope.run if isinstance(scope, RunScope) else None
        pressed = isinstance(scope, RunScope) and visits.press_to_check(scope)

        def change(uow: UnitOfWork) -> T:
            if pressed:
                visits.check_still_offered(uow, pressed)
            return work(Transaction(uow, self.name, run))

        if isinstance(scope, RunScope):
            return cast(T, await scope.transact(f"transaction {name}".strip(), change, Call(work)))
        return await self._database.commit(change, via=self.name)

    async def read(self, look: Callable[[Transaction], T]) -> T:
        """`transaction` for work that only reads. It is not recorded, so a replay reads afresh."""
        return await self._database.read(lambda uow: look(Transaction(uow, self.name)))

    async def set_group(self, group: str, people: Sequence[str]) -> list[str]:
        """Make these the only members of a service's user group, such as "slack:oncall".

        Returns those who have no address there. It tries once, and raises as `Connector.send` does.
        """
        return await user_groups.set_group(self._database, group, people)

    @property
    def public_url(self) -> str:
        """Where people reach this bot's routes, with no slash at the end."""
        return self._database.config.http.url

    def now(self) -> datetime:
        """For a route or a timer. In a run, use `ctx.now`, which a replay sees unchanged."""
        return datetime.fromtimestamp(self._database.clock.now(), UTC)

    @property
    def started_at(self) -> datetime:
        """When this process started. Before that, the bot's routes may have been unreachable."""
        return datetime.fromtimestamp(self._database.started_at, UTC)

    @property
    def _database(self) -> Database:
        scope = current_scope().outside_run
        here = database_var.get() or (scope.database if isinstance(scope, PlatformScope) else None)
        if here and not here.is_closed and self in here.registry.all(Bot):
            return here
        if database := self.latest_database and self.latest_database():
            return database
        raise NeedsPlatform(f"The bot {self.name}")

    def _network_of(self, function: Callable[..., Any], idempotent: bool) -> Network:
        return network_of(self.name, function.__name__, function, idempotent)

    def _automatic(
        self, kind: type[Automatic], options: TriggerOptions, **fields: Any
    ) -> Callable[[F], F]:
        def make(function: Callable[..., Any]) -> Trigger:
            name = first = f"{self.name}:{options.get('name') or function.__name__}"
            number = 1
            # One function may have several decorators.
            while getattr(self.triggers.get(name), "function", None) is function:
                name = f"{first}:{(number := number + 1)}"
            return kind.of(name, function, options, **fields)

        return self._trigger(make)

    def _trigger(self, make: Callable[[Any], Trigger]) -> Callable[[F], F]:
        """A decorator that adds what `make` makes of the function."""
        return _registering(lambda function: self._add(make(function)))

    def _add(self, trigger: Trigger) -> None:
        if trigger.name in self.triggers:
            raise ValueError(f"The bot {self.name} already has {trigger.name!r}. Rename one.")
        workflow = replace(trigger.workflow, bot=self.name, pages=self.pager)
        self.triggers[trigger.name] = replace(trigger, workflow=workflow)


def _registering(register: Callable[[Any], object]) -> Callable[[F], F]:
    def decorator(function: F) -> F:
        register(function)
        return function

    return decorator


def _audience(allow: str | Sequence[str]) -> list[str]:
    return [allow] if isinstance(allow, str) else list(allow)
