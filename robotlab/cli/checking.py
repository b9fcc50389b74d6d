"""`robotlab check`: all that would stop or weaken `serve`, found without starting it."""

import asyncio
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager, redirect_stdout, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal, cast

from robotlab.bot import stranded
from robotlab.bot.bot import Bot
from robotlab.bot.installing import install, needs_of
from robotlab.bot.triggers import webhooks
from robotlab.bot.triggers.automatic import Automatic
from robotlab.bot.triggers.commands import SlashCommand
from robotlab.bot.triggers.listening import InChat
from robotlab.bot.triggers.subscriptions import Subscription
from robotlab.cli import logs
from robotlab.cli.output import show, show_json
from robotlab.cli.people import preview
from robotlab.cli.running import until_signalled
from robotlab.config import Config, load_config, plugins
from robotlab.config.ladders import rungs_of
from robotlab.config.server import ApiSettings, ServerSettings
from robotlab.connector import Connector
from robotlab.durations import seconds
from robotlab.errors import ConfigError, RobotLabError, StoreError, describe
from robotlab.registry import Registry
from robotlab.services.directory import changes, syncing
from robotlab.services.recovery import restoring
from robotlab.services.views import ladders
from robotlab.services.views.backlog import Backlog, backlog
from robotlab.store.database import Database
from robotlab.store.protocol import Schema, open_store
from robotlab.web import api

#: Real seconds for each connector's check and each bot's.
TIMEOUT = 45.0
_SCHEMAS = {
    "missing": "There is none yet. `robotlab serve` will make it.",
    "outdated": "It is an older version's. Back it up, and `robotlab serve` will upgrade it.",
    "current": "It is intact and up to date.",
}
_BACKUP = (
    "It is a backup of {:%Y-%m-%d %H:%M} UTC. Its open runs will be held until you release them, "
    "and its incidents will page."
)
_NOT_TOLD = "nothing tells them of a question"
_ONLY_RUNG = "their phone rings for pages and urgent questions, and nothing tells them of others"

#: A mistake is in the set-up; a failure, in what it relies on. Neither a note nor "ok" is a fault.
Verdict = Literal["ok", "note", "failure", "mistake"]


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    subject: str
    text: str


async def report(path: Path, *, as_json: bool, live: str | None = None, wait: str = "5m") -> None:
    findings: list[Finding] = []
    out = sys.stdout

    def add(finding: Finding) -> None:
        findings.append(finding)
        if not as_json:
            with redirect_stdout(out):
                show(f"{finding.verdict:<7}  {finding.subject}: {finding.text}")
            out.flush()

    for finding in await _check(path):
        add(finding)
    if live is not None:
        faulty = {one.subject for one in findings if one.verdict in ("failure", "mistake")}
        with redirect_stdout(sys.stderr):
            await _check_live(path, live, seconds(wait), faulty, add)
    if as_json:
        show_json([asdict(finding) for finding in findings])
    if faults := [one.verdict for one in findings if one.verdict in ("failure", "mistake")]:
        kind = ConfigError if "mistake" in faults else RobotLabError
        raise kind(f"The check found {len(faults)} problem{'s' * (len(faults) > 1)}.")


async def _check_live(
    path: Path, room: str, wait: float, faulty: set[str], add: Callable[[Finding], None]
) -> None:
    from robotlab.cli import live_check

    def tell(verdict: str, text: str) -> None:
        add(Finding(cast(Verdict, verdict), "live", text))

    if faulty & {"configuration", "database", "bots"}:
        return tell("note", "Nothing was posted. Mend what is above first.")
    try:
        with until_signalled():
            return await live_check.run(load_config(path), room, wait, tell)
        tell("failure", "It was stopped before its end.")
    except RobotLabError as error:
        tell("mistake" if isinstance(error, ConfigError) else "failure", str(error))


async def _check(path: Path) -> list[Finding]:
    try:
        config = load_config(path)
    except ConfigError as error:
        return [Finding("mistake", "configuration", str(error))]
    checkup = _Checkup(config)
    with redirect_stdout(sys.stderr):  # what a bot prints is not a finding
        await checkup.run()
    return [replace(one, text=logs.masked(one.text, checkup.tables)) for one in checkup.findings]


