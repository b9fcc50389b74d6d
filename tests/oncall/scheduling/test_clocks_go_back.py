"""An alert in Berlin on Sunday 2027-10-31, through the real Slack connector."""

from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime

import pytest

from robotlab.connector import Place
from robotlab.testing import FakeClock, Lab, ScriptedModel
from robotlab_discord import DiscordConnector
from robotlab_email import EmailConnector
from robotlab_oncall import bot
from robotlab_slack import SlackConnector
from tests.discord.standin import BEN as BEN_ON_DISCORD
from tests.discord.standin import Discord
from tests.email.post import Post
from tests.oncall.desk import alert, is_page, serving, table
from tests.slack.standin import OPS, Slack

NIGHT = datetime(2027, 10, 31, 0, 57, tzinfo=UTC)
SATURDAY = datetime(2027, 10, 30, 19, 30, tzinfo=UTC)
IDS = {name: f"U0{name.upper()}" for name in ("ana", "ben", "chi", "dee")}
FALLBACK = "C0FALLBACK"
BENS_COVER = {"person": "ben", "start": "2027-10-30T22:00", "end": "2027-10-31T02:15+01:00"}
LATE = "(late, because the server was down)"
UNANSWERED = [
    *[("00:57", "ben"), ("01:02", "chi"), ("01:12", "dee")],
    *[("01:27", "ana"), ("01:32", "chi"), ("01:42", "dee")],
]


def time_of(message):
    return f"{datetime.fromtimestamp(float(message.ts), UTC):%H:%M}"


class Night:
    def __init__(self, desk, slack, other):
        self.desk, self.lab, self.slack, self.other = desk, desk.lab, slack, other

    def pages(self):
        direct = {self.slack.dm_channel(id): name for name, id in IDS.items()}
        posts = self.slack.posts(lambda message: is_page(message.text) and LATE not in message.text)
        return [(time_of(post), direct[post.channel]) for post in posts if post.channel in direct]

    def sent_to(self, name, text=""):
        return self.slack.posts(text, channel=self.slack.dm_channel(IDS[name]))

    async def does(self, action):
        result = await action
        await self.lab.settle()
        return result

    async def command(self, name, line):
        earlier = len(self.slack.ephemerals)
        ack = await self.does(self.slack.command(IDS[name], line))
        return (
            ack.text or (self.slack.ephemerals[earlier:] or self.slack.posts(channel=OPS))[-1].text
        )

    async def read_mail(self):
        await self.lab.advance(2)
        async for _ in self.lab.platform.connectors["email"].history(Place(""), 0):
            pass
        await self.lab.settle()


@asynccontextmanager
async def night(*, start=NIGHT, model=None, ben_also_on=None, **changes):
    clock = FakeClock(start)
    oncall = {"schedules__primary__overrides": [BENS_COVER], "policies__default__repeat": 1}
    config = {
        "rooms": {"ops": f"slack:{OPS}", "fallback": f"slack:{FALLBACK}"},
        "oncall": table(**oncall | changes),
    }
    people = {name: {"slack": id} for name, id in IDS.items()}
    async with AsyncExitStack() as stack:
        slack = await stack.enter_async_context(Slack(IDS.values(), clock=clock))
        slack.add_channel(FALLBACK, IDS.values())
        config["slack"], connectors, other = (
            slack.settings,
            [SlackConnector(**slack.settings)],
            None,
        )
        if ben_also_on == "discord":
            other = await stack.enter_async_context(Discord([BEN_ON_DISCORD], clock=clock))
            people["ben"]["discord"] = BEN_ON_DISCORD
            connectors.append(DiscordConnector(**other.settings))
        elif ben_also_on == "email":
            other = await stack.enter_async_context(Post(clock=clock))
            people["ben"]["email"] = "ben@example.com"
            connectors.append(EmailConnector(**other.settings))
        lab = Lab(
            bot, people=people, config=config, connectors=connectors, clock=clock, model=model
        )
        await stack.enter_async_context(lab)
        await slack.connected()
        yield Night(await stack.enter_async_context(serving(lab)), slack, other)


async def test_nobody_answers():
    async with night() as it:
        await it.desk.send()
        await it.lab.advance("2h")
        assert it.pages() == UNANSWERED
        (told,) = it.slack.posts(channel=FALLBACK)
        assert time_of(told) == "01:57" and "nobody is left to page" in told.text


async def test_anas_shift_lasts_169_hours():
    start = datetime(2027, 10, 24, tzinfo=UTC)
    async with night(start=start, schedules__primary__overrides=[]) as it:
        reply = await it.command("ana", "/oncall shifts")
        # Mon 25 Oct 2027 09:00 CEST, and Mon 01 Nov 2027 09:00 CET
        assert "<date 1824447600> to <date 1825056000> (7d1h," in reply


async def test_an_override_until_a_bare_0215_is_asked_which_one():
    async with night(start=SATURDAY, schedules__primary__overrides=[]) as it:
        reply = await it.command("ben", "/oncall override me from 22:00 until 02:15")
        assert "Which one: 2027-10-31 02:15+02:00 or 2027-10-31 02:15+01:00?" in reply
        await it.command("ben", "/oncall override me from 22:00 until 2027-10-31 02:15+01:00")
        await it.lab.advance(NIGHT - SATURDAY)
        await it.desk.send()
        await it.lab.advance("1h")
        assert it.pages() == UNANSWERED


