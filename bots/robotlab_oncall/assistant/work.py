"""What the assistant does: it investigates, proposes a fix, answers, and drafts the review."""

from functools import partial
from typing import Any

from robotlab import Bot, Context, File, Transaction, UsageError
from robotlab_oncall import incidents
from robotlab_oncall.assistant import approvers, briefing, cues, notes
from robotlab_oncall.assistant.settings import OnlySummaries
from robotlab_oncall.assistant.toolbox import Toolbox
from robotlab_oncall.assistant.turns import Result, take_turn
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.wording import one_line, when

_INVESTIGATE = (
    "This incident has just opened. Investigate it with your tools. Then say in a few sentences "
    "what is broken, what probably caused it, and what to do first."
)
_PROPOSE = (
    "Your findings have been posted. If they call for a fix that one of your tools can make, call "
    "that tool now, and afterwards say in a sentence how it went. Otherwise answer: No fix."
)
_ANSWER = "Answer the message, with your tools if they help."
_REVIEW = (
    "The incident is over. Draft its blameless review in Markdown, under the second-level headings "
    "Summary, Impact, Cause, What helped and Follow-ups. Use only the record and what people said, "
    "say who said what, and say what is not known. The timeline will be added for you."
)
_REVISE = "Revise"
_MOST_DRAFTS = 5
_LONGEST_SHOWN = 2_500
_LONGEST_TIMELINE = 500
#: Of incidents that opened before the assistant was turned on.
_MOST_SEARCHED = 50


def add_to(more: Bot, toolbox: Toolbox) -> None:
    chosen = toolbox.chosen

    @more.on(cues.INVESTIGATE, idempotent=True)
    async def investigate(ctx: Context) -> None:
        number = ctx.params["incident"]
        found = await take_turn(ctx, toolbox, number, "findings", _INVESTIGATE)
        if isinstance(chosen, OnlySummaries):
            if found and not found.failed:
                await ctx.say(f"A robot's summary, which may be wrong:\n{found.text}")
            return
        if found:
            ask = f"To ask it more, write @{chosen.name} here."
            await ctx.say(f"{chosen.name}: {_report(found, ask)}", name="findings")
        if found and not found.failed and toolbox.may_have_fixes:
            is_open = await bot.transaction(partial(_is_open, number=number))
            fix = is_open and await take_turn(ctx, toolbox, number, "proposal", _PROPOSE)
            if fix:
                await ctx.say(f"{chosen.name}: {_report(fix)}", name="proposal")

    if isinstance(chosen, OnlySummaries):
        return

    @more.on_mention(chosen.name, allow=chosen.allow, idempotent=True)
    async def answer(ctx: Context) -> str | None:
        if (number := await bot.transaction(_incident_here)) is None:
            return "I work only in an incident's thread. /oncall incidents lists the open ones."
        found = await take_turn(ctx, toolbox, number, "answer", _ANSWER)
        return _report(found) if found else None

    @more.on(cues.REVIEW, idempotent=True)
    async def review(ctx: Context) -> None:
        await ctx.sleep(chosen.review_after)
        await _review(ctx, toolbox, ctx.params["incident"])


def _report(found: Result, advice: str = "") -> str:
    if found.failed:
        return f"I could not finish. {found.text}\n{found.evidence}"
    warning = f"A model wrote the rest, and may be wrong. {advice}".strip()
    return f"{found.evidence}\n{warning}\n{found.text}"


def _is_open(tx: Transaction, number: int) -> bool:
    return incidents.load(tx, number).status != "resolved"


def _incident_here(tx: Transaction) -> int | None:
    if (here := tx.thread_of()) is None or (number := notes.incident_in(tx, here)):
        return number if here else None
    for incident in incidents.still_open(tx, _MOST_SEARCHED):
        if (run := tx.holder(incidents.run_key(incident.number))) and tx.thread_of(run) == here:
            notes.note_thread(tx, incident.number, here)
            return incident.number
    return None


async def _review(ctx: Context, toolbox: Toolbox, number: int) -> None:
    if (facts := await bot.transaction(partial(_facts, number=number))) is None:
        return
    task, text = _REVIEW, ""
    for drafts_left in reversed(range(_MOST_DRAFTS)):
        if not text:
            draft = await take_turn(ctx, toolbox, number, "review", task)
            # The timeline is worth having even with no model.
            words = draft.text if draft and not draft.failed else ""
            missing = f"No draft could be written. {draft.text if draft else ''}".strip()
            text = f"{facts['head']}\n\n{words or missing}\n\n{facts['tail']}\n"
        file = File(f"incident-{number}-review.md", text)
        cut = "…\n(The rest is in the file.)" * (len(text) > _LONGEST_SHOWN)
        decision = await ctx.approve(
            f"Is this review of incident {number} right? To correct it, post your own file here.",
            detail=text[:_LONGEST_SHOWN] + cut,
            files=[file],
            accept_files=drafts_left > 0,
            alternatives=[_REVISE] * (drafts_left > 0),
            timeout="14d",
            **facts["approvers"],
        )
        if decision:
            await bot.transaction(partial(_keep, number=number, text=text, by=decision.by[0]))
            return
        if decision.choice == _REVISE:
            task = (
                f"{_REVIEW}\n\nYour last draft:\n{text}\n\n{decision.by[0]} asks: {decision.reason}"
            )
            text = ""
        elif decision.files and decision.status != "rejected":
            text = await _as_text(ctx, decision.files[0]) or text
        else:
            return


async def _as_text(ctx: Context, file: File) -> str:
    try:
        if not file.problem and file.size <= 200_000:
            return (await file.read_text()).strip()
    except UnicodeDecodeError:
        pass
    await ctx.say(
        f"{file} is not taken: a review is UTF-8 text, such as Markdown, of up to 200 kB."
    )
    return ""


def _facts(tx: Transaction, number: int) -> dict[str, Any] | None:
    """The parts of a review that come from the record. None if nobody could approve it."""
    try:
        incident, chosen = incidents.load(tx, number), settings().robot
    except UsageError:  # It has been pruned.
        return None
    if not chosen or not (audience := approvers.for_a_review(tx, incident, chosen)):
        return None
    lines = [
        f"- {when(at)}: {one_line(text, 500)}" for at, text in incidents.timeline(tx, incident)
    ]
    if (surplus := len(lines) - _LONGEST_TIMELINE) > 0:
        lines[1 : 1 + surplus] = [f"- ({surplus:,} entries are left out.)"]
    calls = [f"- {briefing.shown(use)}" for use in notes.calls(tx, number)]
    tail = ["## Timeline", "", *lines, *["", f"## Tools that {chosen.name} used", ""] * bool(calls)]
    return {
        "head": f"# {incident.heading}\n\n{incident.times}\n\nDrafted by a model.",
        "tail": "\n".join([*tail, *calls]),
        "approvers": audience,
    }


def _keep(tx: Transaction, number: int, text: str, by: str) -> None:
    try:
        incident = incidents.load(tx, number)
    except UsageError:  # It has been pruned, and the thread has the file.
        return
    notes.add(tx, number, 0, "review", text, by)
    incidents.log(tx, incident, f"Its review was approved by {by}.")
    incidents.save(tx, incident)
