"""Bots, checked against a config and joined to its database. Nothing is opened or started."""

from collections.abc import Collection, Sequence
from contextvars import Context, copy_context
from weakref import ref

from robotlab.bot import user_groups
from robotlab.bot.bot import Bot
from robotlab.bot.builtin_commands import UMBRELLA
from robotlab.bot.loading import load_bots
from robotlab.bot.triggers.automatic import Automatic
from robotlab.bot.triggers.base import Trigger
from robotlab.clock import Clock
from robotlab.config import Config
from robotlab.connector import Connector
from robotlab.connector.base import capabilities_of
from robotlab.errors import ConfigError, UsageError
from robotlab.names import is_within
from robotlab.registry import Registry, registry_var
from robotlab.replay.platform_scope import PlatformScope
from robotlab.scope import scope_var
from robotlab.secrets import credentials_in
from robotlab.store.database import Database
from robotlab.store.protocol import Store, open_store


def install(
    config: Config,
    bots: Sequence[Bot] | None = None,
    *,
    connectors: Sequence[Connector] | None = None,
    clock: Clock | None = None,
    kind: type[Database] = Database,
) -> Database:
    """The bots default to those in the config. A platform gives the `connectors` that it runs."""
    bots = load_bots(config) if bots is None else bots
    names = config.connectors if connectors is None else [one.name for one in connectors]
    database = assemble(config, bots, names, open_store(config), clock or Clock(), kind)
    if connectors is not None:
        database.connectors.add_running([*connectors, *database.registry.connectors])
    put_in_force(database)
    validate(database)
    return database


def assemble(
    config: Config,
    bots: Sequence[Bot],
    connectors: Collection[str],
    store: Store,
    clock: Clock,
    kind: type[Database] = Database,
) -> Database:
    """The bots are left as they are, since a platform may be running them."""
    registry = build_registry(config, bots)
    names = [*connectors, *(connector.name for connector in registry.connectors)]
    sources = {key: source for bot in bots for key, source in bot.audiences.items()}
    database = kind(store, clock, config, names, sources)
    database.registry = registry
    for connector in registry.connectors:  # The command line, too, must know that it is a phone.
        if (can := capabilities_of(connector)).rungs:
            database.connectors.capabilities[connector.name] = can
    database.credentials = credentials_in(registry.settings)
    database.scope = PlatformScope(database)
    return database


def put_in_force(database: Database) -> None:
    for bot in database.registry.all(Bot):
        bot.latest_database = ref(database)
        bot.latest_settings = database.registry.settings_by_bot.get(bot)


def within(database: Database) -> Context:
    """In it, the bots have this database and its settings, whichever are in force."""
    context = copy_context()
    context.run(scope_var.set, database.scope)
    context.run(registry_var.set, database.registry)
    return context


def validate(database: Database) -> None:
    within(database).run(_validate, database)


def build_registry(config: Config, bots: Sequence[Bot]) -> Registry:
    configured = [bot for bot in bots if bot.settings_model]
    config.check_tables(bot.name for bot in configured)
    settings = {bot: config.table(bot.name, bot.settings_model) for bot in configured}
    context = copy_context()
    context.run(registry_var.set, Registry(settings=settings))
    triggers: dict[str, Trigger] = {}
    for bot in bots:
        for name, trigger in [*bot.triggers.items(), *context.run(_configured, config, bot)]:
            if name in triggers or is_within(name, UMBRELLA):
                raise ConfigError(
                    f"The bot {bot.name} defines {name!r}, which is taken. Rename it."
                )
            triggers[name] = trigger
    workflows = [trigger.workflow for trigger in triggers.values()]
    repeats = [repeat for bot in bots for repeat in bot.repeats]
    connectors = filter(None, [context.run(make) for bot in bots for make in bot.connector_makers])
    pages = [page for bot in bots for page in bot.pages]
    return Registry(
        [*bots, *triggers.values(), *workflows, *repeats, *pages],
        settings,
        connectors,
    )


def _configured(config: Config, bot: Bot) -> list[tuple[str, Trigger]]:
    more = Bot(bot.name)
    try:
        for function in bot.configurers:
            function(more)
        if any(value for key, value in vars(more).items() if key not in ("name", "triggers")):
            raise UsageError("`configure` adds only triggers. Add the rest to the bot itself.")
    except ValueError as error:
        raise ConfigError(f"{config.source}: {bot.name}: {error}") from None
    return list(more.triggers.items())


def needs_of(registry: Registry) -> frozenset[str]:
    """For `Connector.needs`."""
    needs = {need for one in registry.all(Trigger) for need in one.needs}
    context = copy_context()
    context.run(registry_var.set, registry)
    # For a manifest, a bot may have no settings yet.
    bots = [b for b in registry.all(Bot) if b in registry.settings_by_bot or not b.settings_model]
    needs |= {"groups" for bot in bots for groups in bot.group_listers if context.run(groups)}
    return frozenset(needs | {"files" for bot in registry.all(Bot) if bot.files})


def _validate(database: Database) -> None:
    for bot in database.registry.all(Bot):
        for name, trigger in database.registry.named(Trigger).items():
            if trigger.workflow.bot != bot.name:
                continue
            try:
                trigger.validate(database)
            except ValueError as error:
                noun = "trigger" if isinstance(trigger, Automatic) else "command"
                raise ConfigError(f"The {noun} {name!r} of the bot {bot.name}: {error}") from None
        try:
            for page in bot.pages:
                database.directory.check_is_trusted(page.allow)
            for group in (group for groups in bot.group_listers for group in groups()):
                user_groups.check(database, group)
            for handler in bot.load_handlers:
                handler()
        except UsageError as error:
            raise ConfigError(f"{database.config.source}: {bot.name}: {error}") from None
