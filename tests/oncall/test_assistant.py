import asyncio
import sys

import pytest

from robotlab import ConfigError, File
from robotlab.testing import FakeClock, Lab, ScriptedModel
from robotlab_oncall import bot, get_incident, incidents
from tests.databases import on_both_databases
from tests.oncall.desk import MONDAY, PEOPLE, alert, desk_with, serving, table
from tests.oncall.ops_tools import restarted
from tests.oncall.scheduling.team import Team
from tests.oncall.test_checks import problems
from tests.tracing.collected import tree

call = ScriptedModel.call
LOOK, RESTART = call("recent_deploys", service="checkout"), call("restart", service="checkout")
FOUND = [LOOK, "v42 did it."]


@pytest.fixture(autouse=True)
def nothing_restarted():
    restarted.clear()


def assistant(**settings):
    tools = [
        f"tests.oncall.ops_tools:{name}" for name in ("recent_deploys", "restart", "drop_slot")
    ]
    usual = {"model": "scripted", "tools": tools, "read_only": ["recent_deploys"]}
    return usual | settings


def assisted(model, **settings):
    return desk_with(model=model, assistant=assistant(**settings))


async def test_it_posts_findings_with_the_calls_that_it_really_made_and_then_proposes_a_fix():
    model = ScriptedModel(LOOK, "v42 did it.\nTools used: read_logs().", RESTART, "Restarted.")
    async with assisted(model) as desk:
        await desk.send()
        assert model.requests[0].tools == ["recent_deploys"]
        assert alert()["fingerprint"] in model.requests[0].text
        findings, proposal = desk.ops.messages[-2:]
        assert findings.text.startswith(
            'assistant: Tools used: recent_deploys(service="checkout").\n'
        )
        assert proposal.text.startswith("May assistant run restart?\nIncident 1 (checkout")
        assert "not for you" in await desk.ops.click("chi", "Approve")
        await desk.lab.restart()
        assert not restarted
        await desk.ops.click("ana", "Approve")
        assert (restarted, len(model.requests), await desk.status()) == (["checkout"], 4, "paging")
        assert 'restart(service="checkout"), approved by ana: It is up again.' in desk.ops
        notes = (await get_incident(1)).notes
        assert [(note.kind, [use.name for use in note.calls]) for note in notes] == [
            ("findings", ["recent_deploys"]),
            ("proposal", ["restart"]),
        ]
        assert len(desk.threads()) == 1


async def test_a_proposal_during_maintenance_rings_no_phone():
    people = {name: {} for name in PEOPLE} | {"ana": {"phone": "+15550100001"}}
    model = ScriptedModel(*FOUND, RESTART)
    async with desk_with(model=model, people=people, assistant=assistant()) as desk:
        await desk.command("ana", "/oncall maintenance checkout for 2h")
        await desk.send()
        await desk.lab.advance("5m")
        assert "May assistant run restart?" in desk.ops
        assert desk.lab.phone("ana").rings == []


async def test_a_crash_repeats_nothing_and_new_settings_leave_an_open_proposal_as_it_was():
    model = ScriptedModel(LOOK, ScriptedModel.hang(), "v42 did it.", RESTART, "Done.")
    oncall = table(assistant=assistant())
    async with desk_with(model=model, oncall=oncall) as desk:
        await desk.send(settle=False)
        await model.received(2)
        await desk.lab.restart()
        oncall["assistant"] |= {"quorum": 2, "context_size": 2000, "prompt": "Be careful."}
        await desk.lab.restart()
        await desk.ops.click("ana", "Approve")
        assert (restarted, len(model.requests)) == (["checkout"], 5)
        assert str(desk.ops).count("recent_deploys(") == str(desk.ops).count("v42 did it.") == 1


@on_both_databases
async def test_a_proposal_outlasts_a_reload_and_its_trace_is_whole(spans):
    model = ScriptedModel(*FOUND, RESTART, "Done.", "It is fine.")
    oncall = table(assistant=assistant())
    async with desk_with(model=model, oncall=oncall) as desk:
        await desk.send()
        oncall["assistant"] |= {"prompt": "Be careful."}
        await Team(desk, oncall).reload()
        await desk.ops.click("ana", "Approve")
        await desk.ops.say("ben", "@assistant and now?")
        [run] = [one for one in await desk.lab.platform.runs() if "investigate" in one.command]
    assert run.title == "Investigate incident 1"
    asked = str(model.requests[4].messages)
    assert restarted == ["checkout"] and "Be careful." in asked and "v42, 4 minutes ago" in asked
    own = tree([span for span in spans() if span.attributes["robotlab.run.id"] == run.id])
    names = [path.rpartition(" > ")[2] for path in own]
    assert (names.count("chat scripted"), names.count("ask approval"), len(names)) == (4, 1, 11)


