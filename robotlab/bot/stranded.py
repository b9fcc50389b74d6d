"""Open runs that the loaded code can no longer finish, found without running any of it."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from functools import partial

from robotlab.network.network import Network, networks_within
from robotlab.replay import asked, bytecode, fingerprints, graphs
from robotlab.services.admins import tell_admins
from robotlab.services.recovery import holds
from robotlab.store import paths
from robotlab.store.database import Database, log
from robotlab.store.records import Document, JournalEntry, Run
from robotlab.store.unit_of_work import UnitOfWork

_PAGE = 200
_MOST_NAMED = 20
_CHECKED = ("platform", "code")


async def find(database: Database, commands: tuple[str, ...] | None = None) -> AsyncIterator[str]:
    """A sentence for each."""

    def look(uow: UnitOfWork, after: str) -> tuple[list[Run], list[str]]:
        page = uow.tx.open_runs(commands, after, _PAGE)
        reasons = ((run, _why(uow, run)) for run in page)
        return page, [f"{holds.name_of(run)} cannot finish: {why}." for run, why in reasons if why]

    after = ""
    while True:
        page, found = await database.read_with_retry(partial(look, after=after))
        for sentence in found:
            yield sentence
        if len(page) < _PAGE:
            return
        after = page[-1].id


async def report(database: Database) -> list[str]:
    """At a start or a reload. It reads only the runs of commands changed since a clean look."""
    now = {name: _outline(one.network) for name, one in database.registry.workflows.items()}
    last = await database.read_with_retry(lambda uow: uow.tx.get(Document, *_CHECKED))
    before: dict[str, str] | None = last.value["outlines"] if last else None
    changed = tuple(name for name, was in (before or {}).items() if was != now.get(name))
    found = []
    if changed or before is None:
        found = [sentence async for sentence in find(database, changed or None)]
    for sentence in found:
        log.warning("%s", sentence)
    told = fingerprints.digest("".join(found))
    # Until a look is clean, these count as changed, even if the earlier code is put back.
    outlines = now if not found else None if before is None else now | dict.fromkeys(changed, "")
    checked = {"outlines": outlines, "told": told}

    def store(uow: UnitOfWork) -> None:
        uow.tx.put(Document(owner=_CHECKED[0], key=_CHECKED[1], value=checked))
        if found and not (last and last.value["told"] == told):
            more = f" `robotlab check` lists all {len(found):,}." * (len(found) > _MOST_NAMED)
            advice = f"Bring the code back, or cancel each run.{more}"
            tell_admins(uow, "\n".join([*found[:_MOST_NAMED], advice]))

    if not last or last.value != checked:
        await database.commit_with_retry(store)
    return found[:_MOST_NAMED]


def _why(uow: UnitOfWork, run: Run) -> str | None:
    if (workflow := uow.registry.workflows.get(run.command)) is None:
        return holds.no_command(run)
    entries = {entry.path: entry for entry in uow.tx.journal_of(run.id)}
    return next(_misfits(workflow.network, "", entries), None)


def _misfits(network: Network, path: str, entries: Mapping[str, JournalEntry]) -> Iterator[str]:
    if graph := entries.get(f"{path}/{paths.GRAPH}"):
        yield from filter(None, [graphs.misfit(graph.value, network.pipeline, path, entries)])
    for name, task in network.tasks.items():
        step = entries.get(inner := f"{path}/{paths.segment(name)}")
        if step is None or step.status not in ("running", "parked"):
            continue
        if isinstance(task.member, Network):
            yield from _misfits(task.member, inner, entries)
        for entry in entries.values() if task.is_function else ():
            if paths.parent(entry.path) == inner and asked.would_hold(entry, task.member):
                text = asked.text_of(entry)
                yield f'its code no longer asks "{text}", so it is held unless that is approved'


def _outline(network: Network) -> str:
    """All of the code that `_misfits` looks at."""
    parts = [
        [
            graphs.stored(one.pipeline),
            [bytecode.uses_as_loaded(task.member, "approve") for task in one.tasks.values()],
        ]
        for one in networks_within(network)
    ]
    return fingerprints.digest(json.dumps(parts))
