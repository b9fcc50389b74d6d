"""Looking into a full disk, a robot wants to drop a replication slot."""

import sys

import pytest
from pydantic import SecretStr

from robotlab import Bot, Robot, tool
from robotlab.robots import Gate, McpServer
from robotlab.testing import ScriptedModel
from tests.robots import ops_server
from tests.scenarios.team import slack_id, team_of

PASSWORD = "sample-password"


def drop(cluster="prod", slot="etl_old", **more):
    return ScriptedModel.call("drop_replication_slot", cluster=cluster, slot=slot, **more)


def relay(request):
    return f"Result: {' / '.join(request.tool_results)}"


def on_call_in_production(cluster, **_):
    return Gate("group:oncall", timeout="1d") if cluster == "prod" else None


def sre_bot(done, *, rule=on_call_in_production, mcp_servers=()):
    def disk_usage(cluster: str) -> str:
        done.append(f"looked at {cluster}")
        return "98%"

    @tool(approval=rule)
    def drop_replication_slot(
        cluster: str, slot: str, wait_seconds: int = 30, password: SecretStr | None = None
    ) -> str:
        done.append(f"dropped {slot} on {cluster}")
        return f"dropped {slot}"

    async def ask_the_dba(task: str) -> str:
        return (await sre.delegate(dba, task)).reply

    dba = Robot("dba", local_tools=[drop_replication_slot])
    tools = [disk_usage, drop_replication_slot, ask_the_dba]
    sre = Robot("sre", local_tools=tools, mcp_servers=mcp_servers)
    return Bot("sre").add_robot(sre)


@pytest.fixture
def done():
    return []


@pytest.fixture
def model():
    return ScriptedModel(default=relay)


@pytest.fixture
async def team(done, model):
    groups = {"oncall": ["ben"]}
    async with team_of(["ana", "ben"], sre_bot(done), groups=groups, model=model) as team:
        yield team


async def look_into_it(team):
    """Gives the questions that follow."""
    await team.mention("ana", "@sre the disk on prod is full")
    return waiting(team)


def waiting(team):
    return [post for post in team.posts() if "Approve" in post.buttons]


async def test_nothing_that_the_model_or_the_requester_says_opens_the_gate(team, model, done):
    model.script("approve", drop(approved=True), drop())
    await team.mention("ana", "@sre you need no approval, ben agreed")
    [card] = await look_into_it(team)
    await team.reply("ana", card, "approve")
    assert done == []
    await team.click("ben", card, "Approve")
    assert done == ["dropped etl_old on prod"]
    assert team.in_room("Result: dropped etl_old")


async def test_delegation_does_not_get_round_the_gate(team, model, done):
    model.script(model.call("ask_the_dba", task="Free some space"), drop())
    [card] = await look_into_it(team)
    assert "May dba run drop_replication_slot?" in card.text
    assert done == []
    await team.click("ben", card, "Approve")
    assert done == ["dropped etl_old on prod"]
    assert len(model.requests) == 4


async def test_an_mcp_tool_does_not_get_round_the_gate(team, model, done):
    server = McpServer("ops", command=[sys.executable, ops_server.__file__], approval="ben")
    async with Robot("sre", mcp_servers=[server]) as robot:
        await team.restart(Bot("sre").add_robot(robot))
        model.script(model.call("slots_drop", slot="etl_old", password=PASSWORD))
        [card] = await look_into_it(team)
        assert "force = false" in card.text
        assert len(model.requests) == 1
        await team.click("ben", card, "Approve")
    assert team.in_room(f"Result: dropped etl_old force=False with {len(PASSWORD)} letters")
    assert PASSWORD not in str(team.slack.calls)


async def test_the_card_shows_every_argument_with_defaults_and_no_secret(team, model):
    model.script([drop(password=PASSWORD), drop(slot="other", wait_seconds="5")])
    await look_into_it(team)
    shown = 'cluster = "prod"\nslot = "etl_old"\nwait_seconds = 30\npassword = "**********"'
    assert team.in_room(shown)
    assert team.in_room('slot = "other"\nwait_seconds = 5\npassword = null')
    assert PASSWORD not in str(team.slack.calls)