async def test_an_acknowledgement_stops_everything_and_expires():
    async with night() as it:
        await it.desk.send()
        await it.lab.advance("6m")
        copies = it.slack.posts(button="Acknowledge")
        await it.does(it.slack.dm(IDS["chi"], "ack"))
        assert len(copies) == 3
        assert all("Answered by chi" in copy.text and not copy.buttons for copy in copies)
        await it.lab.advance("61m")
        assert it.pages() == [*UNANSWERED[:2], ("02:03", "ana")]
        assert "the acknowledgement by chi has expired" in it.sent_to("ana")[-1].text


async def test_a_new_alert_pages_again_and_a_duplicate_or_a_truncated_resolution_does_not():
    async with night() as it:
        await it.desk.send(alert(), alert("web2"))
        await it.does(it.slack.click(IDS["ben"], it.sent_to("ben")[0], "Acknowledge"))
        await it.lab.advance("2m")
        await it.desk.send(alert(), alert("web2"))
        assert (await it.desk.status(), it.pages()) == ("acknowledged", UNANSWERED[:1])
        await it.desk.send(alert(), alert("web2"), alert("web3"))
        assert it.pages() == [("00:57", "ben"), ("00:59", "ben")]
        await it.does(it.slack.dm(IDS["ben"], "ack"))
        await it.desk.send(alert(status="resolved"), truncatedAlerts=2)
        assert (await it.desk.status(), len(it.pages())) == ("acknowledged", 2)


async def test_an_empty_step_is_skipped_at_once():
    async with night(schedules__primary__overrides=[], schedules__primary__days="mon-fri") as it:
        await it.desk.send()
        await it.lab.advance("26m")
        assert it.pages() == [("00:57", "chi"), ("01:07", "dee"), ("01:22", "chi")]


async def test_being_away_brings_the_next_step_sooner():
    async with night() as it:
        await it.command("ben", "/robotlab away")
        await it.desk.send()
        await it.lab.advance("4m")
        assert it.pages() == [("00:57", "ben"), ("00:59", "chi")]


async def test_after_downtime_the_overdue_step_fires_once_marked_late():
    async with night() as it:
        await it.desk.send()
        await it.lab.stop()
        await it.lab.advance("20m")
        await it.lab.start()
        await it.lab.advance("10m")
        assert it.pages() == [("00:57", "ben"), ("01:17", "chi"), ("01:27", "dee")]
        (in_room,) = it.slack.posts(LATE, channel=OPS)
        assert in_room.notified == {IDS["chi"]}
        page, note = it.sent_to("chi")
        assert LATE in note.text and note.root == page.root
        assert len(it.slack.posts(LATE)) == 2


async def test_five_hundred_alerts_make_one_thread():
    async with night() as it:
        alerts = [alert(f"web{n}") for n in range(500)]
        for size in (1, 2, 50, 499, 500):
            await it.desk.send(*alerts[:size])
        in_room = it.slack.posts(channel=OPS)
        assert (len({message.root for message in in_room}), len(in_room)) == (1, 3)
        assert ((await it.desk.incident()).firing, it.pages()) == (500, UNANSWERED[:1])


async def test_pages_go_out_and_are_answered_while_the_model_hangs():
    model = ScriptedModel(default=ScriptedModel.hang())
    async with night(model=model, summary={"model": "scripted"}) as it:
        await it.desk.send(settle=False)
        await model.received()
        # The platform never settles now, so each step waits for its own page.
        for count, wait in enumerate(["5m", "10m", "15m", "5m", "10m", "15m"], 1):
            await it.slack.until(lambda count=count: len(it.pages()) == count)
            await it.lab.clock.advance(wait)
        await it.slack.wait_for("nobody is left", channel=FALLBACK)
        assert it.pages() == UNANSWERED
        card = await it.slack.wait_for(button="Resolve", channel=OPS)
        await it.slack.click(IDS["ana"], card, "Resolve")
        await it.slack.wait_for("is resolved by ana")
        assert len(model.requests) == 1


@pytest.mark.parametrize("fault", ["user_disabled", 500])
async def test_when_slack_fails_discord_is_tried_and_its_click_stops_the_escalation(fault):
    async with night(ben_also_on="discord") as it:
        it.slack.fail("conversations.open", fault, times=100)
        await it.desk.send()
        await it.lab.advance("10s")
        (page,) = it.other.posts("Incident 1", button="Acknowledge")
        await it.does(it.other.click(BEN_ON_DISCORD, page, "Acknowledge"))
        await it.lab.advance("6m")
        assert (await it.desk.incident()).owner == "ben"
        assert it.slack.posts("Answered by ben", channel=OPS) and not it.slack.posts("Escalated")


async def test_when_slack_fails_mail_is_tried_and_replies_acknowledge_and_resolve():
    async with night(ben_also_on="email") as it:
        it.slack.fail("conversations.open", "user_disabled", times=100)
        await it.desk.send()
        ben = it.other.mailbox("ben@example.com")
        await ben.reply(await ben.wait_for("Incident 1"), "Ack\n\nThanks,\nBen", client="iphone")
        await it.read_mail()
        assert it.slack.posts("Answered by ben", channel=OPS)
        await ben.reply(await ben.wait_for("Acknowledged by ben"), "resolve")
        await it.read_mail()
        assert (await it.desk.incident()).resolved_by == "ben"
