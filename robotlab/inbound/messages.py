"""What a typed message is: an answer, a command, talk to a robot, or nothing of ours."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

from robotlab import limits
from robotlab.bot.builtin_commands import is_unmistakable
from robotlab.bot.triggers.listening import MessagePattern
from robotlab.bot.triggers.mentions import Mention, latest_talk, mentioned, note_talk
from robotlab.connector import MessageEvent
from robotlab.errors import UsageError
from robotlab.inbound import attachments, leaving
from robotlab.inbound.commands import is_command, run_command, split_command
from robotlab.inbound.typed_answers import Handled, TypedAnswer
from robotlab.questions.model import ANYONE
from robotlab.services import live_checks
from robotlab.services.starting import Origin
from robotlab.store.records import Thread
from robotlab.store.unit_of_work import UnitOfWork

#: From a matcher: try no other, and do not remember the message.
_IGNORED = Handled()


class _Message:
    """What the matchers know of one message."""

    def __init__(self, uow: UnitOfWork, connector: str, event: MessageEvent, by: str) -> None:
        self.uow, self.connector, self.event, self.by = uow, connector, event, by
        self.thread = thread = uow.find_thread(connector, event.place)
        self.to_the_bot = event.addressed or event.place.direct
        self.robots = mentioned(uow.registry, event)
        #: The robot that its writer has been talking to here, and until when.
        self.partner = thread.partners.get(by) if thread else None
        self.talked_at = thread.talked_at.get(by, 0.0) if thread else 0.0
        is_recent = (event.at or uow.now) - self.talked_at < limits.FOLLOW_UP_TIME
        if self.partner and not self.robots and self._is_for_someone_else():
            self.leave()
        self.is_chatting = bool(self.partner) and is_recent
        if not (is_recent or self.to_the_bot):
            self.partner = None
        # Anything but a question may be an attempt to answer one, or a misspelt command.
        is_a_question = event.addressed and event.text.rstrip().endswith(("?", "？"))
        if thread and is_a_question and not (self.partner or event.for_someone_else):
            self.partner = thread.partners.get(ANYONE)
        self.first, self.rest = split_command(event.text)
        self.name = self.first.removeprefix("/").lower()
        self.has_slash = self.first.startswith("/")
        self.is_command = is_command(uow, self.name) and (self.to_the_bot or self.has_slash)

    def _is_for_someone_else(self) -> bool:
        is_person, vocabulary = self.uow.directory.listed, self.uow.config.vocabulary
        return self.event.for_someone_else or (
            not self.to_the_bot and leaving.calls_a_person(self.event.text, is_person, vocabulary)
        )

    def leave(self) -> None:
        """From here on, its writer's messages reach no robot without a mention."""
        self.partner = None
        if self.thread and not self.event.edit_of:
            note_talk(self.uow, self.thread, self.by, None)

    @cached_property
    def typed(self) -> TypedAnswer:
        return TypedAnswer(self.uow, self.connector, self.event, self.by, self.thread)

    @cached_property
    def is_surely_command(self) -> bool:
        # "deploy it tomorrow" may well be an answer. "/deploy" and a lone "help" are not.
        return self.is_command and (
            self.has_slash
            or (self.typed.expects_free_text and is_unmistakable(self.uow, self.name, self.rest))
        )

    @property
    def addressees(self) -> list[str]:
        """The robots that are to reply."""
        if self.is_command:
            return []
        is_loaded = self.partner in self.uow.registry.named(Mention)
        return self.robots or ([self.partner] if self.partner and is_loaded else [])

    def run(self, name: str, text: str) -> str | None:
        return run_command(self.uow, self.connector, self.event, self.by, name, text)

    def offer_to_listeners(self) -> bool:
        """Only for talk: an answer, a command or words for a robot are nothing else."""
        listeners = self.uow.registry.all(MessagePattern)
        taken = [one.offer(self.uow, self.connector, self.event, self.by) for one in listeners]
        return any(taken)

    def reply_thread(self) -> Thread:
        return self.uow.thread_at(self.connector, Origin.of(self.connector, self.event).place)


def route_message(uow: UnitOfWork, connector: str, event: MessageEvent, by: str) -> Handled | None:
    message = _Message(uow, connector, event, by)
    handled = next(filter(None, (matcher(message) for matcher in _MATCHERS)))
    told = [handled.reply]
    if event.files and handled is not _IGNORED and not event.edit_of:
        is_for_us = uow.took_files or message.to_the_bot or message.typed.may_mean_files_for_us
        told.append(attachments.notice(event.files, taken=uow.took_files) if is_for_us else None)
    if any(told):
        uow.post(message.reply_thread(), "\n".join(filter(None, told)), people=[by])
    return None if handled is _IGNORED else handled


def too_long(text: str) -> str | None:
    try:
        limits.check_length(text, "That message")
    except UsageError as error:
        return str(error)
    return None


def _not_for_us(message: _Message) -> Handled | None:
    if message.thread or message.to_the_bot or message.robots:
        return None
    return Handled() if not message.is_command and message.offer_to_listeners() else _IGNORED


