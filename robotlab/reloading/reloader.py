"""Loads everything beside what is in force, checks it, and only then puts it in its place."""

import asyncio
import os
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robotlab import calling
from robotlab.bot import stranded
from robotlab.bot.bot import Bot
from robotlab.bot.builtin_commands import slash_commands
from robotlab.bot.installing import assemble, needs_of, put_in_force, validate, within
from robotlab.bot.loading import load_bots
from robotlab.config import Config, load_config
from robotlab.config.files import rereading_env
from robotlab.connector import Connector
from robotlab.errors import ConfigError, RobotLabError, describe
from robotlab.names import suggest
from robotlab.reloading import differences, modules, restarts
from robotlab.secrets import credentials_in, scrub
from robotlab.services import sign_in
from robotlab.services.directory.changes import record_configuration
from robotlab.services.ladders import climbs
from robotlab.store.database import Database, log, with_retry
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.workers.directory_sync import check_sources
from robotlab.workers.supervision import Supervised

#: Real seconds for the bots to import and to be checked.
LOAD_TIMEOUT = 60.0
#: Real seconds for a service to take the new commands.
_COMMANDS_TIMEOUT = 10.0

#: Given what was loaded, it raises `ConfigError`, or returns a function that puts it to use.
Part = Callable[[Database], Callable[[], object]]


@dataclass
class Reloaded:
    changes: list[str] = field(default_factory=list)
    #: What has changed and is not in force.
    needs_restart: list[str] = field(default_factory=list)
    #: What follows from the changes, such as a run that can no longer finish.
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [
            "Reloaded." if self.changes or self.needs_restart else "Reloaded. Nothing has changed."
        ]
        lines += [f"  {line}" for line in (*self.changes, *self.notes)]
        if self.needs_restart:
            lines.append(f"Not in force until a restart: {', '.join(self.needs_restart)}.")
        return "\n".join(lines)


