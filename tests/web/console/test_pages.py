import asyncio
from dataclasses import replace
from functools import partial

import pytest

from robotlab import Approval, Bot, Network
from robotlab.questions.presence import Presence
from robotlab.services import presence
from robotlab.store.records import Run
from robotlab.web.console import site
from tests.web.console.office import PEOPLE, open_office

MARKUP = "<img src=x onerror=alert(1)>\"'</textarea>{{7*7}}"


def tasks(page):
    return dict(title.split(",")[0].split(": ") for title in page.find(r"<title>(\w+: .*?)</"))


async def answer(visitor, question, value, text="", **more):
    return await visitor.post(f"/console/questions/{question.id}", value=value, text=text, **more)


async def test_an_answer_on_the_web_counts_with_one_from_chat(office):
    thread = await office.lab.command("ana", "/deploy checkout")
    [question] = await office.lab.platform.questions()
    ben = await office.visitor("ben")
    page = await ben.get("/console")
    assert "Deploy checkout?" in page.text and "(1) Questions" in page.text
    assert page.find(r'name="value" value="(.*?)"') == ["yes", "no", "no-because"]

    page = await ben.get((await answer(ben, question, "yes")).headers["Location"])
    assert "is counted. 1 of 2 approvals (ben)" in page.text
    assert "Nothing is waiting for you." in page.text
    assert "1 of 2 approvals (ben)" in thread
    await thread.click("chi", "Approve")
    assert thread.last.strip() == "approved"
    moments = await office.lab.platform.timeline(question.run)
    assert [(m.by, m.via) for m in moments if m.what == "voted"] == [
        ("ben", "web"),
        ("chi", "local"),
    ]


@pytest.mark.parametrize(
    ("line", "value", "text", "result"),
    [
        ("/ask ben Why?", "text", "one\r\ntwo é", "got 'one\\ntwo é'"),
        ("/pick second", "choice-1", "", "picked second"),
        ("/count", "text", "12", "counted 12"),
        ("/deploy it", "no-because", "not today", "rejected not today"),
    ],
)
async def test_each_kind_of_question_is_answered(office, line, value, text, result):
    question = await office.ask("ana", line)
    sent = await answer(await office.visitor("ben"), question, value, text, back="//example.com")
    assert sent.headers["Location"] == f"/console?answered={question.id}"
    assert str(await office.lab.platform.wait(question.run)) == result


@pytest.mark.parametrize(
    ("by", "value", "refusal"),
    [
        ("ana", "yes", "You asked for this, so someone else has to approve it."),
        ("root", "yes", "That question is not for you."),
        ("ben", "choice-7", "That is not a clear answer."),
    ],
)
async def test_the_rules_refuse_and_say_why(office, by, value, refusal):
    question = await office.ask("ana", "/deploy it")
    page = await answer(await office.visitor(by), question, value)
    assert page.status == 422 and refusal in page.text
    assert ('value="yes"' in page.source) == (by == "ben")
    assert (await office.lab.platform.questions())[0].answered_by == []


async def test_a_refusal_keeps_what_was_typed(office):
    question, ben = await office.ask("ana", "/count"), await office.visitor("ben")
    assert 'value="about nine"' in (await answer(ben, question, "text", "about nine")).source
    assert "limit is 100,000" in (await answer(ben, question, "text", "9" * 100_001)).text
    assert (await answer(ben, question, "text", "9" * 2_000_000)).status == 413
    await office.lab.platform.cancel(question.run)
    page = await answer(ben, question, "text", "77")
    assert "That question is closed." in page.text and "77</textarea>" in page.source


