"""`robotlab chat`: the real platform, with the terminal as its only connector."""

import asyncio
import logging
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial
from itertools import islice
from pathlib import Path

from robotlab.bot.bot import Bot
from robotlab.bot.triggers.commands import SlashCommand
from robotlab.cli import logs
from robotlab.cli.chat import trying, typed_lines
from robotlab.cli.chat.form_prompts import FieldPrompt, next_prompt
from robotlab.cli.chat.screen import Screen
from robotlab.cli.chat.terminal import TerminalConnector
from robotlab.cli.database import check_is_free, open_database
from robotlab.cli.reloading import Follower
from robotlab.cli.running import until_signalled, warm_up_models
from robotlab.config import LOCAL, Config, load_config
from robotlab.connector import Connector
from robotlab.errors import StoreError, UsageError
from robotlab.people.lines import LineReader
from robotlab.platform import Platform
from robotlab.questions import cards
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import QuestionState
from robotlab.services.policy import OPERATOR
from robotlab.services.views.questions import still_open, waiting_for
from robotlab.store.database import Database
from robotlab.store.directory import Directory
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.text import first_word

_MOST_SHOWN_AT_START = 20
#: Seconds that the prompt is held back, so that quick replies come before it.
_PROMPT_DELAY = 1.0
_HELP = f"""\
/as NAME  Become another person.
/attach PATH  Send a file with the next line that you type.
/in [ROOM]  Write in one of [rooms].
/react EMOJI  React to the last message.
{trying.USAGE}  Fire a schedule, a webhook or an event. Alone, it lists them.
/quit  Leave. Open questions stay stored.
To answer a question, just type. If several could be meant, begin with the label: q7m2x yes"""

#: Says what to type next, given what is stored and who is typing.
Guide = Callable[[UnitOfWork, str], str]
#: Serves the platform some other way while the chat lasts, and gives a text that says how.
Beside = Callable[[Platform], AbstractAsyncContextManager[str]]


async def chat(path: Path, person: str | None) -> None:
    session = Chat(load_config(path), person)
    await session.run(f"You are {session.person}. Type /help for the commands, /quit to leave.")


