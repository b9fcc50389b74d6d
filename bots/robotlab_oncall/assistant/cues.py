"""All that the assistant does within an incident's own commits: start runs, and end questions."""

from robotlab import Transaction
from robotlab_oncall.assistant import notes
from robotlab_oncall.assistant.settings import Assistant, OnlySummaries
from robotlab_oncall.definition import settings

INVESTIGATE, REVIEW = "oncall.assistant.investigate", "oncall.assistant.review"


def turn_key(number: int, turn: int) -> str:
    return f"oncall assistant {number} {turn}"


def opened(tx: Transaction, number: int, run: str) -> str:
    """Returns a line for the timeline, if there is something to say."""
    if (chosen := settings().robot) is None:
        return ""
    thread, only_summaries = tx.thread_of(run), isinstance(chosen, OnlySummaries)
    if thread is None and only_summaries:
        return ""
    notes.note_thread(tx, number, thread)
    if not only_summaries:
        tx.invite(run, chosen.name)
    if _is_a_storm(tx, "assistant/begun", chosen):
        left = f"Too many incidents have opened lately, so {chosen.name} looks only if it is asked."
        return "" if only_summaries else left
    tx.emit(INVESTIGATE, {"incident": number}, run=run, title=f"Investigate incident {number}")
    return ""


def resolved(tx: Transaction, number: int, run: str, was_taken: bool) -> str:
    """Returns a line for the timeline, if there is something to say."""
    state, chosen = notes.state(tx, number), settings().robot
    for turn in state.working:
        tx.signal(turn_key(number, turn), cancel_question="the incident is resolved")
    if not (chosen and chosen.review and (state.turns or was_taken)):
        return ""
    # Those that it worked on were counted when they opened, or someone asked about them.
    if not state.turns and _is_a_storm(tx, "assistant/reviewed", chosen):
        return f"Too many incidents have ended lately, so {chosen.name} drafts no review."
    tx.emit(REVIEW, {"incident": number}, run=run, title=f"Review incident {number}")
    return ""


def _is_a_storm(tx: Transaction, key: str, chosen: Assistant) -> bool:
    """If not, this one is counted. In a storm, its work would cost much and be read by nobody."""
    now = tx.now.timestamp()
    recent = [at for at in tx.records.get(key, []) if at > now - chosen.storm_period]
    if len(recent) < chosen.per_hour:
        tx.records.put(key, [*recent, now])
    return len(recent) >= chosen.per_hour
