"""What people's coming and going does to questions and rights."""

from contextlib import suppress

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from robotlab import Refused
from robotlab.config.loader import parse_config
from robotlab.connector import CommandEvent, Place, Sender
from robotlab.services import sign_in
from robotlab.services.policy import Actor, is_admin
from robotlab.testing import Lab
from robotlab.web import api
from tests.services.directory.workspace import Workspace, lab_on, members, sample_bot


async def answer(lab, by):
    (question,) = await lab.platform.questions()
    await lab.platform.answer(question.id, "yes", by=by)
    await lab.settle()


async def test_a_deactivation_ends_every_right_and_a_session_stays_dead():
    corp = Workspace(sre="ana ben")
    async with lab_on(corp, people={"ben": {"email": "ben@example.com"}}, admins=["ben"]) as lab:
        database = lab.platform.database
        link = await database.commit(lambda uow: sign_in.new_link(uow, "ben"))
        session = await database.commit(lambda uow: sign_in.spend_link(uow, link.split("=")[1]))

        def rights(uow):
            return is_admin(uow, Actor("ben")), sign_in.session_holder(uow, session)

        await lab.command("ana", "/ship anyone")
        assert await database.read(rights) == (True, "ben")
        await corp.deactivate(lab, "ben")

        assert await database.read(rights) == (False, None)
        assert (await lab.command("ben", "/ship")).messages == []
        with pytest.raises(Refused, match="deactivated"):
            await lab.platform.start("ship", by="ben")
        with pytest.raises(Refused, match="not for you"):
            await answer(lab, "ben")

        corp.change("ben", status="active")
        await lab.advance("2m")
        assert await database.read(rights) == (True, None)


async def test_a_deactivated_persons_api_token_ends():
    corp, token = Workspace(sre="ana ben"), "0123456789abcdef"
    config = {"api": {"tokens": {"ci": {"token": token, "acts_as": "ben"}}}}
    async with lab_on(corp, **config) as lab:
        run = await lab.platform.start("ship", by="ben")
        app = web.Application()
        app.add_routes(api.routes(lab.platform))
        headers = {"Authorization": f"Bearer {token}"}
        async with TestClient(TestServer(app), headers=headers) as client:
            before = await client.get(f"/api/runs/{run.id}")
            await corp.deactivate(lab, "ben")
            after = await client.get(f"/api/runs/{run.id}")

    assert (before.status, after.status) == (200, 403)


async def test_a_page_goes_to_the_next_step_at_once():
    corp = Workspace(sre="ana ben chi")
    async with lab_on(corp) as lab:
        await lab.command("ana", "/page")
        assert "Fire" not in corp.told("chi")
        await corp.deactivate(lab, "ben")

        assert "Fire" in corp.told("chi")
        assert await lab.platform.questions(person="ben") == []


async def test_a_deactivated_persons_yes_is_void_and_that_of_one_who_left_a_group_stands():
    corp = Workspace(sre="ben chi dee eve", **{"team-a": "ana chi"})
    async with lab_on(corp) as lab:
        thread = await lab.command("ana", "/ship group:sre 3")
        await answer(lab, "ben")
        await answer(lab, "chi")
        await corp.deactivate(lab, "ben")
        await corp.tell(lab, group="sre", removed=["U-chi"])
        await answer(lab, "dee")
        await answer(lab, "eve")

        assert "approved ['chi', 'dee', 'eve']" in thread.last


@pytest.mark.parametrize("to", ["group:sre", "ben,chi"])
async def test_an_approval_that_is_left_short_of_its_quorum_escalates_or_ends(to):
    corp = Workspace(sre="ben chi", **{"team-a": "ana dee"})
    async with lab_on(corp) as lab:
        ends = await lab.command("ana", f"/ship {to} 2")
        goes_on = await lab.command("ana", f"/ship {to} 2 dee")
        await corp.deactivate(lab, "chi")

        assert "undeliverable [] chi can no longer answer, which leaves too few" in ends.last
        assert "Waiting for ben and dee." in goes_on


