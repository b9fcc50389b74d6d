"""What follows when people come and go: the audit trail, their questions and their sessions."""

import json
from collections.abc import Collection, Iterator, Mapping
from hashlib import sha256
from itertools import chain
from typing import Any

from robotlab.questions import rules
from robotlab.questions.model import QuestionState
from robotlab.services import questions, sign_in
from robotlab.services.directory.merging import Former
from robotlab.store.directory_sources import OWNER, Merged, SyncState, recorded
from robotlab.store.records import Document, Recipient
from robotlab.store.unit_of_work import UnitOfWork

Groups = Mapping[str, Collection[str]]
#: For this many seconds, a process with the people of before may be one that is yet to be replaced.
ROLLING_RESTART = 1_800.0


def follow(uow: UnitOfWork, before: Merged) -> None:
    after = uow.directory.merged
    for line in _differences(before, after):
        uow.audit("directory", line)
    leavers = set(map(after.spelt, before.people)) - after.people.keys()
    leavers |= after.deactivated - before.deactivated
    if leavers:
        sign_in.forget_dead(uow)
    for group, members in before.groups.items():
        leavers |= set(map(after.spelt, members)).difference(after.groups.get(group, ()))
    leavers.update([name for one in leavers for name in after.former_names.get(one, ())])
    _move_questions_on(uow, leavers)


def record_configuration(uow: UnitOfWork) -> None:
    """Audit how [people] and [groups] differ from those of the last server to start.

    The record gives no rights. If it did, an old process that restarts during a deploy would
    give a leaver theirs back everywhere.
    """
    old, config = recorded(uow.tx), uow.config
    people = _configured_people(uow)
    former = {
        name: identities
        for name, identities in (old["former"] | old["people"]).items()
        if name not in people
    }
    new = {"people": people, "groups": dict(config.groups), "former": former}
    if new == old:
        return
    uow.tx.put(Document(owner=OWNER, key="config", value=new))
    if not old["people"]:  # The first start changes nothing.
        return
    replaced = _lately_replaced(uow) | {_digest(old["people"], old["groups"]): uow.now}
    replaced.pop(_digest(people, config.groups), None)
    uow.tx.put(Document(owner=OWNER, key="replaced", value=replaced))
    lines = [f"{name} was removed from [people]" for name in old["people"] if name not in people]
    for name, identities in people.items():
        if name not in old["people"]:
            lines.append(f"{name} was added to [people]")
        elif identities != old["people"][name]:
            lines.append(f"{name} has other addresses")
    for line in (*lines, *_moves(old["groups"], config.groups)):
        uow.audit("directory", line)
    leavers = old["people"].keys() - people.keys()
    for group, members in old["groups"].items():
        leavers |= set(members).difference(config.groups.get(group, ()))
    if leavers:
        waiting = uow.tx.get(Document, OWNER, "leavers")
        names = sorted(leavers.union(waiting.value["names"] if waiting else ()))
        uow.tx.put(Document(owner=OWNER, key="leavers", value={"names": names, "at": uow.now}))
        if not config.directory:
            follow_configuration(uow)


def was_lately_replaced(uow: UnitOfWork) -> bool:
    """Whether others have just moved on from this process's [people] and [groups]."""
    return _digest(_configured_people(uow), uow.config.groups) in _lately_replaced(uow)


def _configured_people(uow: UnitOfWork) -> dict[str, list[list[str]]]:
    return {name: [list(one) for one in p.identities] for name, p in uow.config.people.items()}


def _lately_replaced(uow: UnitOfWork) -> dict[str, float]:
    stored = uow.tx.get(Document, OWNER, "replaced")
    times: dict[str, float] = stored.value if stored else {}
    return {digest: at for digest, at in times.items() if uow.now < at + ROLLING_RESTART}


def _digest(people: Mapping[str, Any], groups: Groups) -> str:
    return sha256(json.dumps([people, dict(groups)], sort_keys=True).encode()).hexdigest()


def follow_configuration(uow: UnitOfWork) -> None:
    """Questions go on without those who have left [people] or [groups].

    It waits until every service has been read, since they may only have moved to a synced group.
    """
    if leavers := uow.tx.get(Document, OWNER, "leavers"):
        reads = [SyncState.of(uow.tx, source).read_at for source in uow.config.directory]
        if all(at is not None and at >= leavers.value["at"] for at in reads):
            uow.tx.delete(Document, OWNER, "leavers")
            renamed = chain(*uow.directory.merged.former_names.values())
            _move_questions_on(uow, set(leavers.value["names"]).difference(renamed))


def former_people(uow: UnitOfWork) -> Former:
    """Someone who moves from [people] to a synced group keeps their name. Nobody else gets it."""
    former: Former = recorded(uow.tx)["former"]
    return former


def _differences(before: Merged, after: Merged) -> Iterator[str]:
    for name, person in after.known.items():
        if name not in before.known:
            addresses = ", ".join(map(":".join, person.addresses.items()))
            yield f"{name} was added as {addresses}"
        elif person.addresses != before.known[name].addresses:
            yield f"{name} has other addresses"
    for name in sorted(after.deactivated - before.deactivated):
        yield f"{name} was deactivated"
    for name in sorted(before.deactivated - after.deactivated):
        yield f"{name} was reactivated"
    yield from _moves(before.joined, after.joined)


def _moves(before: Groups, after: Groups) -> Iterator[str]:
    for group in dict.fromkeys([*before, *after]):
        old, new = set(before.get(group, ())), set(after.get(group, ()))
        yield from (f"{name} left group:{group}" for name in sorted(old - new))
        yield from (f"{name} joined group:{group}" for name in sorted(new - old))


def _move_questions_on(uow: UnitOfWork, leavers: Collection[str]) -> None:
    """All of a question's leavers go at once, or it could be passed from one to the next."""
    affected: dict[str, list[str]] = {}
    for person in sorted(leavers):
        for question in uow.tx.open_questions_for(person):
            affected.setdefault(question.id, []).append(person)
    if any(map(uow.directory.is_missing, leavers)):
        # Someone can have a vote without being asked, as on a question for anyone.
        for question in uow.tx.all_open_questions():
            for person in sorted((question.votes.keys() & leavers) - question.people.keys()):
                affected.setdefault(question.id, []).append(person)
    for question_id, people in affected.items():
        question = uow.require(QuestionState, question_id)
        effects = rules.people_left(question, people, uow.now, uow.directory)
        if not effects.log:
            continue
        questions.save(uow, question, effects)
        for person in set(people) - question.people.keys():
            if recipient := uow.tx.get(Recipient, question_id, person):
                recipient.open = False
                uow.tx.put(recipient)