class Reloader:
    def __init__(
        self,
        database: Database,
        bots: Sequence[Bot] | None,
        connectors: Mapping[str, Connector],
        supervised: Mapping[str, Supervised],
        tables: Mapping[str, Any] | None,
    ) -> None:
        """`bots` are those that were given as objects, and so cannot be imported again."""
        self._database, self._bots, self._tables = database, bots, tables
        self._connectors, self._supervised = connectors, supervised
        self._bots_connectors = {one.name for one in database.registry.connectors}
        self._code = self._read_code(database.config)
        self._one_at_a_time = asyncio.Lock()
        #: Whatever else is built from the bots or the configuration.
        self.parts: list[Part] = []

    @property
    def files(self) -> list[Path]:
        """Those that a reload reads."""
        config = self._database.config
        return [_path_of(config), config.base / ".env", *modules.own_files(config)]

    async def reload(self, config: Config | None) -> Reloaded:
        database = self._database
        async with self._one_at_a_time:
            asked = self._asked_of_connectors()
            try:
                # The files are not at fault for an outage, and a SIGHUP has nobody to try again.
                outcome = await with_retry(lambda: self._replace(config))
            except Exception as error:
                if not isinstance(error, RobotLabError):
                    # The log has yet to learn the secrets that were to come into force.
                    trace = scrub(traceback.format_exc().rstrip(), database.credentials)
                    log.error("The reload failed.\n%s", trace)
                why = str(error) if isinstance(error, RobotLabError) else describe(error)
                why = scrub(why, database.credentials)
                raise ConfigError(f"Not reloaded, so all stays as it was. {why}") from None
            await database.commit_with_retry(lambda uow: _record(uow, outcome))
            if asked != self._asked_of_connectors():
                outcome.notes += await self._refresh_connectors()
            outcome.notes += await stranded.report(database)
            outcome.notes = scrub(outcome.notes, database.credentials)
            return outcome

    async def _replace(self, given: Config | None) -> Reloaded:
        database, old = self._database, self._database.config
        await database.load_directory()  # so that no bot is imported while the database is down
        with rereading_env(old.base / ".env") as environment:
            config = given or load_config(_path_of(old)).model_copy(update={"source": old.source})
            database.credentials |= credentials_in(())
            config, kept = restarts.hold_back(old, config, self._tables)
            with modules.replacing(old, config) if self._bots is None else nullcontext():
                new = await self._load(config)
                switches = [within(new).run(part, new) for part in self.parts]
                # Last, as at a start: until then a name may be one that a service has yet to give.
                await new.load_directory()
                _check_new_names(database, new)
                notes = await asyncio.create_task(_preview(new), context=within(new))
        code = self._read_code(config)
        changes = [
            *differences.in_config(old, config),
            *(f"${name} has changed." for name in environment()),
            *(
                f"{name} has changed."
                for name in code
                if self._code.get(name, code[name]) != code[name]
            ),
            *differences.in_triggers(database.registry, new.registry),
        ]
        if changes:
            kept += self._stale_connectors(new)
        # Nothing is awaited from here on, so no event meets a half of each.
        self._code = code
        database.adopt(new)
        put_in_force(database)
        for name, connector in self._connectors.items():
            connector.needs = needs_of(new.registry) | config.needs_of(name)
        for switch in switches:
            switch()
        return Reloaded(changes, kept, notes)

    async def _load(self, config: Config) -> Database:
        """A second `Database`, on the same store."""
        live = self._database
        names = [name for name in self._connectors if name not in self._bots_connectors]
        try:
            async with asyncio.timeout(LOAD_TIMEOUT) as limit:
                # In a thread, so that a slow import holds up no page.
                bots = await calling.call(load_bots, config) if self._bots is None else self._bots
                if self._bots is None:
                    modules.check_connections(config)
                new: Database = await calling.call(
                    assemble, config, bots, names, live.store, live.clock
                )
                new.subscribers, new.jobs = live.subscribers, live.jobs
                new.connectors.take_over(live.connectors)
                live.credentials |= new.credentials
                for connector in new.registry.connectors:
                    if connector.name not in self._connectors:
                        raise restarts.needs_a_restart(config, connector.name)
                validate(new)
                check_sources(new, self._connectors)
                return new
        except TimeoutError:
            if not limit.expired():
                raise
            raise ConfigError(
                f"The bots did not load in {LOAD_TIMEOUT:g} seconds. Look for a call that waits "
                "at the top level of a file."
            ) from None

    def _stale_connectors(self, new: Database) -> list[str]:
        """A bot's own connector keeps running, and so keeps the code that it was made with."""
        return [
            f"any change to the connector {one.name}"
            for one in new.registry.connectors
            if type(one) is not type(self._connectors[one.name])
        ]

    def _asked_of_connectors(self) -> object:
        needs = [connector.needs for connector in self._connectors.values()]
        return slash_commands(self._database.registry), needs

    async def _refresh_connectors(self) -> list[str]:
        notes: list[str] = []
        for name, connector in self._connectors.items():
            if self._supervised[name].state in ("standby", "down"):  # It does so as it starts.
                continue
            try:
                advice = await asyncio.wait_for(connector.refresh(), _COMMANDS_TIMEOUT)
            except Exception as error:
                advice = f"{name} still offers the old commands. {describe(error)}"
            notes += filter(None, [advice])
        return notes

    def _read_code(self, config: Config) -> dict[str, bytes]:
        code = {}
        for file in modules.own_files(config) if self._bots is None else ():
            with suppress(OSError):
                code[os.path.relpath(file, config.base)] = file.read_bytes()
        return code


async def _preview(new: Database) -> list[str]:
    handlers = [handler for bot in new.registry.all(Bot) for handler in bot.preview_handlers]
    async with asyncio.timeout(LOAD_TIMEOUT):
        return [line for handler in handlers for line in await handler() or ()]


def _check_new_names(live: Database, new: Database) -> None:
    """A start lets a misspelt name pass, so that it can page. Here something else is in force."""
    directory = new.directory
    if directory.is_complete and new.config.directory == live.config.directory:
        for name in sorted(directory.assumed - live.directory.assumed):
            kind, _, group = name.partition(":")
            if not (group in directory.groups if kind == "group" else directory.listed(name)):
                hint = suggest(name, [*directory.people, *(f"group:{g}" for g in directory.groups)])
                raise ConfigError(f"{new.config.source}: no person or group is {name!r}. {hint}")


def _path_of(config: Config) -> Path:
    return config.base / Path(config.source).name


def _record(uow: UnitOfWork, outcome: Reloaded) -> None:
    record_configuration(uow)
    climbs.begin_for_new_phones(uow)
    sign_in.forget_dead(uow)
    if outcome.changes:
        uow.audit("reloaded", " ".join(outcome.changes))