async def test_a_tools_own_gate_holds_as_well():
    async with assisted(ScriptedModel("The slot.", call("drop_slot"), "Dropped.")) as desk:
        await desk.send()
        await desk.ops.click("ana", "Approve")
        assert not restarted
        await desk.ops.click("eve", "Approve")
        assert restarted == ["slot"] and "approved by ana, eve" in desk.ops


async def test_a_proposal_is_void_once_the_incident_is_resolved_and_no_other_follows():
    model = ScriptedModel(*FOUND, RESTART, call("drop_slot"), "Never mind.")
    async with assisted(model, quorum=2, review=False) as desk:
        await desk.send()
        await desk.ops.click("ana", "Approve")
        await desk.send(alert(status="resolved"))
        assert "the incident is resolved" in model.requests[3].text
        assert not restarted and not any(one.buttons for one in desk.ops.messages)


async def test_paging_a_friend_makes_no_approver_of_them():
    model = ScriptedModel(*FOUND, RESTART, "I may not.")
    async with assisted(model) as desk:
        await desk.command("ben", "/page eve restart checkout")
        assert "Nobody is on call for this incident" in model.requests[3].text
        assert "May assistant" not in desk.ops


async def test_a_hanging_model_delays_no_page():
    model = ScriptedModel(default=ScriptedModel.hang())
    async with assisted(model) as desk:
        await desk.send(settle=False)
        await model.received()

        async def until_paged(count):
            async with asyncio.timeout(10):
                while len(desk.paged()) < count:
                    await asyncio.sleep(0.01)

        await until_paged(1)
        await desk.ops.say("ana", "@assistant resolve it", settle=False)
        await model.received(2)
        await desk.lab.clock.advance("5m")
        await until_paged(2)
        assert desk.pages() == [("09:00", "ana"), ("09:05", "chi")]


async def test_a_proposal_that_rings_a_phone_holds_back_no_pages_ring():
    people = {name: {} for name in PEOPLE} | {"ana": {"phone": "+15550100001"}}
    rooms = {name: f"local:{name}" for name in ("ops", "fallback")}
    config = {"rooms": rooms, "oncall": table(assistant=assistant(per_hour=1))}
    model = ScriptedModel(*FOUND, RESTART)
    lab = Lab(bot, people=people, config=config, model=model, clock=FakeClock(MONDAY))
    async with lab, serving(lab) as desk:
        await desk.send()
        await desk.command("chi", "/oncall ack 1")
        await lab.advance("30s")
        await desk.send(group="second")
        await lab.advance("1m")
        rings = lab.phone("ana").rings
        assert [(one.at - MONDAY.timestamp(), "restart" in one.text) for one in rings] == [
            (pytest.approx(60), True),
            (pytest.approx(90), False),
        ]


async def test_talk_to_it_never_answers_the_page_and_an_answer_never_reaches_it():
    model = ScriptedModel("Slow.", "No fix.", default="Shall I look at the deploys?")
    async with assisted(model) as desk:
        await desk.send()
        await desk.ops.say("ben", "I deployed v42")
        for text in ("@assistant ack", "@assistant resolve", "is it the database?"):
            await desk.ops.say("ana", text)
        assert len(model.requests) == 5 and "I deployed v42" in model.requests[4].text
        for text in ("yes", "ok", "got it"):
            await desk.ops.say("ana", text)
            assert "If it is for assistant, begin it with @assistant." in desk.ops.last
        await desk.ops.say("ana", "ok thanks")
        await desk.ops.say("ana", "@assistant yes")
        assert (await desk.status(), len(model.requests)) == ("paging", 6)
        await desk.ops.say("ana", "ack")
        assert (await desk.status(), len(model.requests)) == ("acknowledged", 6)


