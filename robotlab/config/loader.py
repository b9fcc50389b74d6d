"""robotlab.toml, checked. Each mistake is a `ConfigError` that names the file and the key."""

import difflib
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field

from robotlab.config import plugins
from robotlab.config.files import load_env, read_toml
from robotlab.config.mistakes import Mistakes, Model, unknown_key, wrong_type
from robotlab.config.sections import Sections
from robotlab.config.server import SERVER_TABLES
from robotlab.config.tables import Context
from robotlab.config.vocabulary import build_vocabulary
from robotlab.names import suggest
from robotlab.questions.grammar import Vocabulary

_SECTIONS = [str(field.validation_alias or name) for name, field in Sections.model_fields.items()]


class Config(Sections, frozen=True):
    #: The file, as messages name it.
    source: str
    #: The folder that relative paths start from.
    base: Path
    #: The installed connectors that have a table.
    connectors: list[str]
    #: The tables of connectors and bots, as written. A command that doesn't ask for one
    #: doesn't need its variables to be set.
    unread: dict[str, dict[str, Any]] = Field(repr=False)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return build_vocabulary(self.phrases, self.people)

    @cached_property
    def has_ladders(self) -> bool:
        return any(person.phones or person.ladder for person in self.people.values())

    def needs_of(self, connector: str) -> frozenset[str]:
        """What the configuration adds to `Connector.needs`."""
        return frozenset(["directory"] if connector in self.directory else [])

    def table(self, name: str, model: type[Model]) -> Model:
        """A connector's or a bot's table, with its variables read. An absent one is empty."""
        mistakes, table = Mistakes(self.source), self.unread.get(name, {})
        phones = {who: one.phones[name] for who, one in self.people.items() if name in one.phones}
        context = {"base": self.base, "public_url": self.http.public_url, "phones": phones}
        settings = mistakes.validate((name,), table, model, context, extra="forbid")
        if settings is None:
            raise mistakes.error()
        return settings

    def check_tables(self, known_bot_tables: Iterable[str]) -> None:
        """Refuse the tables that belong to no installed connector and to none of these bots."""
        mistakes = Mistakes(self.source)
        known = {*_SECTIONS, *SERVER_TABLES, *plugins.connector_names(), *known_bot_tables}
        for name in self.unread:
            if name not in known:
                problem = "unknown table: no installed connector and no bot in `bots` reads it."
                mistakes.add((name,), f"{problem} {suggest(name, known)}")
        if mistakes:
            raise mistakes.error()


def load_config(path: str | Path) -> Config:
    """Read the file. A .env beside it is added to the environment, for bots and models too."""
    path = Path(path)
    data = read_toml(path)
    load_env(path.parent / ".env")
    return parse_config(data, path.parent, source=str(path))


def parse_config(data: dict[str, Any], base: Path, *, source: str = "robotlab.toml") -> Config:
    mistakes, installed = Mistakes(source), plugins.connector_names()
    own, unread = {}, {}
    for name, value in data.items():
        if name in _SECTIONS:
            own[name] = value
        elif isinstance(value, dict):
            unread[name] = value
        elif name in (*SERVER_TABLES, *installed):
            mistakes.add((name,), wrong_type(value, f"a table, [{name}]"))
        elif name == "listen":
            mistakes.add((name,), "unknown key here. Move it under [http].")
        else:
            mistakes.add((name,), unknown_key(name, _SECTIONS))
    connectors = [name for name in unread if name in installed]
    named = {name: table for name, table in own.items() if isinstance(table, dict)}
    context = Context(
        named.get("people", {}), named.get("groups", {}), connectors, named.get("directory", {})
    )
    sections = mistakes.validate((), own, Sections, context)
    if sections is None or mistakes:
        # [peple] may be a bot's table, but is the likelier cause of "ana is not in [people]".
        known = [*_SECTIONS, *installed]
        for name in unread:
            if name not in known and difflib.get_close_matches(name.casefold(), known, cutoff=0.8):
                hint = suggest(name, known)
                mistakes.add((name,), f"unknown table, unless it is a bot's. {hint}")
        raise mistakes.error()
    return Config.model_construct(
        **dict(sections), source=source, base=base.absolute(), connectors=connectors, unread=unread
    )
