"""What every request goes through: the session, the form token, and waiting for a change."""

import asyncio
import hmac
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError

from robotlab import limits
from robotlab.errors import StoreError, describe
from robotlab.files import File
from robotlab.services import sign_in
from robotlab.services.views.questions import waiting_for
from robotlab.store.database import Database, log
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.times.marks import unmarked
from robotlab.web.console import rendering
from robotlab.web.console.cookies import SessionCookie, form_token, is_our_form
from robotlab.web.console.views import Later, NotFound, Redirect, View, Viewer, typed_in

Handler = Callable[[web.Request], Awaitable[web.Response]]
_Outcome = View | Redirect | Later | File
#: A request with this header is held until the page's digest is another, or else gets a 204.
VERSION = "RobotLab-Version"
#: Seconds that it is held at most, which is less than proxies allow.
LONGEST_WAIT = 20.0
#: Seconds between looks at a waiting page, at the least, however many commits there are.
SHORTEST_DELAY = 0.3

_VIA = "web"
#: What was typed into a request's form, to be given back if the request fails.
_DRAFT = web.RequestKey("draft", dict[str, str])
_MOST_COUNTED, _MOST_LOOKED_AT = 100, 500
_FORM_OVERHEAD = 100_000
_NOT_FOUND = View(
    "message.html",
    "Not found",
    "",
    {"text": "There is no such page, or it is about something that you have no part in."},
    status=404,
)


class _Rejected(Exception):
    """Ends a request with a page that needs no session."""

    def __init__(self, status: int, title: str, text: str) -> None:
        self.status, self.title, self.text = status, title, text


