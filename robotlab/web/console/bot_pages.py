"""The pages that bots add with `Bot.page`."""

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from robotlab.bot import visits
from robotlab.bot.bot import Bot
from robotlab.bot.command_forms import without_usage
from robotlab.bot.pages import CommandForm, Heading, Link, Page, Visit
from robotlab.errors import ConfigError, Refused, StoreError, UsageError
from robotlab.messages import Action
from robotlab.platform import Platform
from robotlab.questions.model import QuestionState
from robotlab.services.policy import OPERATOR
from robotlab.services.views import runs
from robotlab.store.database import Database
from robotlab.web.console.form_inputs import entered_in
from robotlab.web.console.views import Later, NotFound, Redirect, View, Viewer, address, typed_in

#: Seconds that a press waits for its command, and that the command's reply then stays on the page.
_PRESS_TIMEOUT, _REPLY_STAYS = 5.0, 60.0
_SAFE_URL = re.compile(r"https?://|/console/", re.IGNORECASE)


def check_at_each_load(platform: Platform) -> None:
    def prepare(new: Database) -> Callable[[], None]:
        _check(new.registry.all(Bot))
        return lambda: None

    _check(platform.bots)
    platform.reloader.parts.append(prepare)


def menu(viewer: Viewer) -> dict[str, str]:
    """The addresses and titles of those that the viewer may open."""
    pages = visits.pages_of(viewer.uow, viewer.name)
    return {_path(name): page.title for name, page in pages.items()}


def page_about(viewer: Viewer, question: QuestionState) -> tuple[str, str] | None:
    for page in visits.pages_of(viewer.uow, viewer.name).values() if question.metadata else ():
        if page.linked_by in question.metadata:
            return address(_path(page.name), item=question.metadata[page.linked_by]), page.title
    return None


def show(viewer: Viewer) -> View:
    view = _view(viewer)
    run = viewer.visible_run(viewer.params["did"]) if viewer.params.get("did") else None
    if view.status != 200 or run is None or run.requester != viewer.name:
        return view
    if viewer.uow.now - (run.finished_at or viewer.uow.now) > _REPLY_STAYS:
        return view
    state, text = visits.outcome(viewer.uow, run)
    tone = {"open": "busy", "done": "good", "refused": "bad"}[state]
    values = {**view.values, "running": run.is_open and run.id}
    return replace(view, notice=text, tone=tone, values=values, is_live=view.is_live or run.is_open)


def act(viewer: Viewer, sent: Mapping[str, str]) -> View | Later:
    uow, page = viewer.uow, _named(viewer)

    def start() -> str:
        offer = visits.Opened.of(uow, page, _visit(viewer)).offer(sent.get("action", ""))
        return offer.start(uow, entered_in(sent, offer.form.fields))

    try:
        run = viewer.once(sent, start)
    except (Refused, UsageError) as refusal:
        if isinstance(refusal, Refused):
            uow.audit("refused", f"on the page {page.name}: {refusal}", by=viewer.name)
        return _view(viewer, sent, without_usage(refusal))
    return Later(partial(_until_it_stops, run=run), partial(_after, run=run, sent=sent))


async def _until_it_stops(database: Database, run: str) -> None:
    """Another process may have the run, so this looks at the store again and again."""
    with suppress(TimeoutError, StoreError):
        async with asyncio.timeout(_PRESS_TIMEOUT):
            while await database.read(
                lambda uow: runs.find(uow, OPERATOR, run).status == "running"
            ):
                await asyncio.sleep(0.02)


def _after(viewer: Viewer, run: str, sent: Mapping[str, str]) -> View | Redirect:
    state, text = visits.outcome(viewer.uow, runs.find(viewer.uow, OPERATOR, run))
    if state == "refused":
        return _view(viewer, sent, text)
    visit = _visit(viewer)
    return Redirect(address(viewer.path, item=visit.item, after=visit.after, did=run))


def _view(viewer: Viewer, sent: Mapping[str, str] | None = None, refusal: str = "") -> View:
    page, visit = _named(viewer), _visit(viewer)
    path = _path(page.name)
    try:
        opened = visits.Opened.of(viewer.uow, page, visit)
    except (Refused, UsageError) as error:
        status = 403 if isinstance(error, Refused) else 404
        return View("message.html", page.title, path, {"text": str(error)}, status=status)
    # A refused form comes back as it was sent. If it has gone, its text is shown on its own.
    refused = {
        offer.key: offer.filled_in(viewer.uow, entered_in(sent, offer.form.fields))
        for offer in opened.offers.values()
        if sent and offer.key == sent.get("action") and offer.form.fields
    }
    heading = next((part for part in opened.parts if isinstance(part, Heading)), None)
    values = {
        "opened": opened,
        "has_heading": bool(heading),
        "here": partial(address, path, item=visit.item),
        "after": visit.after,
        "target": partial(_target, viewer),
        "id_of": partial(_id_of, opened, Counter()),
        "refused": refused,
        "refusal": refusal,
        "unsent": [] if refused else typed_in(sent or {}).values(),
        "running": None,
    }
    title, status = heading.title if heading else page.title, 422 if refusal else 200
    # An update would take away what a refusal has marked.
    is_live = page.is_live and not refused
    notice = "That did not work. The form says why." if refused else refusal
    return View("bot_page.html", title, path, values, notice, status, is_live=is_live)


def _named(viewer: Viewer) -> Page:
    if found := visits.pages_of(viewer.uow, viewer.name).get(viewer.params["id"]):
        return found
    raise NotFound


def _visit(viewer: Viewer) -> Visit:
    item, after = viewer.params.get("item") or None, viewer.params.get("after") or None
    return Visit(viewer.name, viewer.is_admin, item, after)


def _check(bots: Sequence[Bot]) -> None:
    taken = set()
    for bot in bots:
        for page in bot.pages:
            about = f"The page {page.name!r} of the bot {bot.name}"
            if page.name in taken:
                raise ConfigError(f"{about} has a name that is taken. Rename it.")
            try:
                bot.check_audience(page.allow)
            except UsageError as error:
                raise ConfigError(f"{about}: {error}") from None
            taken.add(page.name)


def _path(name: str) -> str:
    return f"/console/pages/{name}"


def _target(viewer: Viewer, link: Link) -> str | None:
    """None leaves it as text: a run that the viewer may not see, or a "javascript:" address."""
    if link.page is not None:
        return address(_path(link.page), item=link.item)
    if link.run is not None:
        return f"/console/runs/{link.run}" if viewer.visible_run(link.run) else None
    return link.url if _SAFE_URL.match(link.url or "") else None


def _id_of(opened: visits.Opened, given: Counter[str], title: str, row: Any = None) -> str:
    """A row is known by where it leads, so an update never changes the link under the focus."""
    names: list[object] = [title, row is None]
    for piece in visits.pieces(row):
        if isinstance(piece, Link):
            names.append(replace(piece, text=""))
        elif isinstance(piece, Action | CommandForm) and (offer := opened.offer_for(piece)):
            names.append(offer.key)
    name = hashlib.sha256(ascii(names).encode()).hexdigest()[:12]
    given[name] += 1
    return f"p{name}-{given[name]}"