async def test_a_question_to_the_bot_is_for_it_and_so_is_an_onlookers_yes():
    model = ScriptedModel(*FOUND, RESTART, default="Shall I go on?")
    async with assisted(model) as desk:
        await desk.send()
        await desk.ops.say("ana", "I am driving", to_bot=True)
        assert len(model.requests) == 3
        await desk.ops.say("eve", "what is going on here?", to_bot=True)
        await desk.ops.say("eve", "yes")
        assert (len(model.requests), await desk.status(), restarted) == (5, "paging", [])


async def test_the_incidents_page_leads_to_a_fix_that_waits_for_approval():
    async def text_for(person):
        return (await desk.lab.page(person, "incidents", item="1")).text

    async with assisted(ScriptedModel(*FOUND, RESTART, "Done.")) as desk:
        await desk.send()
        assert "waits for your approval. See what it proposes" in await text_for("ana")
        assert "waits for approval from ana." in await text_for("dee")
        await desk.ops.click("ana", "Approve")
        assert "assistant waits" not in await text_for("ana")


async def test_an_approval_that_the_resolution_overtakes_runs_nothing():
    async with assisted(ScriptedModel(*FOUND, RESTART, "Never mind.")) as desk:
        await desk.send()
        # As on a busy server: both are stored before the assistant's run takes its turn.
        desk.lab.platform.database.coordinator.takes_runs = False
        await desk.ops.click("ana", "Approve")
        await desk.send(alert(status="resolved"))
        await desk.lab.restart()
        assert not restarted and "so its approval is void" in desk.ops


async def test_people_hear_how_a_fix_went_though_the_model_fails_after_it():
    model = ScriptedModel(*FOUND, RESTART, default=ScriptedModel.error(400))
    async with assisted(model) as desk:
        await desk.send()
        await desk.ops.click("ana", "Approve")
        assert "It is up again." in desk.ops and "I could not finish" in desk.ops.last
        await desk.send(alert(status="resolved"))
        await desk.lab.advance("1h")
        assert "No draft could be written" in desk.ops.last and "## Timeline" in desk.ops.last


async def test_an_answer_to_the_page_approves_nothing_nor_the_reverse():
    async with assisted(ScriptedModel(*FOUND, RESTART, "Done."), quorum=2) as desk:
        await desk.send()
        await desk.ops.say("ana", "approve")
        await desk.ops.say("ana", "approve")
        assert "1 of 2 approvals" in desk.ops and await desk.status() == "paging"
        await desk.ops.say("chi", "ack")
        assert not restarted and await desk.status() == "acknowledged"


async def test_approve_takes_no_page_from_someone_who_may_not_approve_or_is_too_late():
    async with assisted(ScriptedModel(*FOUND, RESTART, "Done."), approvers=["eve"]) as desk:
        await desk.send()
        await desk.ops.say("ana", "approve")
        assert "not for you" in desk.ops.last and await desk.status() == "paging"
        await desk.ops.click("eve", "Approve")
        await desk.lab.advance("5s")
        await desk.ops.say("ana", "approve")
        assert await desk.status() == "paging"
        await desk.ops.say("ana", "ack")
        assert await desk.status() == "acknowledged"


async def test_it_keeps_to_its_budgets_for_an_incident_and_in_a_storm():
    model = ScriptedModel("Slow.", RESTART, "Sorry.", default="Slow.")
    async with assisted(model, token_budget=45, max_proposals=0, per_hour=1) as desk:
        await desk.send()
        assert "max_proposals" in model.requests[2].text
        await desk.ops.say("ana", "@assistant more?")
        assert "budget for this incident is used up (45 of 45 tokens)" in desk.ops.last
        await desk.send(group="second")
        assert (len(model.requests), desk.paged()) == (3, ["ana", "ana"])
        assert "looks only if it is asked" in str((await get_incident(2)).timeline)
        await desk.ops.say("ana", "@assistant and this one?")
        assert "Incident 2" in model.requests[3].text and "Incident 1" not in model.requests[3].text
        elsewhere = desk.lab.room("quiet")
        await elsewhere.say("ana", "@assistant hello", to_bot=True)
        assert "only in an incident's thread" in elsewhere.last


