"""One piece of the assistant's work, with the limits that the engine holds the model to."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from robotlab import (
    Context,
    Hook,
    HookEvent,
    Interrupted,
    Refused,
    Robot,
    RobotLabError,
    RunConfig,
    Transaction,
)
from robotlab.robots import Gate, LimitReached, ToolError
from robotlab_oncall import incidents
from robotlab_oncall.alerting import maintenance
from robotlab_oncall.assistant import approvers, briefing, cues, notes
from robotlab_oncall.assistant.notes import Kind
from robotlab_oncall.assistant.settings import Assistant, OnlySummaries
from robotlab_oncall.assistant.toolbox import Toolbox
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.wording import one_line

log = logging.getLogger("robotlab.oncall")

_LONGEST = {"review": 20_000}
_USUAL_LONGEST = 4_000
_ROLE = (
    "You are {name}, and help engineers with an incident. Be brief, and write plain text. Say what "
    "your tools showed apart from what you suspect, and never claim a check that you did not make. "
    "A tool that changes something runs only once people approve it, so to propose a fix, call its "
    "tool. You cannot acknowledge, resolve or silence an incident."
)


@dataclass(frozen=True)
class Result:
    #: The model's words, or else what went wrong.
    text: str
    failed: bool
    evidence: str


async def take_turn(
    ctx: Context, toolbox: Toolbox, number: int, kind: Kind, task: str
) -> Result | None:
    """Run the robot, and note what came of it. None if it had nothing to say."""
    chosen = toolbox.chosen
    # A waiting run must ask the same after the settings have changed, so these are recorded.
    begun = await bot.transaction(partial(_begin, number=number))
    turn, size = begun["turn"], begun["size"]
    await ctx.claim(cues.turn_key(number, turn))
    robot = _robot(toolbox, number, turn, kind)
    try:
        if isinstance(chosen, OnlySummaries):
            said = await ctx.run(robot, begun["alerts"])
        else:
            said = await ctx.run_in_thread(robot, f"{begun['brief']}\n\n{task}", context_size=size)
        text = str(said).strip()[: _LONGEST.get(kind, _USUAL_LONGEST)]
    except Interrupted:
        raise  # A fix may be half done, which is for people to look into.
    except RobotLabError as error:
        log.warning("Incident %s: %s failed. %s", number, chosen.name, error)
        kind, text = "problem", str(error)
    # Recorded, since a replay may find the servers up again.
    down = await bot.transaction(lambda tx: toolbox.problems, name="servers that are down")
    end = partial(_end, number=number, turn=turn, kind=kind, text=text, by=ctx.user, down=down)
    evidence = await bot.transaction(end)
    return None if evidence is None else Result(text, kind == "problem", evidence)


def _in_force() -> Assistant:
    if (chosen := settings().robot) is None:
        raise Refused("The assistant has been turned off.")
    return chosen


def _begin(tx: Transaction, number: int) -> dict[str, Any]:
    incident, chosen = incidents.load(tx, number), _in_force()
    with notes.changing(tx, number) as state:
        state.turns += 1
        state.working.append(state.turns)
    return {
        "turn": state.turns,
        "size": chosen.context_size,
        "brief": briefing.brief(tx, incident, chosen.context_size // 2),
        "alerts": f"{incident.heading}\n{incident.detail}",
    }


def _end(
    tx: Transaction, number: int, turn: int, kind: Kind, text: str, by: str | None, down: list[str]
) -> str | None:
    with notes.changing(tx, number) as state:
        state.working = [one for one in state.working if one != turn]
    calls = notes.calls(tx, number, turn)
    if not calls and (kind == "proposal" or not text):
        return None
    notes.add(tx, number, turn, kind, text, by)
    return briefing.evidence(calls, down)


def _robot(toolbox: Toolbox, number: int, turn: int, kind: Kind) -> Robot:
    chosen = toolbox.chosen
    role = "" if isinstance(chosen, OnlySummaries) else _ROLE.format(name=chosen.name)

    async def gate(**_: Any) -> Gate:
        return Gate(**await bot.transaction(partial(_propose, number=number)))

    async def on_tool_result(call: dict[str, Any]) -> None:
        await bot.transaction(partial(_record, number=number, turn=turn, call=call))

    robot = Robot(
        chosen.name,
        system_prompt=f"{role}\n\n{chosen.prompt}".strip(),
        model=chosen.model,
        api_base=chosen.api_base,
        api_key=chosen.api_key.get_secret_value() if chosen.api_key else None,
        vision=chosen.vision,
        max_tokens=chosen.max_tokens,
        deadline="5m",
        max_refusals=1,
        local_tools=toolbox.functions,
        mcp_servers=toolbox.servers,
        approval={"*": gate, **dict.fromkeys(chosen.read_only_names)},
        on_tool_result=on_tool_result,
    )
    # People are to read the findings before they are asked about a fix.
    tools = {"findings": chosen.read_only_names, "review": []}.get(kind)
    # A review has no tools and few drafts, so it needs no budget, and a spent one does not stop it.
    return robot.on(_Limits(number, tools, None if kind == "review" else chosen.token_budget))


class _Limits(Hook):
    def __init__(self, number: int, tools: list[str] | None, budget: int | None) -> None:
        self._number, self._tools, self._budget = number, tools, budget

    def before_robot_run(self, event: HookEvent) -> None:
        event.config = event.config.merge(RunConfig(tools=self._tools))

    async def around_model_call(self, event: HookEvent, proceed: Callable[[], Any]) -> None:
        spent = (await bot.read(partial(notes.state, number=self._number))).tokens
        if self._budget is not None and spent >= self._budget:
            raise LimitReached(
                f"Its budget for this incident is used up ({spent:,} of {self._budget:,} tokens). "
                "Raise token_budget in [oncall.assistant] if it needs more."
            )
        turn = await proceed()
        if tokens := isinstance(turn, dict) and turn["input_tokens"] + turn["output_tokens"]:
            # A call that is made again after a crash may cost another amount, hence the name.
            spend = partial(_spend, number=self._number, tokens=tokens)
            await bot.transaction(spend, name=f"spend {tokens}")

    async def before_tool_call(self, event: HookEvent) -> None:
        """The last vote and the end of the incident may have come together."""
        if event.approved_by:
            incident = await bot.read(partial(incidents.load, number=self._number))
            if incident.status == "resolved":
                raise ToolError(
                    "It was not run: the incident is resolved, so its approval is void."
                )


def _spend(tx: Transaction, number: int, tokens: int) -> None:
    with notes.changing(tx, number) as state:
        state.tokens += tokens


def _propose(tx: Transaction, number: int) -> dict[str, Any]:
    """The terms of an approval. Raises `Refused`, for the model, if nobody is to be asked."""
    incident, chosen = incidents.load(tx, number), _in_force()
    if incident.status == "resolved":
        raise Refused("The incident is resolved.")
    if (audience := approvers.for_a_fix(tx, incident, chosen)) is None:
        raise Refused("Nobody is on call for this incident. Set approvers in [oncall.assistant].")
    with notes.changing(tx, number) as state:
        if state.proposals >= chosen.max_proposals:
            raise Refused(f"{state.proposals} fixes have been proposed, which is max_proposals.")
        state.proposals += 1
    about = one_line(incident.heading, 300)
    terms = {"quorum": chosen.quorum, "timeout": chosen.approval_timeout, "about": about}
    # An incident that may wake nobody must not do so by way of its fix.
    is_held = incident.status == "held" or maintenance.holding(tx, incident)
    return audience | terms | {"priority": "routine" if is_held else "urgent"}


def _record(tx: Transaction, number: int, turn: int, call: dict[str, Any]) -> None:
    """People hear how an approved call ended, whatever the model then makes of it."""
    use, chosen = notes.add_call(tx, number, turn, call), settings().robot
    if use.approved_by and chosen:
        incident = incidents.load(tx, number)
        text = f"{chosen.name} called {briefing.shown(use)}: {one_line(use.result, 300)}"
        incidents.log(tx, incident, text, say=True)
        incidents.save(tx, incident)
