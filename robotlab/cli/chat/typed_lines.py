"""Passes a typed line on, with the questions in view. The platform says what it answers."""

import re

from robotlab.bot.builtin_commands import is_unmistakable
from robotlab.cli.chat.terminal import TerminalConnector
from robotlab.questions import cards
from robotlab.questions.model import QuestionState
from robotlab.services.policy import OPERATOR
from robotlab.services.views import questions
from robotlab.store.database import Database
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.text import first_word
from robotlab.workers.answer_checks import until_checked

_LABEL = re.compile(r"[#\[(]?(q[0-9a-z]{4,12})[\])]?[:,.]?", re.IGNORECASE)
#: Every line here is said to the bot, and a connector leaves out the bot's own mention.
_OWN_MENTION = re.compile(r"^@robotlab[:,]?\s+(?=\S)", re.IGNORECASE)


async def take(terminal: TerminalConnector, database: Database, person: str, line: str) -> None:
    line = _OWN_MENTION.sub("", line)
    first, rest = first_word(line)
    name = first.removeprefix("/").lower()
    # As a message, a bare "cancel" would hit the run of whichever thread was begun last.
    is_command = first.startswith("/") or await database.read(
        lambda uow: is_unmistakable(uow, name, rest)
    )
    if is_command and not terminal.attached:  # Only a message carries files.
        await terminal.command(person, name, rest)
        return
    shown = list(terminal.shown)
    before = await database.read(lambda uow: _in_view(uow, person, line, shown))
    await terminal.say(person, line, [question.id for question in before])

    # A question that was asked on another service is redrawn only there.
    statuses = {question.id: cards.card(question).status for question in before}
    for question in await database.read(lambda uow: _current(uow, list(statuses))):
        if cards.card(question).status != statuses[question.id]:
            await _show_outcome(terminal, database, question.id)


async def _show_outcome(terminal: TerminalConnector, database: Database, question_id: str) -> None:
    await until_checked(database, question_id)
    for question in await database.read(lambda uow: _current(uow, [question_id])):
        terminal.show_status(question.text, cards.card(question))


def _in_view(uow: UnitOfWork, person: str, line: str, shown: list[str]) -> list[QuestionState]:
    """What is on the screen, what waits for the person, and whatever the line gives a label of."""
    found = [*_current(uow, shown), *questions.waiting_for(uow, person)]
    for word in (first := line.split(None, 1)[0], line.rsplit(None, 1)[-1]):
        label = match[1].lower() if (match := _LABEL.fullmatch(word)) else ""
        if label and not any(question.id.startswith(label) for question in found):
            # "quick" is a word, but a mistyped label must not be taken for an answer.
            is_meant = word == first and re.search(r"\d", label)
            if is_meant or questions.exists(uow, label):
                found.append(questions.find(uow, label))
    return list({question.id: question for question in found}.values())


def _current(uow: UnitOfWork, ids: list[str]) -> list[QuestionState]:
    return [found for one in ids if (found := questions.visible(uow, OPERATOR, one))]
