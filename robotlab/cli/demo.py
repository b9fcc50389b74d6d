"""`robotlab demo`: a chat with the deploy bot and a small network, that says what to type."""

import os
from pathlib import Path

from robotlab import Approval, Bot, Context, Hook, Network, Robot
from robotlab.cli import demo_config
from robotlab.cli.chat import Chat
from robotlab.cli.database import open_ledger
from robotlab.cli.typed_lines import waiting_for
from robotlab.errors import StoreError
from robotlab.hooks import HookEvent
from robotlab.people.questions import QuestionState
from robotlab.runtime.commit import Commit
from robotlab.runtime.config import Config
from robotlab.runtime.loading import load_bots
from robotlab.runtime.records import Run
from robotlab.runtime.store import StoreBusy

_GREETING = """\
RobotLab demo: the real engine, with this terminal in place of Slack.
  People   ana, ben and chi. You are {person}; /as ben makes you ben.
  Deploys  simulated: nothing is shipped, and the commit ids are made up.
  Model    {model}
  Storage  {database}, kept between demos (--reset starts afresh).
/help lists the commands, and /quit leaves."""
_SIMULATED_MODEL = "simulated. For a real one, set ROBOTLAB_MODEL=ollama/qwen3 or such."


async def demo(folder: Path, person: str | None, *, reset: bool) -> None:
    config, model = demo_config.config(folder), os.environ.get("ROBOTLAB_MODEL", "").strip()
    chat = Chat(config, person, [*load_bots(config), _release_bot(model)], _what_next)
    if reset:
        await _delete_database(config)
    greeting = _GREETING.format(
        person=chat.person, model=model or _SIMULATED_MODEL, database=folder / demo_config.DATABASE
    )
    await chat.run(greeting, warm_up=bool(model))


def _release_bot(model: str) -> Bot:
    writer = Robot(
        "writer",
        system_prompt="You write release notes of two or three plain sentences.",
        model=model or "simulated",
        api_base=os.environ.get("ROBOTLAB_API_BASE") or None,
        api_key=os.environ.get("ROBOTLAB_API_KEY") or None,
        max_tokens=2000,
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


def _what_next(commit: Commit, person: str) -> str:
    if own := waiting_for(commit, person):
        label = f"{own[0].label} " if len(own) > 1 else ""
        return f"Next, type:  {label}approve    (or: {label}reject not today)"
    for question in commit.tx.find(QuestionState, status="open", limit=1):
        for other in question.people:
            if other != person and other not in question.voters:
                return (
                    "Someone else must answer. That can wait: press Ctrl-C and start the demo "
                    f"again, and the question is still open.\nNext, type:  /as {other}"
                )
    tried = {run.command for run in commit.tx.find(Run, newest_first=True, limit=100)}
    if "deploy" not in tried:
        return "To ask for a deploy, type:  /deploy checkout prod"
    if "release" not in tried:
        return (
            "Now a network, in which a robot drafts and a person approves.\n"
            "Next, type:  /release 2.1 makes checkout faster"
        )
    return (
        "That was the tour. `robotlab runs` shows what was recorded, and /help what else to try.\n"
        "To go again, type:  /deploy search prod    To leave:  /quit"
    )


async def _delete_database(config: Config) -> None:
    """Unless another demo is using it. One that is damaged goes too."""
    try:
        async with open_ledger(config, exclusive=True):
            pass
    except StoreBusy:
        raise
    except StoreError:
        pass
    for suffix in ("", "-wal", "-shm"):
        path = config.base / f"{demo_config.DATABASE}{suffix}"
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise StoreError(f"{path} can't be deleted: {error.strerror}.") from None
