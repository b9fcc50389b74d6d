import copy

import pytest

from tests.slack.recording import ANA, BEN


@pytest.mark.parametrize("mode", ["socket", "http"])
async def test_errors_are_beside_their_fields_and_values_outlast_a_restart(slack, server):
    await slack.command(ANA, "/change")
    card = await slack.wait_for("Change", button="Fill in…")
    stale = copy.copy(card)
    await slack.click(BEN, card, "Fill in…")
    await slack.until(lambda: any("not for you" in one.text for one in slack.ephemerals))
    assert BEN not in slack.forms

    await slack.click(ANA, card, "Fill in…")
    entered = {"Service": "web", "Summary": "<!here>", "Regions": ["us", "asia, east"]}
    errors = await slack.fill(ANA, **entered, Hosts="9", Urgent="yes")
    assert errors == {"Hosts": "It should be less than or equal to 8."}
    assert await slack.fill(ANA, Hosts="2") == {"Ticket": "An urgent change needs a ticket."}

    del slack.forms[ANA]
    await server.stop()
    await server.start()
    await slack.click(ANA, card, "Fill in…")
    assert await slack.fill(ANA, Ticket="OPS-1") == {}
    got = await slack.wait_for("Got service='web' summary='<!here>' hosts=2", thread=card)
    assert "regions=['us', 'asia, east'] urgent=True ticket='OPS-1'" in got.text
    await slack.click(ANA, stale, "Fill in…")
    await slack.until(lambda: any("is closed" in one.text for one in slack.ephemerals))


async def test_a_command_without_its_arguments_opens_a_form_for_them(slack, server):
    await slack.command(ANA, "/survey")
    assert list(await slack.fill(ANA, Count="many", First="7")) == ["Count"]
    assert await slack.fill(ANA, Count="1") == {}
    await slack.wait_for("Pick for #7.")
