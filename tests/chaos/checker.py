"""The promises, judged by the evidence alone. It never opens the database or the log."""

import itertools
import re
from collections import defaultdict
from math import inf

from tests.chaos.evidence import APPROVERS, QUORUM, ROTA
from tests.chaos.promises import (
    DEADLINE,
    DOUBLED,
    EFFECT_TWICE,
    LOST,
    NO_QUORUM,
    OVERTAKING,
    TWO_OUTCOMES,
    UNREAD,
    Fault,
    was_in_doubt,
)
from tests.chaos.run_checks import check_run

_OUTCOME = re.compile(
    r"(?:Approved by|Rejected by|Answered by|Expired|Undeliverable)\b.*|Cancelled(?!: its sender).*"
)
_RESULT = re.compile(r"Result of job\d+: (.*)")
_TALLY = re.compile(r"(\d+) of \d+ acknowledged")
_HOLD = re.compile(r"(?s)the server has died .*robotlab release (\w+)|^Released\b")
_INTERRUPTED = "so its outcome is unknown. Check what it did."


def faults_in(job, upsets):
    """Of a command that was never acknowledged, either all must come or nothing."""
    if not (job.is_acknowledged or job.posts or job.effects or job.sightings or job.rings):
        return []
    checks = {"approval": _check_gate, "tool gate": _check_gate, "lone vote": _check_gate}
    checks |= {"broadcast": _check_broadcast, "page": _check_page}
    own = checks[job.kind](job) if job.kind in checks else check_run(job, upsets)
    return [*own, *_check_outcomes(job, upsets), *_check_repeats(job, upsets)]


def is_over(job, upsets):
    return not any(fault.is_owed for fault in faults_in(job, upsets))


def outcomes_of(job):
    return {found for text in _texts(job) for found in _OUTCOME.findall(text)}


def left_open(job):
    """The copies of a question that has ended which do not say so."""
    everyone = len(job.audience)
    if not (outcomes_of(job) or job.shows(f"{everyone} of {everyone} acknowledged")):
        return []
    return [
        post for post in job.posts if post.is_open and not _is_followed_by_its_outcome(job, post)
    ]


def was_interrupted(job):
    return job.shows(_INTERRUPTED)


def holds_in(posts):
    """In order: a run's id for each time that it was held after kills, and "" for each release."""
    return [found for post in posts for found in _HOLD.findall(post.texts[0])]


def held_run(posts):
    return "".join(holds_in(posts)[-1:])


def repeats_in(job):
    """Pairs of messages that say the same in the same place, the earlier one first."""
    alike = defaultdict(list)
    for post in job.posts:
        alike[post.service, post.to, _gist(post)].append(post)
    for (_, to, gist), posts in alike.items():
        # The room hears of each step of a page that comes late, in the same words.
        allowed = len(ROTA) - 1 if to == "room" and gist.startswith("Escalated") else 1
        # Each wrong form, and each text that is read back, has a reply of its own.
        if gist.startswith(("hours: It should be", "Your text has only now been read")):
            allowed = max(1, len(job.answers))
        if gist:
            yield from itertools.pairwise(posts[allowed - 1 :])


def _check_gate(job):
    outcomes, shipped = outcomes_of(job), job.times_of("shipped")
    if len(shipped) > 1:
        yield Fault(EFFECT_TWICE, f"It was shipped {len(shipped)} times.")
    if shipped and len(had := _who_said(job, "approve", given_by=shipped[0])) < QUORUM:
        yield Fault(NO_QUORUM, f"It was shipped when only {sorted(had)} had approved.")
    for outcome in outcomes:
        yield from _check_decision(job, outcome)
    is_approved = any(outcome.startswith("Approved") for outcome in outcomes)
    if shipped and outcomes and not is_approved:
        yield Fault(NO_QUORUM, f"It was shipped, and the question says {outcomes}.")

    results = {found for text in _texts(job) for found in _RESULT.findall(text)}
    if len(results | {outcome.split()[0].lower() for outcome in outcomes}) > 1 and results:
        yield Fault(TWO_OUTCOMES, f"The question says {outcomes}, and the run {results}.")
    if "approved" in results and not shipped:
        yield Fault(LOST, "The run says that it has shipped, and it has not.")
    if not outcomes:
        promise = DEADLINE if job.posts and job.timeout < 60 else LOST
        yield Fault(promise, "The question has no outcome.", is_owed=True)
    elif not results and not (is_approved and was_interrupted(job)):
        yield Fault(DEADLINE if shipped else LOST, "The run has not ended.", is_owed=True)


def _check_decision(job, outcome):
    named = {name for name in re.findall(r"\w+", outcome)[1:] if len(name) == 3} - {"and"}
    # The question was asked between these two sightings, so its deadline is between these times.
    earliest = min(job.times_of("prepared"), default=0) + job.timeout
    latest = min(post.at for post in job.posts if "[q" in post.texts[0]) + job.timeout
    if outcome.startswith("Approved"):
        # A mail's time is rounded down to the second.
        if len(named) < QUORUM or not named <= _who_said(job, "approve", given_by=latest + 1):
            yield Fault(NO_QUORUM, f"{outcome} That is not what was said in time.")
            return
        decided_at = _first_said(job, named, "approve")
        if vetoes := _must_count(job, "reject", decided_at):
            yield Fault(UNREAD, f"{outcome} {sorted(vetoes)} had rejected it before.")
        if gone := named & _must_count(job, "retract", decided_at):
            yield Fault(UNREAD, f"{outcome} {sorted(gone)} had taken that back before.")
    elif outcome.startswith("Rejected"):
        # It may follow a quorum of approvals, whose gate stays shut until its threads are read.
        if not named or not named <= _who_said(job, "reject", given_by=latest + 1):
            yield Fault(TWO_OUTCOMES, f"{outcome} That is not what was said in time.")
    elif outcome.startswith("Expired") and job.timeout < 60:
        in_time = _must_count(job, "approve", earliest) - _who_said(job, "retract")
        if missed := (in_time - named) | _must_count(job, "reject", earliest):
            yield Fault(LOST, f"{outcome} {sorted(missed)} had answered in time.")
    else:
        yield Fault(LOST, f"{outcome} Nothing should have led to that.")