class Chat:
    def __init__(
        self,
        config: Config,
        person: str | None,
        bots: Sequence[Bot] | None = None,
        guide: Guide | None = None,
        phones: Sequence[Connector] = (),
    ) -> None:
        self._read_at = time.time()
        self._config, self._guide = config, guide
        self._has_files = bots is None
        self._screen = Screen()
        self._terminal = TerminalConnector(self._screen)
        self._platform = Platform(config, bots, connectors=[self._terminal, *phones])
        self.person = self._identify(person or next(iter(self._directory.people), "you"))
        self._lines = LineReader(sys.stdin)
        self._settling: asyncio.Task[None] | None = None
        self._last_advice = ""
        #: The field of a form that the next line is for.
        self._prompt: FieldPrompt | None = None

    async def run(
        self, greeting: str, *, warm_up: bool = True, beside: Beside | None = None
    ) -> None:
        """Ends at /quit, at Ctrl-C and, unless something is `beside` it, with the input."""
        on_screen = self._lines.is_keyboard and sys.stderr.isatty()
        settings = [bot.settings for bot in self._platform.bots]
        logs.start(settings, _ScreenLog(self._screen) if on_screen else None)
        # It is alone, so that it leads is no news.
        logging.getLogger("robotlab.coordinator").setLevel(logging.WARNING)
        async with AsyncExitStack() as stack:
            with until_signalled():
                coordinator = self._platform.database.coordinator
                if coordinator.is_shared:  # or it would take the servers' runs
                    await check_is_free(self._config)
                # Entered late but left last: its requests end at once when the platform has gone.
                outer = await stack.enter_async_context(AsyncExitStack())
                await stack.enter_async_context(self._platform)
                await coordinator.keep_others_out()
                if beside:
                    greeting += await outer.enter_async_context(beside(self._platform))
                self._database = await stack.enter_async_context(open_database(self._config))
                if self._has_files:
                    self._platform.reloader.parts.append(self._prepare)
                    follower = Follower(self._platform, self._tell_of_reload, self._read_at)
                    await stack.enter_async_context(follower.following(files=True))
                self._screen.tell(greeting)
                await self._show_open_questions()
                if warm_up:
                    warm_up_models()
                if not await self._converse() and beside:
                    self._screen.tell("The input has ended. Ctrl-C stops the console.", "dim")
                    await asyncio.Event().wait()
            self._screen.leave_prompt(entered=False)
            if self._settling and self._settling.cancel():
                self._screen.tell("Letting running tasks finish. Ctrl-C stops at once.", "dim")

    def _prepare(self, new: Database) -> Callable[[], None]:
        logs.mask(new.registry.settings)
        return partial(self._database.adopt, new)

    def _tell_of_reload(self, worked: bool, text: str) -> None:
        self._screen.tell(text, "dim" if worked else "red")

    async def _converse(self) -> bool:
        """Whether it ended with /quit."""
        take = partial(typed_lines.take, self._terminal, self._database)
        while (line := await self._next_line()) is not None:
            prompt, self._prompt = self._prompt, None
            first, rest = first_word(line)
            try:
                if prompt and (value := prompt.value_in(line)) is not None:
                    entered = {prompt.field.name: value}
                    await self._terminal.fill(self.person, prompt.question.id, entered)
                    continue
                match first.lower():
                    case "":
                        pass
                    case "/quit" | "/exit":
                        return True
                    case "/as":
                        self._become(rest)
                    case "/help":
                        await take(self.person, "/robotlab help")
                        self._screen.tell(_HELP)
                    case "/attach" if not self._is_a_bots("/attach"):
                        file = self._terminal.attach(rest)
                        self._screen.tell(f"{file} goes with your next line.", "dim")
                    case "/in" | "/react" | "/try" as word if not self._is_a_bots(word):
                        await self._simulate(word, rest)
                    case _:
                        await take(self.person, line)
            except (UsageError, StoreError) as error:
                self._screen.tell(str(error), "red")
        return False

    def _is_a_bots(self, command: str) -> bool:
        return command[1:] in self._platform.database.registry.named(SlashCommand)

    async def _simulate(self, command: str, text: str) -> None:
        database = self._platform.database
        if command == "/try":
            self._screen.tell(await trying.fire(database, text, self._terminal.channel))
        elif command == "/react":
            await self._terminal.react(self.person, text)
        else:
            self._terminal.enter(database.connectors.room(text)[1] if text else None)
            self._screen.tell(f"You are now in {text or 'no room'}.", "dim")

    async def _next_line(self) -> str | None:
        """A pipe waits for each line's effects. A person may type on while a task runs."""
        if self._settling is None or self._settling.done():
            self._settling = asyncio.create_task(self._settle())
        if self._lines.is_keyboard:
            await asyncio.wait([self._settling], timeout=_PROMPT_DELAY)
            self._screen.prompt(self.person.removeprefix(f"{LOCAL}:"))
        else:
            await asyncio.shield(self._settling)
        line = await self._lines.read()
        self._screen.leave_prompt(entered=line is not None)
        return line and line.strip()

    async def _settle(self) -> None:
        await self._platform.idle()
        if guide := self._guide:
            advice = await self._database.read(lambda uow: guide(uow, self.person))
            if advice != self._last_advice:
                self._screen.tell(f"\n{advice}", "cyan")
            self._last_advice = advice
        if prompt := await self._database.read(lambda uow: next_prompt(uow, self.person)):
            self._screen.tell(str(prompt), "cyan")
        self._prompt = prompt

    async def _show_open_questions(self) -> None:
        def look(uow: UnitOfWork) -> list[QuestionState]:
            oldest = islice(still_open(uow, OPERATOR), _MOST_SHOWN_AT_START + 1)
            return list({q.id: q for q in (*waiting_for(uow, self.person), *oldest)}.values())

        found = await self._database.read(look)
        for question in found[:_MOST_SHOWN_AT_START]:
            if question.id not in self._terminal.shown and kind_of(question).takes_answers:
                self._screen.tell("")
                self._terminal.show_question("open", question.text, cards.card(question))
        if len(found) > _MOST_SHOWN_AT_START:
            self._screen.tell("More are open: `robotlab questions` lists them all.", "dim")

    def _become(self, name: str) -> None:
        if not name:
            raise UsageError(
                f"Say who: /as NAME. Listed: {', '.join(self._directory.people) or '-'}"
            )
        self.person = self._identify(name)
        self._screen.tell(f"You are now {self.person}.", "dim")

    @property
    def _directory(self) -> Directory:
        return self._platform.database.directory

    def _identify(self, name: str) -> str:
        """With nobody listed, any name will do. Otherwise an unknown one is a slip."""
        directory = self._directory
        return directory.person(name) if directory.people else directory.name_for(LOCAL, name)


class _ScreenLog(logging.Handler):
    """Keeps log lines off the prompt's row."""

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self._screen = screen

    def emit(self, record: logging.LogRecord) -> None:
        self._screen.show("log", (self.format(record), "dim"))
