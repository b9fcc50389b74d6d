"""Functions that run when a person writes something, or reacts to a message."""

import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import regex
from rich.emoji import Emoji

from robotlab import limits
from robotlab.bot.arguments import Arguments
from robotlab.bot.triggers.automatic import Automatic, TriggerOptions, arguments_in, stored_params
from robotlab.config import LOCAL, plugins
from robotlab.connector import MessageEvent, ReactionEvent
from robotlab.errors import Refused, UsageError
from robotlab.services import people, runs
from robotlab.services.starting import Origin, RunInput, count_command, start_run
from robotlab.store.database import Database, log
from robotlab.store.unit_of_work import UnitOfWork

_VARIANTS = re.compile("::skin-tone-\\d|[\U0001f3fb-\U0001f3ff\ufe0f]")


@dataclass(frozen=True, kw_only=True)
class InChat(Automatic):
    #: Of `[rooms]`. With none, wherever the bot is.
    rooms: Sequence[str] = ()

    @property
    def help(self) -> str:
        summary = (inspect.getdoc(self.function) or "").partition("\n")[0]
        return summary and f"{self.description}  {summary}"

    @property
    def _where(self) -> str:
        return f" in {', '.join(self.rooms)}" if self.rooms else ""

    def validate(self, database: Database) -> None:
        super().validate(database)
        for room in self.rooms:
            database.connectors.room(room)
            connector, channel = database.config.rooms[room]
            if connector != LOCAL and not plugins.connector_class(connector).is_room_id(channel):
                raise UsageError(
                    f"{connector} says where a message was written by the channel's id, so "
                    f"{channel!r} would never match. Give the room {room} by its id in [rooms]."
                )

    def _is_listening(
        self, uow: UnitOfWork, connector: str, event: MessageEvent | ReactionEvent
    ) -> bool:
        here = (connector, event.place.channel)
        return not event.sender.outsider and (
            not self.rooms or here in map(uow.connectors.room, self.rooms)
        )

    def _start(self, uow: UnitOfWork, by: str, given: RunInput) -> bool:
        """Nobody addressed the bot, so whoever may not start it is not told."""
        if not self.allows(uow, by):
            return False
        try:
            count_command(uow, by)
        except Refused as refusal:
            uow.audit("refused", f"{self.name}: {refusal}", by=by)
        else:
            start_run(uow, self.workflow, given, by)
        return True


@dataclass(frozen=True, kw_only=True)
class MessagePattern(InChat):
    needs: ClassVar[tuple[str, ...]] = ("messages",)
    pattern: re.Pattern[str]
    arguments: Arguments

    @classmethod
    def of(
        cls, name: str, function: Callable[..., Any], options: TriggerOptions, **fields: Any
    ) -> Self:
        return super().of(name, function, options, arguments=Arguments(function), **fields)

    def __post_init__(self) -> None:
        name = self.function.__name__
        if self.arguments.secrets:
            raise TypeError(f"{name} takes a SecretStr, but talk is no secret. Use a command.")
        for parameter in self.arguments.parameters:
            if parameter.required and parameter.name not in self.pattern.groupindex:
                raise TypeError(
                    f"{name} takes {parameter.name}, which its pattern does not give. "
                    f"Add a group such as (?P<{parameter.name}>\\w+)."
                )

    @property
    def description(self) -> str:
        return f"On a message that matches {self.pattern.pattern}{self._where}"

    def offer(self, uow: UnitOfWork, connector: str, event: MessageEvent, by: str) -> bool:
        """Returns whether it took the message."""
        if event.edit_of or not self._is_listening(uow, connector, event):
            return False
        try:
            groups = self._match(uow, event.text)
        except TimeoutError:
            log.warning(
                "%s passed over a message: its pattern is too slow. Simplify it.", self.name
            )
            return False
        if groups is None:
            return False
        title, text = f"{self.name} {event.text}"[:200], runs.fit(event.text)
        origin = Origin.of(connector, event)
        given = RunInput(title, text, stored_params(groups), origin=origin, heading=False)
        return self._start(uow, by, replace(given, files=event.files))

    @cached_property
    def _timed(self) -> "regex.Pattern[str]":
        """`re` cannot be stopped, and `(\\w+ ?)+$` would keep it busy for years."""
        flags = sum(regex.RegexFlag[str(flag.name)] for flag in re.RegexFlag(self.pattern.flags))
        return regex.compile(self.pattern.pattern, flags)

    def _match(self, uow: UnitOfWork, text: str) -> dict[str, Any] | None:
        """The groups of the first match whose values fit their types."""
        # Even `\w+\+\+` takes quadratic time, during which nothing else can be stored.
        matches = self._timed.finditer(text, 0, limits.HEARD_LENGTH, timeout=limits.HEARING_TIME)
        for match in matches:
            if match.end() == limits.HEARD_LENGTH < len(text):  # It may have been cut short.
                break
            with suppress(UsageError):
                values = self.arguments.convert(arguments_in(match.groupdict(), self.arguments))
                return dict(match.groupdict()) | {
                    name: people.find_listed(uow.directory, values[name]).name
                    for name in values.keys() & self.arguments.people
                }
        return None


@dataclass(frozen=True, kw_only=True)
class Reaction(InChat):
    needs: ClassVar[tuple[str, ...]] = ("messages", "reactions")
    emoji: str

    def __post_init__(self) -> None:
        if not isinstance(self.emoji, str) or not re.fullmatch(r"\S+", self.emoji):
            raise TypeError('Write @bot.on_reaction("ticket"), with one emoji or its name.')

    @property
    def description(self) -> str:
        return f"On the reaction {self.emoji}{self._where}"

    def is_for(self, emoji: str) -> bool:
        return _character(emoji) == _character(self.emoji)

    def offer(self, uow: UnitOfWork, connector: str, event: ReactionEvent, by: str) -> bool:
        """Returns whether it took the reaction."""
        if not (self.is_for(event.emoji) and self._is_listening(uow, connector, event)):
            return False
        title, text = f"{self.name} {event.text}"[:200], runs.fit(event.text)
        given = RunInput(title, text, stored_params({}, self.emoji), heading=False)
        return self._start(uow, by, replace(given, origin=Origin.of(connector, event)))


def _character(emoji: str) -> str:
    """Slack gives names, and Discord characters. A custom emoji has only its name."""
    name = _VARIANTS.sub("", emoji).strip(":").lower()
    return _VARIANTS.sub("", Emoji.replace(f":{name}:")).strip(":")
