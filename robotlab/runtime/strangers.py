"""Messages from people outside the team, for the bot that has asked to be given them."""

from collections.abc import Mapping
from typing import Any

from robotlab.connector import MessageEvent
from robotlab.runtime import starting
from robotlab.runtime.commands import Command
from robotlab.runtime.commit import Commit
from robotlab.runtime.records import Delivery, Run, Thread
from robotlab.runtime.starting import Origin


def command_name(connector: str) -> str:
    return f"from:{connector}"


def take_message(commit: Commit, command: Command, origin: Origin, message: MessageEvent) -> None:
    thread = commit.thread_at(origin.connector, origin.place)
    news = {"text": message.text, "subject": message.subject, "sender": message.sender.address}
    _pass_on(commit, command, thread, news, "a newer message came")


def take_bounce(commit: Commit, commands: Mapping[str, Command], delivery: Delivery) -> None:
    """A reply that never reached the stranger is news for the bot too."""
    command = commands.get(command_name(delivery.connector))
    run = commit.tx.get(Run, delivery.run) if delivery.run else None
    if command and run and run.command == command.name and run.origin == delivery.thread:
        news = {"text": delivery.text, "bounce": delivery.error}
        _pass_on(commit, command, commit.require(Thread, delivery.thread), news, False)


def _pass_on(
    commit: Commit,
    command: Command,
    thread: Thread,
    news: dict[str, Any],
    cancel_question: bool | str,
) -> None:
    news = {"subject": "", "sender": thread.channel, "bounce": None} | news
    starting.start_or_signal(
        commit,
        command,
        f"thread {thread.id}",
        news | {"reply_to": thread.channel},
        title=f"Message from {news['sender']}: {news['subject']}"[:300].removesuffix(": "),
        room=command.room,
        origin=thread.id,
        cancel_question=cancel_question,
    )