@pytest.mark.parametrize("to", ["group:sre", "anyone,ben,chi"])
async def test_joining_gives_no_vote_on_what_was_open(to):
    corp = Workspace(sre="ana ben chi")
    async with lab_on(corp) as lab:
        await lab.command("ana", f"/ship {to} 2")
        corp.set_group("sre", "ana", "ben", "chi", "new")
        await corp.tell(lab)
        with pytest.raises(Refused, match="not for you"):
            await answer(lab, "new")
        await answer(lab, "ben")
        await answer(lab, "chi")

        later = await lab.command("ana", f"/ship {to} 2")
        await answer(lab, "new")
        assert "1 of 2 approvals (new)" in later


async def test_a_requester_who_has_been_listed_since_still_cannot_approve():
    corp = Workspace(sre="ana")
    async with lab_on(corp) as lab:
        await corp.host.accept(_command("U-new", "anyone"))
        await lab.settle()
        corp.set_group("sre", "ana", "new")
        await corp.tell(lab)

        with pytest.raises(Refused):
            await answer(lab, "new")
        await answer(lab, "ana")


def _command(address, text):
    return CommandEvent(id="c", sender=Sender(address), place=Place("ops"), name="ship", text=text)


async def test_with_two_services_an_account_that_may_be_a_twin_has_no_vote():
    class Other(Workspace):
        name = "other"

    corp, other = Workspace(sre="ana ben"), Other(sre="ben ana")
    other.change("ben", email=None)
    table = {"groups": ["sre"], "approvers": ["sre"]}
    config = {"directory": {"corp": table, "other": table}}
    async with Lab(sample_bot(), people=["chi"], connectors=[corp, other], config=config) as lab:
        await lab.command("chi", "/ship group:sre 2")

        assert members(lab, "group:sre") == ["ana", "ben", "ben-2"]
        assert (await lab.platform.questions())[0].asked == ["ana", "ben"]


async def test_a_manager_and_another_systems_id_are_audiences():
    people = {"ana": {"manager": "dee", "ids": {"github": "Ana-S"}}, "dee": {}}
    async with Lab(sample_bot(), people=people) as lab:
        thread = await lab.command("ana", "/ship manager:ana")
        await thread.click("dee", "Approve")

        assert "approved ['dee']" in thread.last
        assert members(lab, ["github:ANA-s", "manager:github:ana-s"]) == ["ana", "dee"]
        assert "dee has no manager" in await lab.command("ana", "/ship manager:dee")


async def test_a_name_that_a_bots_audience_gets_wrong_is_shown_and_leaves_no_hopeless_quorum():
    bot = sample_bot()
    bot.audience("owners", names=lambda: ["db"])(
        lambda name, at, records: ["Ben", "zed", "group:all"]
    )
    async with Lab(bot, groups={"all": ["chi"]}) as lab:
        one = await lab.command("ana", "/ship owners:db")
        two = await lab.command("ana", "/ship owners:db 2")

        assert "group:all (unreachable), zed (unreachable) and ben" in one
        assert "undeliverable [] group:all and zed can't be asked, which leaves too few" in two.last


async def test_a_deactivation_holds_at_once_in_another_process(postgres_url):
    here, there = Workspace(sre="ana ben"), Workspace(sre="ana ben")
    there.accounts, there.exclusive = here.accounts, False
    async with (
        lab_on(here, database=postgres_url) as leader,
        lab_on(there, database=postgres_url) as other,
    ):
        await other.platform.start("page", by="ben")
        await there.deactivate(other, "ben")

        with pytest.raises(Refused, match="deactivated"):
            await leader.platform.start("page", by="ben")
        assert there.reads == 0