def _oversized(message: _Message) -> Handled | None:
    complaint = too_long(message.event.text)
    return Handled(complaint if message.to_the_bot else None) if complaint else None


def _edit(message: _Message) -> Handled | None:
    return (message.typed.take_edit() or _IGNORED) if message.event.edit_of else None


def _aside(message: _Message) -> Handled | None:
    if not (message.to_the_bot or message.addressees or message.is_command):
        message.typed.note_aside()
    return None


def _reply_to_a_live_check(message: _Message) -> Handled | None:
    thread = message.thread
    if not (thread and live_checks.is_ours(thread.id)) or message.is_command or message.robots:
        return None
    is_heard = live_checks.hear_reply(message.uow, thread.id, message.event, message.by)
    return Handled() if is_heard else None


def _files_for_a_question(message: _Message) -> Handled | None:
    is_for_others = message.is_surely_command or message.robots or message.event.for_someone_else
    return message.typed.take_files() if message.event.files and not is_for_others else None


def _pointed_answer(message: _Message) -> Handled | None:
    to_a_robot = message.robots and message.first.startswith("@")
    return None if message.is_surely_command or to_a_robot else message.typed.take_if_pointed()


def _dismissal(message: _Message) -> Handled | None:
    """Beside an open approval, "stop" is about that too, and goes on to be read as such."""
    robots, text = message.addressees, message.event.text
    if len(robots) != 1 or message.event.files:
        return None
    if not leaving.is_dismissal(text, robots[0][1:], message.uow.config.vocabulary):
        return None
    if not message.robots and message.typed.reads_as_an_answer:
        return None  # It could be for either, which `take_if_clear` settles.
    message.leave()
    if not message.robots:
        if message.typed.may_object:
            return None
        message.typed.hint()
    return Handled(f"{robots[0][1:]}: I will keep quiet until you write {robots[0]} again.")


def _clear_answer(message: _Message) -> Handled | None:
    typed = message.typed
    to_a_robot = message.robots and (message.first.startswith("@") or not typed.expects_free_text)
    if message.is_surely_command or to_a_robot:
        return None
    if typed.withdraw_if_doubting(chatting=bool(message.partner)):
        # "cancel that" takes a yes back, and may be a command as well.
        return None if message.is_command else Handled()
    if message.is_chatting and message.partner:
        return typed.take_if_clear(robot=message.partner, since=message.talked_at)
    return typed.take_if_clear()


def _attempted_answer(message: _Message) -> Handled | None:
    if message.is_command or message.robots:
        return None
    if message.is_chatting and message.partner and message.typed.is_an_onlookers_talk:
        return None  # Their "yes" is for the robot.
    return message.typed.take_if_attempted(to_the_bot=message.to_the_bot and not message.partner)


def _talk(message: _Message) -> Handled | None:
    is_request = message.is_command or message.addressees or message.to_the_bot
    if message.event.files and not (message.event.text.strip() or message.addressees):
        is_request = False
    if is_request and (message.event.addressed or not message.event.sender.outsider):
        return None
    message.typed.hint()
    message.offer_to_listeners()
    return Handled()


def _conversation(message: _Message) -> Handled | None:
    if not (robots := message.addressees):
        return None
    refusals = [message.run(robot, message.event.text) for robot in robots]
    if not refusals[-1]:
        note_talk(message.uow, message.reply_thread(), message.by, robots[-1])
    return Handled(next(filter(None, refusals), None))


def _direct_follow_up(message: _Message) -> Handled | None:
    """In a direct conversation people just write on: Discord shows no threads there."""
    uow, event, place = message.uow, message.event, message.event.place
    if not place.direct or place.thread or message.is_command or message.has_slash:
        return None
    if (thread := latest_talk(uow, message.connector, place.channel, message.by)) is None:
        return None
    event = replace(event, place=replace(place, thread=thread.ref))
    within = _Message(uow, message.connector, event, message.by)
    return (_dismissal(within) or _conversation(within)) if within.is_chatting else None


def _command(message: _Message) -> Handled:
    if not message.is_command and message.offer_to_listeners():
        return Handled()
    # One from the thread's history is left for the service to deliver again, or not.
    if message.uow.from_history:
        return _IGNORED
    if message.is_command and (marked := message.event.maybe_italic) and marked in message.rest:
        return Handled(
            f"Nothing was started: {marked[:60]} could mean {marked[1:-1][:60]} in italics, or "
            "have those marks in it. Leave the marks out, or put it between backticks."
        )
    return Handled(message.run(message.name, message.rest))


#: The first that returns something has taken the message.
_MATCHERS: list[Callable[[_Message], Handled | None]] = [
    _not_for_us,
    _oversized,
    _edit,
    _aside,
    _files_for_a_question,
    _pointed_answer,
    _reply_to_a_live_check,
    _dismissal,
    _clear_answer,
    _attempted_answer,
    _talk,
    _conversation,
    _direct_follow_up,
    _command,
]
