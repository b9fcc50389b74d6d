"""The commands that every platform has. Each returns a reply for its sender."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice

from robotlab.bot import subcommands
from robotlab.bot.triggers.base import Trigger
from robotlab.bot.triggers.commands import SlashCommand
from robotlab.connector import CommandInfo, Parameter
from robotlab.errors import UsageError
from robotlab.people.broadcasts import broadcast_ask
from robotlab.questions.presence import Presence, PresenceState
from robotlab.questions.wording import status_line
from robotlab.registry import Registry
from robotlab.services import operations, policy, presence, sign_in
from robotlab.services.policy import Actor
from robotlab.services.starting import Origin
from robotlab.services.views import ladders, progress, questions, runs
from robotlab.services.views.runs import RunInfo
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.text import clip, first_word
from robotlab.times.marks import format_time
from robotlab.times.periods import parse_end
from robotlab.times.quiet_hours import parse_quiet_hours

#: Slack keeps /help, /away and /status for itself, so one slash command carries them all.
UMBRELLA = "robotlab"
UMBRELLA_INFO = CommandInfo(
    UMBRELLA,
    "Help, your questions, presence, runs, broadcasts and the web console.",
    "[help|questions|away|status|cancel|retry|release|broadcast|console]",
    [Parameter("command", "text", False)],
)
_MOST_LISTED = 30
_BROADCAST_REMINDER = "1h"
_FLAGS = r"((?>(?:--|[—–])\w+\s+)*+)"
_BROADCAST = re.compile(rf"{_FLAGS}((?>[^\s,]+,\s*)*+[^\s,]+)\s+{_FLAGS}(.+)", re.DOTALL)


@dataclass(frozen=True)
class Request:
    uow: UnitOfWork
    by: str
    origin: Origin
    #: The reply goes to the sender alone. One to a typed message is posted where that was.
    private: bool = False

    @property
    def actor(self) -> Actor:
        return Actor(self.by)


@dataclass(frozen=True)
class Builtin:
    usage: str
    summary: str
    run: Callable[[Request, str], str]
    #: Its name is too common a word to interrupt an answer or a conversation by itself.
    needs_umbrella: bool = False


def slash_commands(registry: Registry) -> list[CommandInfo]:
    """With the one that carries the built-in commands."""
    return [*subcommands.tree(registry.named(SlashCommand)), UMBRELLA_INFO]


def is_unmistakable(uow: UnitOfWork, name: str, rest: str) -> bool:
    """Whether this is a command even where any text at all would pass for an answer."""
    if name == UMBRELLA or (name in ("help", "questions", "status", "cancel") and not rest):
        return True
    if name in BUILTINS and rest:
        target = rest.split()[0].lower()
        return runs.exists(uow, target) if target[0] == "r" else questions.exists(uow, target)
    return False


def _help(request: Request, text: str) -> str:
    commands, name = request.uow.registry.named(SlashCommand), " ".join(text.lower().split())
    if listed := subcommands.group_help(commands, name.removeprefix("/")):
        return listed
    own = [trigger.help for trigger in request.uow.registry.all(Trigger) if trigger.help]
    built_in = [
        f"/{UMBRELLA} {name} {b.usage}".strip() + f"  {b.summary}" for name, b in BUILTINS.items()
    ]
    return "\n".join([*own, *built_in])


def _questions(request: Request, text: str) -> str:
    waiting = list(questions.waiting_for(request.uow, request.by))
    lines = [f"[{q.label}] {q.text[:200]} ({status_line(q)[:200]})" for q in waiting[:_MOST_LISTED]]
    if len(waiting) > _MOST_LISTED:
        lines.append(f"…and {len(waiting) - _MOST_LISTED} more.")
    return "\n".join(lines) or "Nothing is waiting for you."


def _answer(request: Request, text: str) -> str:
    result = operations.answer(request.uow, request.actor, *_two_parts(text, "answer"))
    return f"Counted. {result.reply}" if result.counted else result.reply


def _handover(request: Request, text: str) -> str:
    label, person = _two_parts(text, "handover")
    to = person.removeprefix("to ").strip()
    return operations.hand_over(request.uow, request.actor, label, to).reply


def _press(request: Request, text: str) -> str:
    if not text:
        raise UsageError(f"Usage: /{UMBRELLA} press {BUILTINS['press'].usage}")
    return f"Started run {operations.press(request.uow, request.actor, text).id}."


def _presence(state: PresenceState, request: Request, text: str) -> str:
    uow, zone = request.uow, request.uow.directory.zone(request.by)
    when, *stand_in = re.split(r"(?:^|[ ,]+)stand[- ]?in[ :=]+", text[:200], maxsplit=1, flags=re.I)
    if state == "online" and text:
        raise UsageError("online takes nothing after it.")
    until = parse_end(when, zone, uow.now) if when.strip() else None
    presence.change(uow, request.by, Presence(state, until, "".join(stand_in).strip() or None))
    return presence.describe(uow, request.by)


def _quiet(request: Request, text: str) -> str:
    if text.lower() in ("off", "none"):
        presence.set_quiet_hours(request.uow, request.by, "")
        return "You have no quiet hours."
    start, end = parse_quiet_hours(re.sub(r"^hours\s+", "", text, flags=re.I))
    hours = f"{start:%H:%M}-{end:%H:%M}"
    presence.set_quiet_hours(request.uow, request.by, hours)
    return f"Your quiet hours are {hours} ({request.uow.directory.zone(request.by).key})."


def _ladder(request: Request, text: str) -> str:
    uow, (word, rest) = request.uow, first_word(text)
    if word.lower() == "test":
        return operations.test_ladder(uow, request.actor, rest or request.by)
    person = uow.directory.person(text or request.by)
    if not (ladder := ladders.ladder_of(uow, person)):
        return f"{person} is reached in chat alone. To be woken, they need a `phone` in [people]."
    return f"{person}: {ladders.describe(ladder)}."


def _status(request: Request, text: str) -> str:
    uow, actor, lines = request.uow, request.actor, []
    found = [runs.find(uow, actor, text)] if text else _runs_here(request) or _own_runs(request)
    for run in found[:_MOST_LISTED]:
        lines.append(f"{run.id} {run.title[:200]}: {run.status}. {run.reason}".strip())
        lines += [
            f"  [{q.label}] {q.text[:200]} {status_line(q)}"
            for q in questions.of_run(uow, actor, run)
        ]
        for wait in islice(progress.waits(uow, run), _MOST_LISTED):
            if not wait.is_question:
                until = "" if wait.until is None else f", until {format_time(wait.until)}"
                why = f" {clip(str(wait.after), 300)}" if wait.after else ""
                lines.append(f"  {wait.task} waits for {wait.what}{until}.{why}")
        lines += [f"  [{q.label}] {status_line(q)}" for q in progress.refusals(uow, run)[-1:]]
    return "\n".join(lines) or "You have no open runs."


def _cancel(request: Request, text: str) -> str:
    uow, actor = request.uow, request.actor
    if text.lstrip("[").lower().startswith("q"):
        return operations.cancel_question(uow, actor, text)
    if text:
        return operations.cancel(uow, actor, text)
    here = _runs_here(request)
    found = [run for run in here or _own_runs(request) if run.is_open]
    # Outside a run's own thread, a bare "cancel" could easily hit the wrong one.
    if len(found) != 1 or not here:
        listed = "".join(f"\n{run.id} {run.title[:100]}" for run in found[:_MOST_LISTED])
        raise UsageError(
            f"Which run? Write: cancel RUN{listed}" if found else "There is no open run to cancel."
        )
    return operations.cancel(uow, actor, found[0].id)


def _retry(request: Request, text: str) -> str:
    ids = text.split() or [run.id for run in _runs_here(request) if run.status == "failed"]
    if len(ids) != 1:
        raise UsageError(f"Which run? Write: /{UMBRELLA} retry RUN")
    return operations.retry(request.uow, request.actor, ids[0])


def _release(request: Request, text: str) -> str:
    # Before the usage, which would be no help to someone who may not.
    policy.check_may_release(request.uow, request.actor)
    words = [word.lstrip("-—–") for word in text.lower().split()]
    choices = [word for word in words if word in ("reuse", "afresh")]
    ids = [word for word in words if word not in choices]
    ids = ids or [run.id for run in _runs_here(request) if run.status == "held"]
    if len(ids) != 1 or len(choices) > 1:
        raise UsageError(f"Usage: /{UMBRELLA} release {BUILTINS['release'].usage}")
    return operations.release(request.uow, request.actor, ids[0], *choices)


def _broadcast(request: Request, text: str) -> str:
    uow, directory = request.uow, request.uow.directory
    match = _BROADCAST.fullmatch(text)
    flags = set(re.findall(r"\w+", f"{match[1]} {match[3]}".lower())) if match else set()
    if not match or flags - {"ack", "urgent"}:
        raise UsageError(f"Usage: broadcast {BUILTINS['broadcast'].usage}")
    names = re.split(r",\s*", match[2].rstrip(":"))
    audience = [f"group:{name}" if name in directory.groups else name for name in names]
    ask = broadcast_ask(
        match[4],
        audience,
        by=request.by,
        ack="ack" in flags,
        urgent="urgent" in flags,
        remind=_BROADCAST_REMINDER,
        timeout="1w",
    )
    heading = f"{request.by} broadcast to {', '.join(audience)}"
    operations.broadcast(uow, request.actor, ask, request.origin, heading)
    count = len(directory.resolve(audience, uow.now))
    return f"Sending to {count} {'person' if count == 1 else 'people'}."


def _console(request: Request, text: str) -> str:
    """What this returns is stored, and may be posted in a channel, so the link is not in it."""
    if request.private:
        request.uow.unstored_reply = (
            f"This link signs you in as {request.by}. It works once, within "
            f"{sign_in.LINK_MINUTES} minutes. Do not pass it on.\n"
            + sign_in.new_link(request.uow, request.by)
        )
    return f"For a sign-in link that only you can see, use the slash command: /{UMBRELLA} console"


def _runs_here(request: Request) -> list[RunInfo]:
    return runs.in_thread(request.uow, request.actor, request.origin)


def _own_runs(request: Request) -> list[RunInfo]:
    return runs.started_by(request.uow, request.by, _MOST_LISTED)


def _two_parts(text: str, name: str) -> tuple[str, str]:
    first, rest = first_word(text)
    if not rest:
        raise UsageError(f"Usage: {name} {BUILTINS[name].usage}")
    return first, rest


_ABSENCE = "[until Monday 9:00] [stand-in NAME]"
BUILTINS = {
    "help": Builtin("[command]", "Show this list, or a part of it.", _help),
    "questions": Builtin("", "List the questions that wait for you.", _questions),
    "answer": Builtin("<question> <answer>", "Answer a question from anywhere.", _answer),
    "handover": Builtin("<question> <person>", "Give a question to someone else.", _handover),
    "press": Builtin(
        "<button>", "Press a button where it cannot be shown.", _press, needs_umbrella=True
    ),
    "away": Builtin(_ABSENCE, "Be asked, but escalate sooner.", partial(_presence, "away")),
    "offline": Builtin(_ABSENCE, "Do not be asked.", partial(_presence, "offline")),
    "online": Builtin("", "Be back.", partial(_presence, "online")),
    "quiet": Builtin("<22:00-07:00|off>", "Hold routine messages at night.", _quiet),
    "ladder": Builtin(
        "[test] [person]", "Show how you are woken, or try it.", _ladder, needs_umbrella=True
    ),
    "status": Builtin("[run]", "Show how a run is doing.", _status),
    "cancel": Builtin("[run|question]", "Cancel something you started.", _cancel),
    "retry": Builtin("[run]", "Try a failed run of yours again.", _retry, needs_umbrella=True),
    "release": Builtin(
        "[run] [--reuse|--afresh]", "Let a held run go on.", _release, needs_umbrella=True
    ),
    "broadcast": Builtin(
        "[--ack] [--urgent] <people,groups> <text>", "Tell many people.", _broadcast
    ),
    "console": Builtin("", "Get a link that signs you in to the web console.", _console),
}
