"""A time in a message reads in each reader's zone."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from robotlab import Bot, Context, UsageError, format_time
from robotlab.testing import Lab
from robotlab.times.marks import localize, unmarked
from robotlab_discord import layout as discord
from robotlab_slack import layout as slack
from tests.discord import recording as on_discord
from tests.slack import recording as on_slack
from tests.slack.standin_blocks import check_blocks, shown

NOON = datetime(2027, 7, 1, 12, tzinfo=UTC)
PLAIN, EPOCH = "Thu 01 Jul 2027 12:00 UTC", int(NOON.timestamp())
PEOPLE = {"ana": {"timezone": "Asia/Tokyo"}, "ben": {"timezone": "Europe/Berlin"}}

bot = Bot("times")


@bot.command()
async def tell(ctx: Context) -> None:
    await ctx.say(f"At {format_time(NOON)}.")
    await ctx.ask("Ready?", to="ben", direct=True, timeout="1h")


@bot.command()
async def local(ctx: Context) -> None:
    text = f"At {format_time(NOON, ZoneInfo('Asia/Kathmandu'))}."
    await ctx.say(text)
    await bot.transaction(lambda tx: tx.tell(["ben", "chi", "dee"], text))


@bot.command(private=True)
async def echo(ctx: Context, text: str) -> str:
    return f"{text} / {format_time(NOON)}"


async def test_a_room_reads_utc_and_one_person_their_own_zone():
    async with Lab(bot, people=PEOPLE) as lab:
        thread = await lab.command("ana", "/tell")
        assert f"At {PLAIN}." in thread
        deadline = datetime.fromtimestamp(lab.clock.now() + 3600, ZoneInfo("Europe/Berlin"))
        assert f"Open until {deadline:%a %d %b %Y %H:%M %Z}." in lab.direct("ben")
        listed = await lab.command("ben", "/robotlab questions")
        assert f"{deadline:%H:%M %Z}" in listed.reply


async def test_the_writers_zone_is_for_rooms_and_for_readers_who_have_none():
    async with Lab(bot, people=PEOPLE | {"chi": {}, "dee": {"timezone": "UTC"}}) as lab:
        thread = await lab.command("ana", "/local")
        assert "At Thu 01 Jul 2027 17:45 +0545." in thread
        times = [lab.direct(name).last[19:] for name in ("ben", "chi", "dee")]
        assert times == ["14:00 CEST.", "17:45 +0545.", "12:00 UTC."]


@pytest.mark.parametrize("more", ["", "\N{WORD JOINER}", " (UTC+0900)\N{WORD JOINER}"])
def test_text_from_outside_keeps_no_time_that_would_be_redrawn(more):
    text = unmarked(format_time(NOON, ZoneInfo("Europe/Berlin")) + more)
    assert localize(text, ZoneInfo("Asia/Tokyo")) == text
    assert text.startswith("Thu 01 Jul 2027 14:00 CEST")


async def test_a_time_that_someone_types_stays_as_it_is():
    async with Lab(bot, people=PEOPLE) as lab:
        thread = await lab.command("ana", f"/echo {format_time(NOON)}")
        assert thread.reply == f"{PLAIN} / Thu 01 Jul 2027 21:00 JST"


@pytest.mark.parametrize("markdown", [False, True])
def test_slack_and_discord_draw_it_in_their_own_markup(markdown):
    text = f"From {format_time(NOON, ZoneInfo('Europe/Berlin'))}, not {PLAIN}"
    [part] = slack.draw(on_slack.outgoing(text, markdown=markdown))
    check_blocks(part["blocks"])
    assert shown("", part["blocks"]) == f"From <date {EPOCH}>, not {PLAIN}"
    [part] = discord.draw(on_discord.outgoing(text, markdown=markdown))
    assert part["content"] == f"From <t:{EPOCH}:F>, not {PLAIN}"


def test_in_code_it_is_written_out():
    text = f"```\n{format_time(NOON)}\n```"
    [part] = slack.draw(on_slack.outgoing(text, markdown=True))
    assert shown("", part["blocks"]) == PLAIN
    assert (
        discord.draw(on_discord.outgoing(text, markdown=True))[0]["content"] == f"```\n{PLAIN}\n```"
    )


def test_a_time_needs_a_zone_and_a_day_that_exists():
    with pytest.raises(UsageError, match="no time zone"):
        format_time(NOON.replace(tzinfo=None))
    impossible = format_time(NOON).replace("01 Jul", "31 Feb")
    assert localize(impossible, ZoneInfo("Asia/Tokyo")) == impossible