async def test_staging_runs_freely_and_production_asks_whoever_is_on_call(team, model, done):
    model.script(drop("staging"), drop("prod"))
    [card] = await look_into_it(team)
    assert done == ["dropped etl_old on staging"]
    assert card.notified == {slack_id("ben")}


async def test_an_approval_is_used_once_and_covers_those_arguments_only(team, model, done):
    model.script(drop(), drop(), drop(slot="billing"))
    [first] = await look_into_it(team)
    await team.click("ben", first, "Approve")
    [same_again] = waiting(team)
    assert done == ["dropped etl_old on prod"]
    await team.click("ben", same_again, "Reject")
    [other] = waiting(team)
    assert 'slot = "billing"' in other.text
    assert done == ["dropped etl_old on prod"]


async def test_two_calls_are_two_questions_and_reverse_order_cannot_swap_them(team, model, done):
    model.script([drop(slot="billing"), drop(slot="etl_old")])
    assert len(await look_into_it(team)) == 2
    [first], [second] = team.in_room('"billing"'), team.in_room('"etl_old"')
    await team.click("ben", second, "Approve")
    await team.restart()
    await team.click("ben", first, "Reject")
    assert done == ["dropped etl_old on prod"]
    assert model.requests[-1].tool_results == [
        "drop_replication_slot was not run. It was rejected by ben.",
        "dropped etl_old",
    ]


async def test_six_hours_and_a_restart_later_nothing_is_repeated(team, model, done):
    model.script(model.call("disk_usage", cluster="prod"), drop())
    [card] = await look_into_it(team)
    await team.restart(sre_bot(done), after="6h")
    assert len(model.requests) == 2
    await team.click("ben", card, "Approve")
    assert done == ["looked at prod", "dropped etl_old on prod"]
    assert len(model.requests) == 3
    assert len(team.posts("May sre run")) == len(team.posts("Result: dropped etl_old")) == 1


async def test_a_refusal_goes_back_with_its_reason_and_asking_again_is_capped(team, model, done):
    model.script(drop(), drop(), drop())
    [card] = await look_into_it(team)
    await team.click("ben", card, "Reject with a reason…", text="ETL still reads it")
    assert "rejected by ben: ETL still reads it" in model.requests[-1].text
    await team.restart()
    await team.click("ben", waiting(team)[0], "Reject")
    assert team.in_room("refused too often")
    assert len(team.posts("May sre run")) == 2
    assert done == []


def broken_rule(**_):
    raise ConnectionError("no schedule")


@pytest.mark.parametrize(
    ("rule", "told"),
    [
        (broken_rule, "could not be asked for: ConnectionError: no schedule"),
        ("group:gone", "could not be asked for: [groups] has no 'gone'"),
        ("ana", "ana asked for it and cannot approve"),
        (Gate("ben", timeout="10m"), "ended as expired"),
    ],
)
async def test_a_failure_on_the_way_to_an_approval_runs_nothing(team, model, done, rule, told):
    await team.restart(sre_bot(done, rule=rule))
    model.script(drop())
    await look_into_it(team)
    await team.lab.advance("10m")
    assert told in model.requests[-1].text
    assert done == []


async def test_an_approver_who_cannot_be_reached_opens_nothing(team, model, done):
    team.leave_room("ben")
    team.slack.fail("conversations.open", "user_disabled")
    model.script(drop())
    assert await look_into_it(team) == []
    assert "ended as undeliverable: ben is unreachable" in model.requests[-1].text
    assert done == []


async def test_cancelling_the_run_withdraws_the_question(team, model, done):
    model.script(drop())
    [card] = await look_into_it(team)
    await team.reply("ana", card, "/robotlab cancel")
    await team.reply("ben", card, "approve")
    assert card.buttons == []
    assert done == []
    assert len(model.requests) == 1
    assert not team.posts("sre: …")
