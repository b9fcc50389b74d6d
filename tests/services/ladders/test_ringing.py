import asyncio

import pytest

from robotlab.connector import Place, Sent, TryLater, Undeliverable
from robotlab.testing import Lab
from tests.services.ladders.flaky import Flaky
from tests.services.ladders.pager import bot, codes, lab_with, people, rang


async def test_a_storm_is_one_text_and_one_call_and_a_reply_covers_what_it_counted():
    async with lab_with() as lab:
        start = lab.clock.now()
        await asyncio.gather(*(lab.platform.start("page", what=f"Host {n}") for n in range(40)))
        await lab.command("chi", "/restart")
        await lab.advance("3m")
        late = await lab.command("chi", "/page Later")
        assert rang(lab, "ana", start) == [(60, "sms"), (180, "call")]
        text, call = lab.phone("ana").rings
        assert text.text.startswith("40 pages and 1 approval, among them: Host ")
        assert call.choices == ["Acknowledge all"]
        reply = await lab.phone("ana").text(codes(text)[0])
        assert reply == (
            "Acknowledged: 40. Still to answer in chat or the console: 1. "
            "Others that wait for you: 1."
        )
        assert call.was_stopped
        assert {one.text for one in await lab.platform.questions()} == {"Restart db1?", "Later"}
        await lab.advance("1m")
        assert lab.phone("ana").rings[-1].text.startswith("Later. ")
        assert "answered" not in late


async def test_what_the_rate_holds_back_goes_in_the_next_bundle():
    async with lab_with(ladder=[["0m", "call"]]) as lab:
        start = lab.clock.now()
        for number in range(8):
            await lab.command("chi", f"/page Host{number}")
            await lab.advance("25s")
        await lab.advance("30m")
        assert rang(lab, "ana", start) == [(0, "call"), (60, "call"), (120, "call"), (420, "call")]
        assert [ring.text[:7] for ring in lab.phone("ana").rings] == [
            "Host0.",
            *(f"{count} pages" for count in (3, 5, 8)),
        ]
        assert await lab.phone("ana").press("Acknowledge all") == "Acknowledged: 8."


async def test_a_bundle_rings_until_the_last_of_its_questions_is_answered():
    async with lab_with(ladder=[["1m", "call"]]) as lab:
        first, second = [await lab.command("chi", f"/page {what}") for what in ("One", "Two")]
        await lab.advance("1m")
        [call] = lab.phone("ana").rings
        await first.click("ana", "Acknowledge")
        assert not call.was_stopped
        await second.click("ana", "Acknowledge")
        assert call.was_stopped


@pytest.mark.parametrize("error", [Undeliverable("opted out"), TryLater("down")])
async def test_a_text_that_is_refused_moves_on_to_the_call_and_is_not_sent_too_late(error):
    phone = Flaky(sms=error)
    async with Lab(bot, people=people(), connectors=[phone]) as lab:
        thread = await lab.command("chi", "/page")
        await lab.advance("1m")
        assert phone.tried == ["sms", "call"]
        await thread.click("ana", "Acknowledge")
        phone.errors.clear()
        await lab.advance("10m")
        assert (phone.tried, phone.stopped) == (["sms", "call"], [("call", True)])


async def test_a_call_in_doubt_is_found_and_hung_up_and_not_repeated():
    phone = Flaky(call=TimeoutError())
    async with Lab(bot, people=people(ladder=[["0m", "call"]]), connectors=[phone]) as lab:
        thread = await lab.command("chi", "/page")
        await thread.click("ana", "Acknowledge")
        await lab.advance("1m")
        assert (phone.tried, phone.stopped) == (["call"], [("call", True)])


async def test_rings_do_not_pile_up_while_their_service_is_down():
    phone = Flaky(sms=TryLater("down", after=30))
    async with Lab(bot, people=people(ladder=[["0m", "sms"]]), connectors=[phone]) as lab:
        for number in range(4):
            await lab.command("chi", f"/page Host{number}")
            await lab.advance("2m")
        phone.errors.clear()
        await lab.advance("3m")
        assert [message.ring.count for message in phone.sent.values()] == [1, 4]


async def test_a_new_page_waits_five_minutes_at_most_for_its_call_and_the_timeline_says_so():
    async with lab_with(ladder=[["0m", "call"]]) as lab:
        start = lab.clock.now()
        for _ in range(3):  # An alert that flaps, and wakes nobody.
            flap = await lab.platform.start("page", what="Flap")
            await lab.settle()
            await lab.platform.cancel(flap.id)
            await lab.advance("1m")
        run = await lab.platform.start("page", wait="5m")
        await lab.advance("5m")
        assert [at for at, _ in rang(lab, "ana", start)] == [0, 60, 120, 420]
        assert "ana by call, for 4m" in str(await lab.platform.timeline(run.id))


class Unlisted(Flaky):
    async def send(self, message):
        self.tried.append(message.text)
        if self.errors.pop("send", None):
            raise TimeoutError
        return Sent(Place(message.person, direct=True), message.id, self.host.clock.now())

    async def find(self, message):
        raise TryLater("The list is down.")


@pytest.mark.parametrize("is_answered", [False, True])
async def test_a_ring_in_doubt_that_cannot_be_looked_up_silences_nobody(is_answered):
    phone = Unlisted(send=True)
    async with Lab(bot, people=people(ladder=[["0m", "call"]]), connectors=[phone]) as lab:
        thread = await lab.command("chi", "/page One")
        await lab.advance("30s")
        assert phone.tried == ["One."]
        if is_answered:
            await thread.click("ana", "Acknowledge")
        await lab.command("chi", "/page Two")
        await lab.advance("30s")
        assert phone.tried == ["One."] * (2 - is_answered) + ["Two."]


async def test_a_ring_goes_within_a_minute_of_its_service_coming_back():
    phone = Flaky(call=TryLater("down"))
    async with Lab(bot, people=people(ladder=[["0m", "call"]]), connectors=[phone]) as lab:
        await lab.command("chi", "/page")
        await lab.advance("9m")
        phone.errors.clear()
        await lab.advance("1m")
        assert len(phone.sent) == 1


async def test_a_text_offers_no_choice_that_would_opt_out_if_it_were_typed():
    async with lab_with() as lab:
        await lab.command("chi", "/rollout")
        await lab.advance("3m")
        assert [ring.choices for ring in lab.phone("ana").rings] == [
            ["Acknowledge", "Pause"],
            ["Acknowledge", "Cancel", "Pause"],
        ]