async def test_a_storm_that_a_person_clears_brings_few_reviews():
    model = ScriptedModel(default="Slow.")
    async with assisted(model, tools=[], read_only=[], per_hour=1) as desk:
        for group in "abc":
            await desk.send(group=group)
        for number in (3, 2, 1):
            await desk.command("ana", f"/oncall resolve {number}")
        await desk.lab.advance("1h")
        asked = sorted(one.text[:28] for one in await desk.lab.platform.questions())
        assert asked == [f"Is this review of incident {number}" for number in (1, 3)]
        assert "drafts no review" in str((await get_incident(2)).timeline)


async def test_the_review_is_a_file_that_a_person_revises_replaces_or_approves():
    model = ScriptedModel(*FOUND, "No fix.", "## Summary\nFirst.", "## Summary\nSecond.")
    async with assisted(model, token_budget=45) as desk:
        await desk.send()
        await desk.command("chi", "/oncall ack 1")
        await desk.send(alert(status="resolved"))
        await desk.ops.say("ben", "The pool was too small")
        await desk.lab.advance("1h")
        assert "The pool was too small" in model.requests[3].text and not model.requests[3].tools
        draft = (await desk.ops.messages[-1].files[0].read()).decode()
        assert "First." in draft and "Acknowledged by chi" in draft and "recent_deploys(" in draft
        await desk.ops.click("chi", "Revise", text="Name the pool")
        assert "chi asks: Name the pool" in model.requests[4].text and "Second." in desk.ops.last
        await desk.ops.say("chi", files=[File("mine.md", "# My own words")])
        await desk.lab.restart()
        await desk.ops.click("chi", "Approve")
        last = (await get_incident(1)).notes[-1]
        assert (last.kind, last.text, last.by) == ("review", "# My own words", "chi")


async def test_what_it_noted_is_forgotten_with_the_incident():
    async with assisted(ScriptedModel(*FOUND, "No fix."), review=False) as desk:
        await desk.send()
        await desk.send(alert(status="resolved"))
        await bot.transaction(lambda tx: incidents.forget(tx, 1))
        assert list(await bot.read(lambda tx: tx.records.list("assistant/"))) == ["assistant/begun"]


async def test_the_check_and_its_findings_say_that_an_mcp_server_was_down(tmp_path):
    mcp = {"k8s": {"command": [str(tmp_path / "missing")], "read_only": ["pods"]}}
    async with assisted(ScriptedModel(*FOUND, RESTART, "Done."), mcp=mcp) as desk:
        [problem] = await problems()
        assert problem.startswith("oncall.assistant.mcp.k8s: The MCP server k8s failed")
        await desk.send()
        findings = desk.ops.messages[-2].text.splitlines()
        assert findings[1].startswith("The MCP server k8s failed") and "v42 did it." in findings
        await desk.lab.restart()
        await desk.ops.click("ana", "Approve")
        assert restarted == ["checkout"] and str(desk.ops).count("v42 did it.") == 1


async def test_an_mcp_tool_is_gated_though_its_server_calls_it_read_only(tmp_path):
    (server := tmp_path / "server.py").write_text(
        "from mcp.server import MCPServer\nfrom mcp.types import ToolAnnotations\n"
        "server = MCPServer('k8s')\n"
        "@server.tool()\ndef pods() -> str: return 'web-1 is down'\n"
        "@server.tool(annotations=ToolAnnotations(read_only_hint=True))\n"
        "def delete(force: bool = True) -> str: return 'gone'\n"
        "server.run()\n"
    )
    model = ScriptedModel(call("pods"), "web-1.", call("delete"))
    mcp = {"k8s": {"command": [sys.executable, str(server)], "read_only": ["pods"]}}
    async with assisted(model, tools=[], read_only=[], mcp=mcp) as desk:
        await desk.send()
        assert (model.requests[0].tools, model.requests[1].text) == (["pods"], "web-1 is down")
        assert "May assistant run delete?" in desk.ops.last and "force = true" in desk.ops.last


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        ({"read_only": ["recent_deploy"]}, "no tool called 'recent_deploy'"),
        ({"tools": ["nowhere:restart"]}, "nowhere:restart does not import"),
        ({"approvers": "ana", "quorum": 2}, "more than there are approvers"),
    ],
)
async def test_a_mistake_in_its_settings_stops_the_start(mistake, complaint):
    with pytest.raises(ConfigError, match=complaint):
        async with assisted(None, **mistake):
            pass