class _Checkup:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.findings: list[Finding] = []
        #: The settings that were read, whose secrets no finding may show.
        self.tables: list[Any] = []
        self._needs = frozenset[str]()

    async def run(self) -> None:
        self._check_config()
        schema = None
        with self._about("database"):
            schema = await open_store(self._config).inspect()
            self._add("ok" if schema == "current" else "note", "database", _SCHEMAS[schema])
        with self._about("bots"):
            await self._check_bots(schema)
        for name in self._config.connectors:
            with self._about(name):
                await self._check_connector(name)

    def _check_config(self) -> None:
        config, subject = self._config, "configuration"
        with self._about(subject):
            config.table("server", ServerSettings)
            self._add("ok", subject, f"{config.source} is valid.")
        if not config.connectors:
            advice = "Add [slack], [discord] or [email] to reach people there."
            self._add("note", subject, f"No chat service is set up. {advice}")
            return
        rungs: set[str] = set()
        for name in config.connectors:
            with suppress(ConfigError):  # Its own check reports one that does not load.
                rungs.update(rungs_of(name))
        unreached: dict[str, list[str]] = {}
        for name, person in config.people.items():
            is_synced = config.directory and "email" in person.addresses
            if not (is_synced or person.addresses.keys() & {*config.connectors}):
                result = _ONLY_RUNG if person.phones.keys() & rungs else _NOT_TOLD
                unreached.setdefault(result, []).append(name)
        for result, names in unreached.items():
            lack = f"No configured chat or mail service has an address for {', '.join(names)}"
            self._add("note", subject, f"{lack}, so {result}. Add one under [people].")

    async def _check_bots(self, schema: Schema | None) -> None:
        config = self._config
        async with AsyncExitStack() as stack:
            if schema != "current":  # A check neither makes nor upgrades it, so it tries a copy.
                copy = Path(stack.enter_context(tempfile.TemporaryDirectory()), "copy.db")
                if schema == "outdated":
                    await self._copy_database(copy)
                config = config.model_copy(update={"database": f"sqlite:///{copy}"})
            database = install(config)
            bots, typed = database.registry.all(Bot), database.registry.named(SlashCommand)
            self.tables += database.registry.settings
            self._needs = needs_of(database.registry)
            if bots:
                commands = " ".join(f"/{name}" for name in typed) or "none"
                self._add("ok", "bots", f"They load. Commands: {commands}.")
            else:
                self._add("note", "bots", 'There are none. List yours, as in bots = ["mybot.py"].')
            self._check_triggers(database.registry)
            with self._about("api"):
                self.tables.append(config.table("api", ApiSettings))
                if tokens := api.read_tokens(config, database.directory, typed):
                    self._add("ok", "api", f"Tokens: {', '.join(tokens)}.")
            store = database.store
            await store.open(exclusive=False)
            stack.push_async_callback(store.close)
            await self._check_directory(database)
            if config.has_ladders:  # With the directory as it has just been read.
                found = await database.read(ladders.problems)
                self._judge("ladders", found, "Each rung has a service and an address.")
            if schema == "current" and (made := await store.read(restoring.backup_time)):
                self._add("note", "database", _BACKUP.format(made))
            for note in _unfinished_business(await store.read(backlog)):
                self._add("note", "database", note)
            async for sentence in stranded.find(database):
                self._add("mistake", "runs", f"{sentence} Bring the code back, or cancel the run.")
            for bot in bots:
                for handler in bot.preview_handlers:
                    with self._about(bot.name):
                        for line in await asyncio.wait_for(handler(), TIMEOUT) or ():
                            self._add("note", bot.name, line)
                await self._ask_the_bot(bot)

    async def _ask_the_bot(self, bot: Bot) -> None:
        """It passes only if each of its checks does."""
        before = len(self.findings)
        for handler in bot.check_handlers:
            with self._about(bot.name):
                problems = await asyncio.wait_for(handler(), TIMEOUT)
                for problem in problems or ():
                    self._add("mistake", bot.name, problem)
        if bot.check_handlers and len(self.findings) == before:
            self._add("ok", bot.name, "Its own check passes.")

    def _check_triggers(self, registry: Registry) -> None:
        for one in registry.all(Automatic):
            has_thread = one.workflow.room or isinstance(one, InChat | Subscription)
            if has_thread or one.workflow.tell or self._config.admins:
                self._add("ok", one.name, f"{one.description}.")
            else:
                advice = "Give it a room= or a tell=, or list `admins`."
                self._add("note", one.name, f"Only the log would show that it failed. {advice}")
        with self._about("webhooks"):
            self.tables.append(webhooks.read_settings(self._config, registry))

    async def _check_directory(self, database: Database) -> None:
        """From here on, the bots' checks see the people as they are now."""
        config, directory = self._config, database.directory
        former = await database.read(changes.former_people)
        for source in config.directory:
            with self._about(f"directory.{source}"):
                await asyncio.wait_for(preview(config, directory, source, former), TIMEOUT)
        if config.directory and directory.is_complete:
            size = f"People: {len(directory.people):,}. Groups: {len(directory.groups):,}."
            self._judge("directory", syncing.problems(config, directory), size)

    async def _copy_database(self, copy: Path) -> None:
        try:
            await open_store(self._config).back_up(copy)
        except StoreError as error:
            copy.unlink(missing_ok=True)
            problem = "Its open runs were not looked at, since no copy could be made in"
            advice = "Set TMPDIR to a folder that has room for one."
            self._add("failure", "database", f"{problem} {copy.parents[1]}. {advice} {error}")

    async def _check_connector(self, name: str) -> None:
        kind = plugins.connector_class(name)
        self.tables.append(settings := self._config.table(name, kind.settings_model))
        connector = kind.from_settings(settings)
        connector.needs = self._needs | self._config.needs_of(name)
        if kind.check is Connector.check:
            self._add("note", name, "Its settings are valid. It has no way to try them.")
        else:
            problems = await asyncio.wait_for(connector.check(), TIMEOUT)
            self._judge(name, problems, "The service accepts its credentials.")

    def _judge(self, subject: str, problems: Sequence[str], praise: str) -> None:
        for problem in problems or ():
            self._add("mistake", subject, problem)
        if not problems:
            self._add("ok", subject, praise)

    def _add(self, verdict: Verdict, subject: str, text: str) -> None:
        self.findings.append(Finding(verdict, subject, text))

    @contextmanager
    def _about(self, subject: str) -> Iterator[None]:
        """One part's error must not hide the others' findings."""
        try:
            yield
        except TimeoutError:
            self._add("failure", subject, f"No answer came in {TIMEOUT:g} s. Check the network.")
        except RobotLabError as error:
            self._add(
                "mistake" if isinstance(error, ConfigError) else "failure", subject, str(error)
            )
        except Exception as error:
            self._add("failure", subject, f"Its check has a bug: {describe(error)}")


def _unfinished_business(found: Backlog) -> list[str]:
    notes = []
    if held := found.open_runs["held"]:
        notes.append(f"Held runs: {held:,}. See why with `robotlab runs --status held`.")
    if failed := found.failed_messages + found.failed_events:
        notes.append(f"Failed messages and events: {failed:,}. See `robotlab failures`.")
    return notes
