"""What came of a round."""

from collections import Counter

from tests.chaos import checker, run_checks


class Report:
    def __init__(self, jobs, upsets, counts):
        #: Pairs of a job and a fault.
        self.faults = [(job, fault) for job in jobs for fault in checker.faults_in(job, upsets)]
        self.counts = Counter(counts)
        for job in jobs:
            self.counts.update(_figures_of(job))
        self._upsets = upsets

    def __str__(self):
        return "\n".join(
            f"{j.name} ({j.kind}) breaks '{f.promise}': {f.what}" for j, f in self.faults
        )

    def save_transcripts(self, folder):
        for job in {job.name: job for job, _ in self.faults}.values():
            (folder / f"{job.name}.txt").write_text(_transcript(job, self._upsets))


def _figures_of(job):
    if not job.posts:
        yield "commands that were not acknowledged, and of which nothing came"
        return
    yield f"jobs: {job.kind}"
    yield from ("retractions" if one.says == "retract" else "answers" for one in job.answers)
    yield from ("mails" if post.mail_id else "chat messages" for post in job.posts)
    for _, post in checker.repeats_in(job):
        yield "mails that were repeats" if post.mail_id else "chat messages that were repeats"
    for post in checker.left_open(job):
        is_doubled = any(post is one for pair in checker.repeats_in(job) for one in pair)
        yield f"copies left open, {'sent twice' if is_doubled else 'sent once'}"
    if job.kind in ("approval", "tool gate"):
        yield from (f"gates {outcome.split()[0].lower()}" for outcome in checker.outcomes_of(job))
    yield from (f"holds, released: {job.kind}" for run in checker.holds_in(job.posts) if run)
    yield from (f"phones: rings by {ring.rung}" for ring in job.rings)
    for ring, _ in run_checks.repeated_rings(job):
        yield f"phones: rings by {ring.rung} that were repeats"
    yield from ("files sent to the bot" for _ in job.files)
    yield from (
        "files not downloaded, whose sender was told" for _ in run_checks.files_not_taken(job)
    )
    yield from ("files sent by the bot" for post in job.posts for _ in post.files)
    if checker.was_interrupted(job):
        when = "after" if job.times_of("shipped") else "before"
        yield f"effects interrupted {when} they happened"


def _transcript(job, upsets):
    lines = [(at, effect) for effect, at in job.effects]
    lines += [(answer.given_at, answer) for answer in job.answers]
    lines += [(post.at, post) for post in job.posts]
    lines += [(one.at, one) for one in (*job.rings, *job.sightings)]
    times = [at for at, _ in lines] or [0]
    lines += [(u.began, u.kind) for u in upsets if min(times) - 5 < u.began < max(times) + 5]
    heading = f"{job.kind}, acknowledged: {job.is_acknowledged}, timeout: {job.timeout}\n"
    return heading + "".join(f"{at:.3f} {what}\n" for at, what in sorted(lines, key=lambda x: x[0]))
