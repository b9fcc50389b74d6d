"""Keeps a chat service's user group, such as Slack's @oncall, in step with its schedules.

"user group/NAME" says whom it was last given, and what the team has been told is wrong.
"""

from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

from robotlab import RobotLabError, Transaction
from robotlab.connector import Undeliverable
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.scheduling import rota, running
from robotlab_oncall.scheduling.team import tell_team
from robotlab_oncall.wording import names

#: Seconds. An override or an edit shows within the first. After the second a refusal is tried
#: again, a change by hand is undone, and a failure that should have passed is reported.
_LOOK, _AGAIN = 30.0, 600.0


@dataclass
class _State:
    people: list[str] = field(default_factory=list)
    #: When the service last took them, or refused to.
    settled_at: float = 0
    failing_since: float | None = None
    problem: str = ""


@bot.sets_groups
def schedules_by_group() -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, schedule in settings().schedules.items():
        if schedule.user_group:
            found.setdefault(schedule.user_group, []).append(name)
    return found


@bot.repeat
async def keep_in_step() -> float | None:
    for group in schedules_by_group():
        if (people := await bot.read(partial(_due, group=group))) is None:
            continue
        problem, may_pass = "", False
        try:
            left_out = await bot.set_group(group, people) if people else []
            problem = f"It lacks {names(left_out)}, with no address there." if left_out else ""
        except RobotLabError as error:
            problem, may_pass = str(error), not isinstance(error, Undeliverable)
        note = partial(_note, group=group, people=people, problem=problem, may_pass=may_pass)
        await bot.transaction(note)
    return await bot.read(_delay) if schedules_by_group() else None


def _due(tx: Transaction, group: str) -> list[str] | None:
    """The people to give it, unless that has been done lately."""
    schedules = schedules_by_group().get(group, [])
    if any(running.is_unread(running.schedule(tx.records, name)) for name in schedules):
        return None
    people, state = sorted(tx.people([f"oncall:{name}" for name in schedules])), _load(tx, group)
    is_fresh = state.settled_at <= tx.now.timestamp() < state.settled_at + _AGAIN
    return None if people == state.people and is_fresh else people


def _note(tx: Transaction, group: str, people: list[str], problem: str, may_pass: bool) -> None:
    if not (schedules := schedules_by_group().get(group)):
        return
    state, now = _load(tx, group), tx.now.timestamp()
    if not people and not all(settings().schedules[name].allow_gaps for name in schedules):
        problem = "Nobody is on call, and a user group cannot be empty, so it is left as it was."
    state.people, state.settled_at = people, 0 if may_pass else now
    state.failing_since = (state.failing_since or now) if may_pass else None
    if may_pass:  # Its wording changes from one try to the next.
        is_news = not state.problem and now - (state.failing_since or now) >= _AGAIN
    else:  # A gap that is meant tried nothing, and so shows nothing to be mended.
        is_news = problem != state.problem and bool(people or problem)
    if is_news:
        state.problem = problem
        news = f"is not in step with {names(schedules)}. {problem}"
        news = news if problem else f"is in step again, with {names(people)}."
        tell_team(tx, schedules[0], f"The user group {group} {news}")
    tx.records.put(f"user group/{group}", vars(state))


def _delay(tx: Transaction) -> float:
    """Until the next handover, if that is soon."""
    soon = tx.now + timedelta(seconds=_LOOK)
    schedules = [name for names in schedules_by_group().values() for name in names]
    ends = (rota.shifts(tx, name, tx.now, soon)[0].end for name in schedules)
    return (min(ends, default=soon) - tx.now).total_seconds()


def _load(tx: Transaction, group: str) -> _State:
    return _State(**tx.records.get(f"user group/{group}", {}))
