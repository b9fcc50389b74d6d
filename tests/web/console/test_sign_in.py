import logging
import re

import pytest

from robotlab.connector import CommandEvent, Place, Sender
from robotlab.store.records import AuditEvent, ConsoleToken
from robotlab.web import console
from tests.rows import rows
from tests.web.console.office import PEOPLE, Visitor, open_office


def token_of(link):
    return link.partition("token=")[2]


async def test_the_bot_sends_a_link_that_is_never_stored(office, caplog):
    caplog.set_level(logging.DEBUG)
    link = (await office.lab.command("ana", "/robotlab console")).reply.split()[-1]
    assert link.startswith(f"{office.url}/console/sign-in?token=")
    ana = Visitor(office)
    await ana.follow(link)
    assert "ana Sign out" in (await ana.get("/console")).text
    assert office.lab.chat.messages == []
    for secret in (token_of(link), ana.cookies["robotlab"]):
        assert secret.encode() not in office.stored_bytes()
        assert secret not in caplog.text


@pytest.mark.parametrize("where", ["general", "@ana"])
async def test_a_typed_message_gets_no_link_since_its_reply_is_posted(office, where):
    thread = office.lab.room(where)
    await thread.say("ana", "console", to_bot=True)
    assert thread.last.endswith("use the slash command: /robotlab console")
    assert await office.lab.platform.database.read(lambda uow: rows(uow.tx, AuditEvent)) == []


async def test_a_redelivered_command_gets_no_second_link(office):
    event = CommandEvent(id="1", sender=Sender("ana"), place=Place("general"), name="console")
    assert "token=" in await office.lab.deliver(event)
    assert "token=" not in await office.lab.deliver(event)


async def test_someone_unlisted_gets_no_link(office):
    reply = (await office.lab.command("zed", "/robotlab console")).reply
    assert reply == "Only people who are listed in [people] or a synced group can use the console."


async def test_fetching_a_link_commits_nothing_and_the_button_works_once(office):
    link, commits = await office.link("ana"), []
    office.lab.platform.database.subscribers.append(lambda c: c.written and commits.append(c))
    scanner, ana = Visitor(office), Visitor(office)
    assert "Sign in as ana" in (await scanner.get(link.removeprefix(office.url))).text
    assert (await scanner.get("/console")).status == 403
    assert commits == []

    assert (await ana.follow(link)).status == 303
    again = await scanner.post("/console/sign-in", token=token_of(link))
    assert again.status == 403 and "no longer works" in again.text
    assert (await scanner.get("/console")).status == 403


@pytest.mark.parametrize("first_answer_arrives", [False, True])
async def test_a_double_click_on_sign_in_signs_in(office, first_answer_arrives):
    link, ana = await office.link("ana"), Visitor(office)
    await ana.get(link.removeprefix(office.url))
    before, form = dict(ana.cookies), {"token": token_of(link), "csrf": ana.csrf}
    await ana.post("/console/sign-in", **form)
    ana.cookies = ana.cookies if first_answer_arrives else dict(before)
    assert (await ana.post("/console/sign-in", **form)).status == 303
    assert (await ana.get("/console")).status == 200

    await office.lab.advance("1m")
    ana.cookies = before
    assert (await ana.post("/console/sign-in", **form)).status == 403


async def test_a_link_and_a_session_cannot_stand_in_for_each_other(office):
    ana, other = await office.visitor("ana"), Visitor(office)
    other.cookies["robotlab"] = token_of(await office.link("ana"))
    assert (await other.get("/console")).status == 403
    assert (await other.get(f"/console/sign-in?token={ana.cookies['robotlab']}")).status == 403


async def test_signing_in_replaces_the_cookie_and_ends_the_session_before(office):
    visitor, copy = await office.visitor("ana"), Visitor(office)
    copy.cookies = dict(visitor.cookies)
    await visitor.follow(await office.link("ben"))
    assert "ben Sign out" in (await visitor.get("/console")).text
    assert (await copy.get("/console")).status == 403