@pytest.mark.parametrize(
    ("person", "sees"), [("ana", True), ("ben", True), ("root", True), ("dee", False)]
)
@pytest.mark.parametrize("headers", [{}, {site.VERSION: "none"}], ids=["page", "live update"])
async def test_a_person_sees_what_they_asked_or_were_asked(office, person, sees, headers):
    question = await office.ask("ana", "/ask ben Is it Tangerine?")
    notice = await office.lab.platform.broadcast("Tangerine", to="ben", by="ana")
    visitor = await office.visitor(person)
    for path in (
        "/console/runs",
        "/console/runs?status=waiting",
        f"/console/runs/{question.run}",
        f"/console/runs/{question.run[:5]}",
        f"/console/questions/{question.id}",
        f"/console/questions/{notice}",
        "/console/broadcasts",
    ):
        assert ("Tangerine" in (await visitor.get(path, headers=headers)).text) == sees, path
    everyones = await visitor.get(f"/console?for=everyone&answered={question.id}", headers=headers)
    assert ("Tangerine" in everyones.text) == (person in ("ben", "root"))


async def test_what_is_hidden_looks_like_what_does_not_exist(office):
    question, dee = await office.ask("ana", "/ask ben Why?"), await office.visitor("dee")
    missing = await dee.get("/console/runs/r00000")
    for page in (
        await dee.get(f"/console/runs/{question.run}"),
        await dee.get("/console/questions/%00%ff"),
        await answer(dee, question, "text", "x"),
    ):
        assert (page.status, page.source) == (404, missing.source)


async def test_a_runs_broadcast_does_not_open_the_run(office):
    question, dee = await office.ask("ana", "/announce Tangerine"), await office.visitor("dee")
    page = await dee.get("/console")
    assert "Something is going on" in page.text and "Tangerine" not in page.text
    assert (await dee.get(f"/console/runs/{question.run}")).status == 404
    assert "Tangerine" not in (await dee.get("/console/runs")).text


async def test_a_bots_note_to_one_person_is_theirs_alone(office):
    await office.lab.platform.broadcast("Your calendar is at Tangerine", to="ben")
    for person in ("ben", "root"):
        visitor = await office.visitor(person)
        assert "Tangerine" not in (await visitor.get("/console/broadcasts")).text
        page = await visitor.get("/console/broadcasts?show=notes")
        assert ("Tangerine" in page.text) == (person == "ben")


async def test_the_graph_labels_each_task_while_it_runs_and_after(office):
    question, ben = await office.ask("ana", "/release 2.1"), await office.visitor("ben")
    page = await ben.get(f"/console/runs/{question.run}")
    before = {"build": "done", "lint": "failed", "report": "skipped"}
    assert tasks(page) == before | {"review": "waiting", "ship": "pending"}
    assert "lint broke" in page.text
    page = await ben.get((await answer(ben, question, "no", back="run")).headers["Location"])
    assert tasks(page) == before | {"review": "rejected", "ship": "skipped"}


async def test_the_graph_knows_running_retried_and_unanswered_tasks():
    started = asyncio.Event()

    async def hang(ctx):
        started.set()
        await asyncio.Event().wait()

    def fail(ctx):
        raise OSError("no")

    network = (
        Network("mixed")
        .task("flaky", fail, retries=2, retry_delay=60)
        .task("gate", Approval("Go?", to="ben"))
        .task("other", Approval("Also?", to="chi"))
        .task("slow", hang, depends_on=["other"], idempotent=True)
        .task("spare", fail, optional=True)
    )
    async with open_office(Bot("b").add_network(network)) as office:
        ana, platform = await office.visitor("ana"), office.lab.platform
        await office.lab.command("ana", "/mixed go")
        asked = {question.text: question for question in await platform.questions()}
        await platform.answer(asked["Go?"].id, "no", by="ben")
        await office.lab.settle()
        await platform.answer(asked["Also?"].id, "yes", by="chi")
        await started.wait()
        assert tasks(await ana.get(f"/console/runs/{asked['Go?'].run}")) == {
            "flaky": "retrying",
            "gate": "rejected",
            "other": "done",
            "slow": "running",
            "spare": "pending",
        }


