"""`robotlab demo`: a chat with the bundled bots and a small network, that says what to type."""

import shutil
import sys
from pathlib import Path

from robotlab import Approval, Bot, Context, Hook, Network, Robot, global_hooks
from robotlab.bot.loading import load_bots
from robotlab.cli.chat.session import Chat
from robotlab.cli.database import open_database
from robotlab.cli.demo import settings
from robotlab.cli.demo.incident import SimulatedAssistant
from robotlab.cli.demo.web import on_a_free_port, serving
from robotlab.clock import Clock
from robotlab.config import Config
from robotlab.connector import Connector
from robotlab.connector.phones import CALL, SMS
from robotlab.errors import StoreError
from robotlab.members.hooks import HookEvent
from robotlab.questions.kinds import kind_of
from robotlab.services.policy import OPERATOR
from robotlab.services.views import runs
from robotlab.services.views.questions import still_open, waiting_for
from robotlab.store.protocol import StoreBusy
from robotlab.store.unit_of_work import UnitOfWork

_GREETING = """\
RobotLab demo: the real engine, with this terminal in place of Slack.
  People   ana, ben and chi. You are {person}; /as ben makes you ben.
  Deploys  simulated: nothing is shipped, and the commit ids are made up.
  Model    {model}
  Storage  {database}. To start afresh: {program} demo --reset
/help lists the commands, and /quit leaves."""
_SIMULATED_MODEL = "simulated. For a real one, set ROBOTLAB_MODEL=ollama_chat/llama3.2."
_IT_CAN_WAIT = """\
Someone else has to approve, and may take a week. To see that nothing is lost,
press Ctrl-C now and start the demo again: the question will still be open."""


async def demo(folder: Path, person: str | None, *, reset: bool, web: bool = False) -> None:
    model = settings.model().get("model", "")
    config = settings.config(folder, web=web)
    config = on_a_free_port(config) if web else config
    if reset:
        await _delete_database(config)
    if web and not (folder / settings.DATABASE).exists():
        await _make_history(folder)
    chat = Chat(
        config,
        person,
        [*load_bots(config), _release_bot(model)],
        _what_next,
        phones=_phones() if web else (),
    )
    greeting = _GREETING.format(
        program=_program(),
        person=chat.person,
        model=model or _SIMULATED_MODEL,
        database=folder / settings.DATABASE,
    )
    if not model:
        global_hooks.on(SimulatedAssistant)
    try:
        await chat.run(greeting, warm_up=bool(model), beside=serving if web else None)
    finally:
        global_hooks.off(SimulatedAssistant)


def _phones() -> list[Connector]:
    from robotlab.testing.phones import MemoryPhones

    return [MemoryPhones(Clock(), (SMS, CALL))]


async def _make_history(folder: Path) -> None:
    from robotlab.cli.demo import history

    global_hooks.on(SimulatedAssistant)
    try:
        await history.make(folder)
    finally:
        global_hooks.off(SimulatedAssistant)


def _release_bot(model: str) -> Bot:
    writer = Robot(
        "writer",
        system_prompt="You write release notes of two or three plain sentences.",
        **(settings.model() or {"model": "simulated"}),
        max_tokens=300,
    )
    if not model:
        writer.on(_SimulatedModel)

    async def publish(ctx: Context) -> str:
        return f"Published (simulated: it goes no further than this thread):\n{ctx.message}"

    network = (
        Network("release")
        .task("draft", writer)
        .task("review", Approval("Publish these notes?", to="group:release"), depends_on=["draft"])
        .task("publish", publish, depends_on=["review"])
    )
    return Bot("release").add_network(network, summary="Draft release notes, and get approval.")


class _SimulatedModel(Hook):
    def around_model_call(self, event: HookEvent, proceed: object) -> str:
        return f"(simulated model) New in this release: {event.messages[-1]['content']}"


def _what_next(uow: UnitOfWork, person: str) -> str:
    tried = [run.command for run in runs.listing(uow, OPERATOR)]
    own = list(waiting_for(uow, person))
    for question in own:
        if kind_of(question).is_gate:
            label = f"{question.label} " if len(own) > 1 else ""
            return f"Next, type:  {label}approve    (or: {label}reject not today)"
    for question in still_open(uow, OPERATOR):
        others = [other for other in question.people if other != person]
        if kind_of(question).is_gate and others:
            advice = _IT_CAN_WAIT if len(tried) == 1 else "Someone else has to approve."
            return f"{advice}\nNext, type:  /as {others[0]}"
    if any(run.command == "oncall:incident" for run in runs.listing(uow, OPERATOR, "waiting")):
        return (
            "To ask the robot, type:  @assistant what changed?\n"
            "A page goes up its policy until someone answers. Type:  ack    and then:  resolve"
        )
    if "deploy" not in tried:
        return "To ask for a deploy, type:  /deploy checkout prod"
    if "release" not in tried:
        return (
            "Now a network, in which a robot drafts and a person approves.\n"
            "Next, type:  /release 2.1 makes checkout faster"
        )
    return (
        f"That was the tour. To see what was recorded, run:  {_program()} runs\n"
        "To page whoever is on call, and see a robot help, type:  /oncall test checkout\n"
        "Type /help for more to try, /deploy search prod to go again, or /quit."
    )


def _program() -> str:
    """After `make run`, robotlab is in a virtual environment that is not on the path."""
    if shutil.which("robotlab"):
        return "robotlab"
    return str(Path(sys.executable).with_name("robotlab")).removeprefix(f"{Path.cwd()}/")


async def _delete_database(config: Config) -> None:
    """Unless another demo is using it. One that is damaged goes too."""
    try:
        async with open_database(config, exclusive=True):
            pass
    except StoreBusy:
        raise
    except StoreError:
        pass
    for suffix in ("", "-wal", "-shm"):
        path = config.base / f"{settings.DATABASE}{suffix}"
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"{path} can't be deleted: {error.strerror}.") from None