def _check_broadcast(job):
    answered = {answer.by for answer in job.answers}
    tally = max((int(count) for text in _texts(job) for count in _TALLY.findall(text)), default=0)
    if tally > len(answered):
        yield Fault(NO_QUORUM, f"{tally} are counted, and only {sorted(answered)} answered.")
    if missed := set(job.audience) - {post.to for post in job.posts}:
        yield Fault(LOST, f"{sorted(missed)} did not get it.", is_owed=True)
    elif tally < len(job.audience):
        yield Fault(LOST, f"{sorted(answered)} answered, and {tally} count.", is_owed=True)


def _check_page(job):
    if missed := set(job.audience) - {post.to for post in job.posts}:
        yield Fault(DEADLINE if job.posts else LOST, f"{missed} was not paged.", is_owed=True)
    elif not job.shows(f"Acknowledged by {job.audience[0]}"):
        yield Fault(LOST, "The incident is not acknowledged.", is_owed=True)
    elif not job.shows("is resolved: its sender"):
        yield Fault(LOST, "The incident is not resolved.", is_owed=True)
    incidents = {number for text in _texts(job) for number in re.findall(r"Incident (\d+)", text)}
    if len(incidents) > 1:
        yield Fault(EFFECT_TWICE, f"One alert opened the incidents {sorted(incidents)}.")


def _check_outcomes(job, upsets):
    if len(outcomes := outcomes_of(job)) > 1:
        yield Fault(TWO_OUTCOMES, f"It has the outcomes {sorted(outcomes)}.")
    for post in left_open(job):
        if not _was_written_on_waking(job, post, upsets):
            where = f"{post.service} ({post.to})"
            yield Fault(TWO_OUTCOMES, f"It has ended, and is still open on {where}.", is_owed=True)


def _was_written_on_waking(job, post, upsets):
    """The documented window: it was written over, or doubled, by a process that then died."""
    is_spoiled = any(map(_is_an_ending, post.texts)) or any(
        post is one for pair in repeats_in(job) for one in pair
    )
    return is_spoiled and any(
        upset.kind == "kill on waking" and upset.began <= post.changed_at <= upset.ended + 1
        for upset in upsets
    )


def _is_an_ending(text):
    return _OUTCOME.search(text) or re.search(r"Cancelled|You have ack|(\d+) of \1 ack", text)


def _is_followed_by_its_outcome(job, letter):
    """A mail cannot be edited. Mail programs hide one that has the id of an earlier one."""
    return letter.mail_id and any(
        post.mail_id not in (None, letter.mail_id) and _gist(post) == f"the end of {_label(letter)}"
        for post in job.posts
        if post.to == letter.to
    )


def _check_repeats(job, upsets):
    for first, second in repeats_in(job):
        if not _was_in_doubt(first, second, upsets):
            where = f"{second.service} ({second.to})"
            yield Fault(DOUBLED, f"This came twice on {where}: {second.texts[0]!r}")


def _was_in_doubt(first, second, upsets):
    """The documented windows."""
    if first.mail_id != second.mail_id:
        return False
    # A chat's history is searched after a crash. That cannot stop a sender that is still alive.
    kinds = (*OVERTAKING, *(("kill", "hang-up") if first.mail_id else ()))
    return was_in_doubt(first, second, upsets, kinds)


def _gist(post):
    """What it says, less what may differ between two sends. Empty for a reply to an answer."""
    text = re.sub(r"^(@\w+\s+)+", "", post.texts[0])
    if post.files and not text:
        return "the files"
    if text.startswith("[q"):
        return post.mail_id or ""
    if _HOLD.search(text):
        return ""  # A run can be held again.
    if text.startswith("sre: "):
        return "the robot's reply"
    if post.mail_id and _label(post) and not post.is_open and not text.startswith("Escalated"):
        return f"the end of {_label(post)}"
    return " ".join(re.split(r"\[q|\nReply ", text)[0].split())


def _label(post):
    """A mail that has no status line has it only in its links."""
    return re.findall(r"(?:\[|%20)(q\w+)(?:\]|%20%5B)", post.texts[0])[:1]


def _texts(job):
    return (text for post in job.posts for text in post.texts)


def _who_said(job, says, *, given_by=None, acknowledged_by=None):
    """Those among the approvers."""
    return {
        answer.by
        for answer in job.answers
        if answer.says == says and answer.by in APPROVERS
        if given_by is None or answer.given_at <= given_by
        if acknowledged_by is None or (answer.acknowledged_at or inf) < acknowledged_by
    }


def _first_said(job, people, says):
    """The time by which each of them had said it."""
    return max(
        min(answer.given_at for answer in job.answers if (answer.by, answer.says) == (name, says))
        for name in people
    )


def _must_count(job, says, deadline):
    written = {a.by for a in job.answers if a.says == says and (a.written_at or inf) < deadline}
    return written.intersection(APPROVERS) | _who_said(job, says, acknowledged_by=deadline)