async def test_presence_is_set_in_ones_own_time_zone(office):
    ben, ana = await office.visitor("ben"), await office.visitor("ana")
    await ben.post("/console/people", state="offline", until="2040-07-02 9:00", stand_in="chi")
    assert "ben offline 02 Jul 2040 07:00 chi" in (await ana.get("/console/people")).text
    assert "chi" in (await office.ask("ana", "/ask ben Why?")).asked
    for form, why in [
        ({"state": "away", "until": "whenever"}, "I cannot read 'whenever' as a time."),
        ({"state": "away", "stand_in": "ben"}, "You cannot be your own stand-in."),
        ({"state": "asleep"}, "Choose online, away or offline."),
    ]:
        page = await ben.post("/console/people", **form)
        assert page.status == 422 and why in page.text and "ben you offline" in page.text
    [until] = (await ben.get("/console/people")).find(r'name="until".*value="(.*?)"')
    await ben.post("/console/people", state="online", until=until, stand_in="chi")
    assert "ben online" in (await ana.get("/console/people")).text


@pytest.mark.parametrize("more", [{"until": "2h"}, {"stand_in": "chi"}])
async def test_an_absence_with_online_left_chosen_is_refused_and_kept(office, more):
    page = await (await office.visitor("ben")).post("/console/people", state="online", **more)
    assert page.status == 422 and "Choose away or offline" in page.text
    assert 'value="2h"' in page.source or "<option selected>chi" in page.source
    assert "gets no approvals" in page.text


async def test_a_named_stand_in_goes_when_the_absence_ends():
    ben = {"stand_in": "dee", "quiet_hours": "22:00-07:00"}
    async with open_office(people=PEOPLE | {"ben": ben}) as office:
        visitor = await office.visitor("ben")
        sent = await visitor.post("/console/people", state="away", until="2h", stand_in="chi")
        assert "chi stands in for you" in (await visitor.get(sent.headers["Location"])).text
        assert (await office.ask("ana", "/ask ben Now?")).asked == ["ben", "chi"]
        await office.lab.advance("2h")
        page = await visitor.get("/console/people")
        assert "ben you online dee" in page.text and "<option selected>" not in page.source
        await office.lab.advance("12h")
        assert (await office.ask("ana", "/ask ben Tonight?")).asked == ["ben", "dee"]


async def test_a_broadcast_has_its_tally(office):
    sent = await office.lab.platform.broadcast("Freeze", to=["ben", "chi"], by="ana", ack=True)
    ben, ana = await office.visitor("ben"), await office.visitor("ana")
    await ben.post(f"/console/questions/{sent}", value="yes")
    assert "Freeze 1 of 2 acknowledged" in (await ana.get("/console/broadcasts")).text
    text = (await ana.get(f"/console/questions/{sent}")).text
    assert "chi sent ben acknowledged" in text


async def test_users_text_is_inert_on_every_page(office):
    question = await office.ask("ana", f"/pick {MARKUP}")
    ben = await office.visitor("ben")
    pages = [await ben.get("/console")]
    asked = await office.ask("ana", f"/ask ben {MARKUP}")
    await answer(ben, asked, "text", MARKUP)
    draft = await office.ask("ana", f"/release {MARKUP}")
    sent = await office.lab.platform.broadcast(MARKUP, to="ben", by="ana")
    paths = ["runs", "broadcasts", *(f"runs/{q.run}" for q in (question, asked, draft))]
    paths += [f"questions/{one}" for one in (question.id, asked.id, draft.id, sent)]
    pages += [await ben.get(f"/console/{path}") for path in paths]
    pages.append(await answer(ben, asked, "text", MARKUP))
    pages.append(await ben.post("/console/people", state="away", until=MARKUP))
    for page in pages:
        assert "<img src=x onerror=alert(1)>" in page.text and "{{7*7}}" in page.text
        assert "<img src=x" not in page.source and "'</textarea>" not in page.source