async def test_links_and_sessions_expire_and_are_cleared_away(office):
    ana, link = await office.visitor("ana"), await office.link("ben")
    path = link.removeprefix(office.url)
    await office.lab.advance("9m59s")
    assert (await Visitor(office).get(path)).status == 200
    await office.lab.advance("1s")
    assert (await Visitor(office).get(path)).status == 403
    await office.lab.advance("11h49m")
    assert (await ana.get("/console")).status == 200
    await office.lab.advance("1m")
    assert (await ana.get("/console")).status == 403
    await office.visitor("chi")
    kept = await office.lab.platform.database.read(lambda uow: rows(uow.tx, ConsoleToken))
    assert [one.person for one in kept] == ["chi"]


async def test_a_session_survives_a_restart_unless_its_person_has_left():
    people = dict(PEOPLE)
    async with open_office(config={"people": people}) as office:
        ana, dee = await office.visitor("ana"), await office.visitor("dee")
        await office.stop()
        del people["dee"]
        await office.start()
        assert (await ana.get("/console")).status == 200
        assert (await dee.get("/console")).status == 403


async def test_signing_out_ends_the_session_on_the_server_and_all_is_audited(office):
    ana, copy = await office.visitor("ana"), Visitor(office)
    copy.cookies = dict(ana.cookies)
    assert "Max-Age=0" in (await ana.post("/console/sign-out")).headers["Set-Cookie"]
    assert (await copy.get("/console")).status == 403
    audit = await office.lab.platform.database.read(lambda uow: rows(uow.tx, AuditEvent))
    assert [(event.action, event.by, event.via) for event in audit[1:]] == [
        ("signed in", "ana", "web"),
        ("signed out", "ana", "web"),
    ]


@pytest.mark.parametrize(
    ("public_url", "name", "more"),
    [
        (None, "robotlab", {"Path=/console"}),
        ("https://bot.example.com", "__Host-robotlab", {"Path=/", "Secure"}),
    ],
)
async def test_the_cookie(public_url, name, more):
    async with open_office(public_url=public_url) as office:
        link = await office.link("ana")
        assert link.startswith(public_url or office.url)
        first, *flags = (await Visitor(office).follow(link)).headers["Set-Cookie"].split("; ")
    assert first.startswith(f"{name}=")
    assert set(flags) == {"HttpOnly", "SameSite=Lax", "Max-Age=43200", *more}


async def test_every_form_needs_its_own_token_and_our_own_site(office):
    question = await office.ask("ana", "/ask ben Why?")
    ben, chi, link = await office.visitor("ben"), await office.visitor("chi"), office.link("dee")
    form = {"value": "text", "text": "x", "state": "away", "token": token_of(await link)}
    routes = console.routes(office.lab.platform)
    paths = [route.path.format(id=question.id) for route in routes if route.method == "POST"]
    commits = []
    office.lab.platform.database.subscribers.append(lambda c: c.written and commits.append(c))
    assert len(paths) >= 7
    for path in paths:
        for wrong in ("", chi.csrf, "é"):
            assert (await ben.post(path, csrf=wrong, **form)).status == 400
        for site in ("cross-site", "same-site"):
            assert (await ben.post(path, {"Sec-Fetch-Site": site}, **form)).status == 400
    assert commits == []


async def test_every_route_needs_a_session_and_carries_the_headers(office):
    await office.ask("ana", "/ask ben Why?")
    ana, nobody = await office.visitor("ana"), Visitor(office)
    for route in console.routes(office.lab.platform):
        path = re.sub(r"\{.+?\}", "x", route.path.replace("{name}", "console.css"))
        refused = await (nobody.get if route.method == "GET" else nobody.post)(path)
        is_open = path in ("/", "/console/", "/console/static/console.css")
        assert is_open or refused.status in (400, 403), path
        for page in (refused, *([await ana.get(path)] if route.method == "GET" else [])):
            policy = page.headers["Content-Security-Policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
            assert "unsafe" not in policy
            assert page.headers["Referrer-Policy"] == "no-referrer"
            assert is_open or page.headers["Cache-Control"] == "no-store"
