"""Runs: the listing, and one run with its graph, questions, timeline and what can be done to it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from robotlab.bot.triggers.jobs import Job
from robotlab.errors import Refused, UsageError
from robotlab.questions.wording import status_line
from robotlab.services import operations
from robotlab.services.views import files, progress, runs
from robotlab.services.views.progress import Failure, Wait
from robotlab.services.views.questions import of_run
from robotlab.services.views.runs import RunInfo
from robotlab.services.views.timeline import timeline
from robotlab.text import one_line
from robotlab.web.console import graph, paging, questions
from robotlab.web.console.views import NotFound, Redirect, View, Viewer

_RUNS = "/console/runs"
_MOST_DRAWN = 200
_MOST_LISTED = 20


@dataclass(frozen=True)
class Standing:
    """A run, with why it stands where it does."""

    run: RunInfo
    #: The run's own, unless that would hide a failed attempt or an approval that it did not get.
    status: str
    waits: list[Wait]
    failures: list[Failure]
    refusals: list[str]

    @classmethod
    def of(cls, viewer: Viewer, run: RunInfo) -> "Standing":
        refused = progress.refusals(viewer.uow, run)
        waits = list(islice(progress.waits(viewer.uow, run), _MOST_LISTED))
        status: str = refused[-1].status if refused and run.status == "done" else run.status
        return cls(
            run,
            "retrying" if any(wait.after for wait in waits) else status,
            waits,
            [] if run.status == "done" else progress.failures(viewer.uow, run)[:_MOST_LISTED],
            [f'"{one_line(q.text, 120)}" {status_line(q)}' for q in refused[-_MOST_LISTED:]],
        )


def listing(viewer: Viewer) -> View:
    uow = viewer.uow
    asked = {key: viewer.params.get(key, "").strip()[:200] for key in ("q", "command", "by")}
    status = viewer.params.get("status", "")
    filters = asked | {"status": status if status in runs.STATUSES else ""}
    # A storm of incidents would bury all else, so they are listed when someone looks for them.
    is_looking = asked["q"] or asked["command"] or status in ("failed", "held")
    apart = [] if is_looking else [job.name for job in uow.registry.all(Job) if job.workflow.pages]
    by = asked["by"] and (uow.directory.listed(asked["by"]) or asked["by"])
    search = runs.Search(asked["q"], asked["command"], by, apart)
    found = partial(runs.listing, uow, viewer.actor, filters["status"], search=search)
    page = paging.of_listing(viewer, found, **filters)
    commands = [name for name, one in uow.registry.workflows.items() if not one.assists]
    values = {
        "page": page,
        "standings": [Standing.of(viewer, run) for run in page.rows],
        "filters": filters,
        "statuses": runs.STATUSES,
        "commands": sorted({*commands, asked["command"]} - {""}),
        "people": sorted(uow.directory.people, key=str.casefold)[:200],
        "apart": apart,
    }
    # A search may read every run, which is too much to do again at each change.
    return View("runs.html", "Runs", _RUNS, values, is_live=not asked["q"])


def one(viewer: Viewer) -> View:
    uow, run = viewer.uow, _named(viewer)
    pipeline, statuses = runs.tasks(uow, run)
    asked = of_run(uow, viewer.actor, run)[: paging.PAGE_SIZE]
    # A lone task would only repeat the run's own status.
    drawn = 1 < len(pipeline) <= _MOST_DRAWN
    values = {
        "run": run,
        "standing": Standing.of(viewer, run),
        "remedies": operations.remedies(uow, viewer.actor, run.id),
        "statuses": statuses,
        "replies": progress.replies(uow, run)[-paging.PAGE_SIZE :],
        "files": files.visible(uow, viewer.actor, run.id),
        "drawings": [graph.draw(pipeline, downwards=way) for way in (False, True) if drawn],
        "cards": [questions.shown(viewer, q) for q in asked],
        "buttons": runs.buttons(uow, run),
        "page": paging.of_list(viewer, list(enumerate(timeline(uow, run.id)))[::-1]),
    }
    title = f"{one_line(run.title or run.command, 60)} · {run.id}"
    return questions.confirming(viewer, View("run.html", title, _RUNS, values))


def act(viewer: Viewer, form: Mapping[str, str]) -> View | Redirect:
    uow, actor, run = viewer.uow, viewer.actor, _named(viewer)

    def execute() -> str:
        """Returns the id of the run to show next."""
        match form.get("action", "").split():
            case ["retry"]:
                operations.retry(uow, actor, run.id)
            case ["cancel"]:
                operations.cancel(uow, actor, run.id)
            case ["release", *choice]:
                operations.release(uow, actor, run.id, *choice[:1])
            case _:
                return operations.press(uow, actor, form.get("button", "")).id
        return run.id

    try:
        return Redirect(f"{_RUNS}/{viewer.once(form, execute)}")
    except (Refused, UsageError) as refusal:
        what = form.get("action", "a button")[:40]
        uow.audit("refused", f"{what}: {refusal}", by=viewer.name)
        return replace(one(viewer), notice=str(refusal), status=422)


def _named(viewer: Viewer) -> RunInfo:
    try:
        return runs.find(viewer.uow, viewer.actor, viewer.params["id"])
    except (Refused, UsageError):
        raise NotFound from None