@pytest.mark.parametrize("synced", [False, True])
async def test_questions_move_on_from_someone_who_is_taken_out_of_the_configuration(synced):
    def lab_of(people, sre, **config):
        groups = {"ops": sre}
        if synced:
            return lab_on(Workspace(sre="eve"), people=people, groups=groups, **config)
        return Lab(sample_bot(), people=people, groups=groups, config=config)

    async with lab_of(["ana", "ben", "chi", "dee"], ["dee"]) as lab:
        for line in ("/page", "/ship ben 1 chi", "/ship group:ops 1 chi"):
            await lab.command("ana", line)
        assert await lab.platform.questions(person="chi") == []
        await lab.stop()
        database = f"sqlite:///{lab.folder}/robotlab.db"
        async with lab_of(["ana", "chi", "dee"], ["ana"], database=database) as after:
            await after.settle()
            assert len(await after.platform.questions(person="chi")) == 3
            assert await after.platform.questions(person="dee") == []


async def reload(lab, **config):
    table = {"groups": ["sre", "team-*"], "approvers": ["sre"]}
    await lab.platform.reload(parse_config({"directory": {"corp": table}, **config}, lab.folder))
    await lab.settle()


async def test_a_deactivated_persons_yes_is_void_though_they_were_not_asked_by_name():
    corp = Workspace(sre="ana ben chi dee")
    async with lab_on(corp) as lab:
        thread = await lab.command("ana", "/ship anyone,chi,dee 2")
        await answer(lab, "ben")
        await corp.deactivate(lab, "ben")
        await answer(lab, "chi")

        assert "1 of 2 approvals (chi)" in thread


async def test_someone_who_is_given_another_name_still_counts_once():
    corp = Workspace(sre="ana ben chi dee")
    people = {
        f"{name}-x": {"email": f"{name}@example.com"} for name in ("ana", "ben", "chi", "dee")
    }
    async with lab_on(corp) as lab:
        await lab.command("ana", "/ship group:sre 3")
        await answer(lab, "ben")
        await reload(lab, people=people)
        await lab.stop()
        await lab.start()
        for name in ("ana-x", "ben-x"):
            with pytest.raises(Refused):
                await answer(lab, name)
        await answer(lab, "chi-x")
        await answer(lab, "dee-x")

        assert await lab.platform.questions() == []


async def test_a_name_that_someone_had_before_is_still_theirs():
    corp = Workspace(sre="ana ben")
    async with lab_on(corp) as lab:
        await reload(lab, people={"benno": {"email": "ben@example.com"}})
        corp.change("ben", email="benno@example.com")
        corp.hire("other", email="ben@example.org")
        corp.set_group("team-a", "other")
        await corp.tell(lab)

        assert members(lab, ["ben", "group:team-a"]) == ["benno", "ben-2"]


async def test_a_question_still_waits_for_someone_whose_entry_is_renamed():
    entry = {"email": "ben@example.com"}
    async with lab_on(Workspace(sre="ana ben"), people={"ben": entry}) as lab:
        thread = await lab.command("ana", "/ship ben")
        await reload(lab, people={"benno": entry})
        await answer(lab, "benno")

        assert "approved ['benno']" in thread.last


@pytest.mark.parametrize("renamed", ["ana", "ben"], ids=["the requester", "a voter"])
async def test_a_new_name_in_people_gives_nobody_a_vote_that_they_lacked(renamed):
    people = {name: {"email": f"{name}@example.com"} for name in ("ana", "ben", "chi", "dee")}
    async with Lab(sample_bot(), people=people, groups={"sre": list(people)}) as lab:
        thread = await lab.command("ana", "/ship group:sre 2")
        await answer(lab, "ben")
        people["zed"] = people.pop(renamed)
        config = {"people": people, "groups": {"sre": list(people)}}
        await lab.platform.reload(parse_config(config, lab.folder))
        with suppress(Refused):
            await answer(lab, "zed")

        assert len(await lab.platform.questions()) == 1
        await answer(lab, "chi")
        assert thread.last.strip() == f"approved {['zed' if renamed == 'ben' else 'ben', 'chi']}"