class Site:
    def __init__(
        self, database: Database, bots_menu: Callable[[Viewer], Mapping[str, str]]
    ) -> None:
        self._database, self._bots_menu = database, bots_menu
        self._cookie = SessionCookie(database.config.http.url)
        self._key = secrets.token_bytes()
        self._next_commit = asyncio.Event()
        database.subscribers.append(self._on_change)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/console/sign-in", _guarded(self._offer_sign_in)),
            web.post("/console/sign-in", _guarded(self._sign_in)),
            web.post("/console/sign-out", _guarded(self._sign_out)),
            web.get("/console/static/{name}", rendering.static_file),
            web.get("/console/", _go_home),
            web.get("/console/{rest:.+}", self.page(lambda viewer: _NOT_FOUND)),
            web.get("/", _go_home),
        ]

    def page(self, view: Callable[[Viewer], View]) -> Handler:
        """A live update is the same page, made again, so it passes the same checks."""

        async def handle(request: web.Request) -> web.Response:
            give_up_at = time.monotonic() + LONGEST_WAIT
            while True:
                changed, began = self._next_commit, time.monotonic()
                response = await self._respond(request, view, self._database.read)
                if response.headers[VERSION] != request.headers.get(VERSION):
                    return response
                # A costly page is made less often, so that it cannot keep the store from its work.
                await asyncio.sleep(max(SHORTEST_DELAY, 10 * (time.monotonic() - began)))
                if not await self._wait(request, changed, give_up_at):
                    return web.Response(status=204, headers=rendering.HEADERS)

        return _guarded(handle)

    def form(self, act: Callable[[Viewer, Mapping[str, str]], _Outcome]) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            form = await self._parse_form(request)
            await self._database.read(partial(self._person, request))
            self._check_form(request, form)
            commit = partial(self._database.commit, via=_VIA)
            return await self._respond(request, lambda viewer: act(viewer, form), commit)

        return _guarded(handle)

    def download(self, find: Callable[[Viewer], File]) -> Handler:
        return _guarded(lambda request: self._respond(request, find, self._database.read))

    def upload(self, act: Callable[[Viewer, Sequence[File]], _Outcome]) -> Handler:
        """Only someone who has signed in may send a body this large."""

        async def handle(request: web.Request) -> web.Response:
            await self._database.read(partial(self._person, request))
            request = request.clone(client_max_size=limits.FILES_SIZE + _FORM_OVERHEAD)
            await self._read_form(request)
            files = []
            for field in (await request.post()).values():
                if isinstance(field, web.FileField):
                    with field.file as saved:
                        data = await asyncio.to_thread(saved.read)
                    files.append(File(field.filename, data, field.content_type))
            commit = partial(self._database.commit, via=_VIA)
            return await self._respond(request, lambda viewer: act(viewer, files), commit)

        return _guarded(handle)

    async def _respond(
        self,
        request: web.Request,
        work: Callable[[Viewer], _Outcome],
        transact: Callable[[Callable[[UnitOfWork], Any]], Awaitable[Any]],
    ) -> web.Response:
        params = {**request.query, **request.match_info}

        def within(uow: UnitOfWork) -> tuple[_Outcome, dict[str, Any]]:
            viewer = Viewer(uow, self._person(request, uow), request.path, params)
            try:
                outcome = work(viewer)
            except NotFound:
                outcome = _NOT_FOUND
            return outcome, self._surroundings(viewer) if isinstance(outcome, View) else {}

        view, surroundings = await transact(within)
        if isinstance(view, Later):
            await view.wait(self._database)
            return await self._respond(request, view.then, self._database.read)
        if isinstance(view, File):
            return rendering.attachment(view)
        if isinstance(view, Redirect):
            return rendering.redirect(view.to)
        csrf = form_token(self._cookie.read(request))
        once = sign_in.new_token()
        values = {"view": view, "csrf": csrf, "once": once, "draft": {}, **surroundings}
        body = rendering.render(view.template, **values | dict(view.values))
        response = rendering.html(body, view.status)
        response.headers[VERSION] = rendering.digest(body.replace(once.encode(), b""))
        return response

    def _surroundings(self, viewer: Viewer) -> dict[str, Any]:
        listed = islice(waiting_for(viewer.uow, viewer.name), _MOST_LOOKED_AT)
        owed = len(list(islice((one for one in listed if not one.optional), _MOST_COUNTED)))
        return {
            "me": viewer.name,
            "is_admin": viewer.is_admin,
            "zone": viewer.uow.directory.zone(viewer.name),
            "now": viewer.uow.now,
            "owed": f"{owed - 1}+" if owed == _MOST_COUNTED else owed,
            "menu": {
                "/console": "Questions",
                "/console/runs": "Runs",
                "/console/commands": "Commands",
                **self._bots_menu(viewer),
                "/console/people": "People",
                "/console/broadcasts": "Broadcasts",
            },
        }

    def _person(self, request: web.Request, uow: UnitOfWork) -> str:
        if person := sign_in.session_holder(uow, self._cookie.read(request)):
            return person
        raise _Rejected(403, "Sign in", "You are not signed in, or your session has ended.")

    async def _wait(self, request: web.Request, changed: asyncio.Event, give_up_at: float) -> bool:
        """Whether there has been a commit, and anyone is still there to be told."""
        while request.transport and (left := give_up_at - time.monotonic()) > 0:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(left, 1)):
                    return await changed.wait()
            # This raises once the store has closed, so an open page does not delay a shutdown.
            await self._database.read(partial(self._person, request))
        return False

    def _on_change(self, change: object) -> None:
        self._next_commit.set()
        self._next_commit = asyncio.Event()

    async def _read_form(self, request: web.Request) -> dict[str, str]:
        form = await self._parse_form(request)
        self._check_form(request, form)
        return form

    async def _parse_form(self, request: web.Request) -> dict[str, str]:
        try:
            sent = await request.post()
        except web.HTTPRequestEntityTooLarge:
            raise _Rejected(413, "Too long", "That is too long. Go back and shorten it.") from None
        except (ValueError, LookupError, HttpProcessingError, web.RequestPayloadError):
            raise _Rejected(400, "Not understood", "That form could not be read.") from None
        texts = {key: v.replace("\r\n", "\n") for key, v in sent.items() if isinstance(v, str)}
        form: dict[str, str] = unmarked(texts)
        # Another site must not be able to put its words on a page of ours.
        if request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin":
            request[_DRAFT] = typed_in(form)
        return form

    def _check_form(self, request: web.Request, form: Mapping[str, str]) -> None:
        if not is_our_form(request, self._cookie.read(request), form.get("csrf", "")):
            raise _Rejected(
                400,
                "Nothing was done",
                "That form is from another site, or from before someone signed in here, or "
                "cookies are blocked. Go back, reload the page, and check the name at its top.",
            )

    async def _offer_sign_in(self, request: web.Request) -> web.Response:
        """Mail scanners and link previews fetch links, so only the button spends this one."""
        token = request.query.get("token", "")
        person = await self._database.read(lambda uow: sign_in.link_holder(uow, token))
        if person is None:
            raise _dead_link()
        cookie = self._cookie.read(request) or sign_in.new_token()
        response = rendering.html(
            rendering.render("sign_in.html", person=person, token=token, csrf=form_token(cookie))
        )
        self._cookie.write(response, cookie)
        return response

    async def _sign_in(self, request: web.Request) -> web.Response:
        """A double click sends the form twice, and the browser heeds only the second answer."""
        form, cookie = await self._parse_form(request), self._cookie.read(request)
        token, response = form.get("token", ""), rendering.redirect("/console")

        def has_just_worked(uow: UnitOfWork) -> bool:
            return sign_in.has_just_begun(uow, cookie) and not sign_in.link_holder(uow, token)

        if await self._database.read(has_just_worked):  # The first answer came in time after all.
            return response
        self._check_form(request, form)
        session = hmac.new(self._key, ascii([cookie, token]).encode(), "sha256").hexdigest()

        def swap(uow: UnitOfWork) -> str:
            if not (
                sign_in.has_just_begun(uow, session) or sign_in.spend_link(uow, token, session)
            ):
                raise _dead_link()
            sign_in.end_session(uow, cookie)
            return session

        self._cookie.write(response, await self._database.commit(swap, via=_VIA))
        return response

    async def _sign_out(self, request: web.Request) -> web.Response:
        await self._read_form(request)
        token = self._cookie.read(request)
        await self._database.commit(lambda uow: sign_in.end_session(uow, token), via=_VIA)
        response = rendering.redirect("/console")
        self._cookie.write(response, "")
        return response


def _dead_link() -> _Rejected:
    minutes = sign_in.LINK_MINUTES
    return _Rejected(403, "This link no longer works", f"A link works once, for {minutes} minutes.")


def _guarded(handler: Handler) -> Handler:
    """Failures are pages too, with the same headers."""

    async def guarded(request: web.Request) -> web.Response:
        try:
            return await handler(request)
        except _Rejected as error:
            rejection = error
        except StoreError as error:
            if VERSION not in request.headers:
                log.error("The console cannot use the database: %s", describe(error))
            text = "The database is not available, so nothing was changed. Try again shortly."
            rejection = _Rejected(503, "Not available", text)
        except Exception:
            log.exception("The console failed at %r", request.path)
            rejection = _Rejected(500, "Something went wrong", "It is in the server's log.")
        body = rendering.render("rejected.html", rejection=rejection, draft=request.get(_DRAFT, {}))
        return rendering.html(body, rejection.status)

    return guarded


async def _go_home(request: web.Request) -> web.Response:
    return rendering.redirect("/console")