@pytest.mark.parametrize("person", ["root", "ana"])
async def test_pages_of_runs_miss_and_repeat_nothing_while_more_arrive(office, person):
    question, database = await office.ask("ben", "/ask ana Why?"), office.lab.platform.database

    def add(uow, numbers):
        like = uow.require(Run, question.run)
        for n in numbers:
            at = like.created_at + (n + 10) // 70 - 0.5  # ties, and a clock set back
            uow.tx.put(replace(like, id=f"rx{n}", requester="ana", status="done", created_at=at))

    await database.commit(lambda uow: add(uow, range(170)))
    visitor, path, seen = await office.visitor(person), "/console/runs", []
    while path:
        page = await visitor.get(path)
        seen += page.find(r'<tr id="(\w+)"')
        path = page.next
        await database.commit(partial(add, numbers=[1000 + len(seen)]))
    assert sorted(seen) == sorted([question.run, *(f"rx{n}" for n in range(170))])
    assert (await visitor.get("/console/runs?skip=-1&after=%00%ff&status=x")).status == 200


async def test_questions_are_paged_oldest_first(office):
    for n in range(110):
        await office.lab.platform.broadcast(f"n{n}", to="ben", by="ana", ack=True)
    ben, path, seen = await office.visitor("ben"), "/console", []
    while path:
        page = await ben.get(path)
        seen.append(page.find(r'class="text">n(\d+)<'))
        path = page.next
    assert [len(one) for one in seen] == [50, 50, 10] and "(99+)" in page.text
    assert [int(n) for one in seen for n in one] == list(range(110))


async def test_a_live_update_waits_for_a_change_that_the_person_may_see(office, monkeypatch):
    dee = await office.visitor("dee")
    headers = {site.VERSION: (await dee.get("/console")).headers[site.VERSION]}
    with monkeypatch.context() as patch:
        patch.setattr(site, "LONGEST_WAIT", 0.5)
        unchanged = dee.get("/console", headers=headers)
        page, _ = await asyncio.gather(unchanged, office.ask("ana", "/ask ben Why?"))
        assert page.status == 204
    waiting = asyncio.create_task(dee.get("/console", headers=headers))
    await dee.get("/console")
    await office.ask("ana", "/ask dee Tangerine?")
    assert "Tangerine?" in (await waiting).text


@pytest.mark.parametrize(("end", "status"), [("sign out", 403), ("expire", 403), ("stop", 503)])
async def test_a_waiting_update_ends_with_the_session_or_the_platform(office, end, status):
    dee = await office.visitor("dee")
    headers = {site.VERSION: (await dee.get("/console")).headers[site.VERSION]}
    waiting = asyncio.create_task(dee.get("/console", headers=headers))
    await dee.get("/console")
    await dee.get("/console")
    if end == "sign out":
        await dee.post("/console/sign-out")
    else:
        await (office.lab.advance("12h") if end == "expire" else office.lab.stop())
    assert (await waiting).status == status


async def test_a_question_for_anyone_is_on_every_list_unless_it_was_put_to_a_room(office):
    await office.ask("ana", "/ask anyone Is the private channel there?")
    run = await office.lab.platform.start("ask", "anyone Who has the key?", by="ana")
    [question] = await office.lab.platform.questions(run=run.id)
    dee = await office.visitor("dee")
    page = await dee.get("/console")
    assert "Who has the key?" in page.text and "private channel" not in page.text
    assert (
        await answer(dee, question, page.find(r'name="value" value="(.*?)"')[0], "I")
    ).status == 303
    assert str(await office.lab.platform.wait(run.id)) == "got 'I'"
    assert "Nothing is waiting for you" in (await dee.get("/console")).text


async def test_a_time_past_the_calendars_end_in_the_readers_zone_breaks_no_page(office):
    last_minute = Presence("away", until=253_402_300_740.0)
    await office.lab.platform.database.commit(lambda uow: presence.change(uow, "ana", last_minute))
    assert (await (await office.visitor("ben")).get("/console/people")).status == 200


async def test_a_form_that_cannot_be_decoded_is_refused(office):
    page = await (await office.visitor("ana")).post("/console/people", {"Content-Encoding": "gzip"})
    assert page.status == 400
