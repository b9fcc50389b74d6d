"""The checker's part for the jobs of triggers_bot.py, whose runs say what they were given."""

import itertools

from tests.chaos.evidence import LADDER, digests
from tests.chaos.promises import (
    ALTERED,
    DEADLINE,
    LOST,
    ONE_RUN,
    OVERTAKING,
    OWN_PAGE,
    RELOAD,
    RINGING,
    RUNG,
    TIME_TO_RECORD,
    Fault,
    was_in_doubt,
)


def check_run(job, upsets):
    runs = max(len({one.run for one in job.sightings}), len(set(job.receipts)))
    if runs > 1:
        yield Fault(ONE_RUN, f"It started {runs} runs.")
    if stale := [one.edition for one in job.sightings if one.edition < job.edition]:
        yield Fault(RELOAD, f"It ran with edition {stale[0]}, after the reload of {job.edition}.")
    if not (job.sightings and job.shows(f"Result of {job.name}: done")):
        promise = {"schedule": DEADLINE, "reload": LOST if job.receipts else RELOAD}
        yield Fault(promise.get(job.kind, LOST), "No run has ended.", is_owed=True)
    own = {"file": _check_files, "ladder": _check_ladder}.get(job.kind, _check_values)
    yield from own(job, upsets)


def repeated_rings(job):
    for rung in LADDER:
        yield from itertools.pairwise(ring for ring in job.rings if ring.rung == rung)


def files_not_taken(job):
    """A download that fails is documented, as long as its sender is told."""
    return {name for name in job.files if job.shows(f"I could not take {name}")}


def _check_values(job, upsets):
    for given in (one.given for one in job.sightings if one.given != job.given):
        yield Fault(ALTERED, f"The code got {given!r} for {job.given!r}.")


def _check_files(job, upsets):
    taken = {name: data for name, data in job.files.items() if name not in files_not_taken(job)}
    for given in (one.given for one in job.sightings if one.given != digests(taken)):
        yield Fault(ALTERED, f"The code got {given} for {digests(taken)}.")
    expected = digests({name: data[::-1] for name, data in taken.items()})
    posted = [post.files for post in job.posts if post.files]
    if wrong := [files for files in posted if files != expected]:
        yield Fault(ALTERED, f"The bot sent {wrong[0]} for {expected}.")
    elif expected and not posted:
        yield Fault(LOST, "The files have not come back.", is_owed=True)


def _check_ladder(job, upsets):
    [sleeper] = job.audience
    if missed := set(job.rungs) - {ring.rung for ring in job.rings}:
        yield Fault(RUNG, f"{sorted(missed)} has not rung.", is_owed=True)
    for first, second in repeated_rings(job):
        if not _may_ring_again(first, second, upsets):
            yield Fault(RUNG, f"{first.rung} rang twice.")
    if others := {ring.to for ring in job.rings} - {sleeper}:
        yield Fault(OWN_PAGE, f"It rang {sorted(others)}, and was for {sleeper}.")
    said = [["Acknowledge" if one.says == "ack" else one.says, one.by] for one in job.answers]
    for given in (one.given for one in job.sightings if one.given not in said):
        yield Fault(OWN_PAGE, f"It ended with {given}, and its own answers are {said}.")
    if job.sightings:
        yield from _check_silence(job, job.sightings[0].at, upsets)


def _may_ring_again(first, second, upsets):
    """The documented windows. Pushover cannot be searched, so one in doubt is cancelled first."""
    is_replaced = first.rung == "pushover" and first.ended_at and first.ended_at <= second.at
    kinds = (*OVERTAKING, *(("kill", "no reply from Pushover") if is_replaced else ()))
    return was_in_doubt(first, second, upsets, kinds)


def _check_silence(job, answered_at, upsets):
    for ring in job.rings:
        held_up_by = {
            upset.kind for upset in upsets if upset.began <= ring.at <= upset.ended + TIME_TO_RECORD
        }
        # One that was on its way may still arrive.
        if ring.at > answered_at + TIME_TO_RECORD and "pause" not in held_up_by:
            yield Fault(RINGING, f"{ring.rung} began to ring after the page was answered.")
        # The documented window: an overtaken leader's second call is left to ring out.
        is_second_call = any(ring in pair for pair in repeated_rings(job) if ring.rung == "call")
        if not (ring.ended_at or is_second_call):
            yield Fault(RINGING, f"It is answered, and {ring.rung} still rings.", is_owed=True)
