from tests.discord.standin import ANA, BEN


async def test_a_long_form_has_pages_and_goes_back_to_the_one_that_is_wrong(discord, server):
    await discord.command(ANA, "/change")
    card = await discord.wait_for("Change", button="Fill in…")
    refused = await discord.click(BEN, card, "Fill in…")
    assert "not for you" in refused.original.text

    await discord.click(ANA, card, "Fill in…")
    assert discord.forms[ANA][0]["title"] == "Change (1/2)"
    entered = {"Service": "web", "Summary": "New", "Regions": ["asia, east"]}
    saved = await discord.fill(ANA, **entered, Hosts="9")
    assert "Page 2 of 2" in saved.text

    await server.stop()
    await server.start()
    await discord.click(ANA, saved, "Continue…")
    wrong = await discord.fill(ANA, Ticket="OPS-1")
    assert wrong.text.startswith("Hosts: It should be less than or equal to 8.")
    await discord.click(ANA, wrong, "Correct it…")
    assert "equal to 8" in discord.forms[ANA][0]["components"][2]["description"]
    assert await discord.fill(ANA, Hosts="2") is None
    await discord.wait_for(
        "Got service='web' summary='New' hosts=2 regions=['asia, east'] urgent=False ticket='OPS-1'"
    )
