import asyncio
from dataclasses import replace
from email.utils import formatdate

import pytest

from robotlab.connector import Place, TryLater, Undeliverable
from robotlab_twilio import api
from tests.slack.recording import outgoing
from tests.twilio.rings import ANA, HINT, ring

RUNGS = {"sms": "create_message", "call": "create_call"}


def over(message):
    return replace(message, ring=replace(message.ring, is_over=True))


async def test_a_text_has_the_alert_its_codes_and_its_link(connector, twilio, clock):
    message = ring(clock, "sms", "🔥 “db1” <full>", url="https://bot.example.com/q/1")
    sent = await connector.send(message)
    text = await twilio.wait_for_text(ANA)
    assert text.text == f'"db1" <full>\n{HINT} https://bot.example.com/q/1'
    assert text.segments == 1
    assert (sent.place, sent.ref, sent.at) == (Place(ANA, direct=True), text.sid, clock.now())
    assert twilio.requests[-1][1]["ValidityPeriod"] == "300"


async def test_a_call_reads_markup_as_text_and_speaks_no_link(connector, twilio, clock):
    alert = '</Say><Dial>+15550109999</Dial> &amp; "x" ]]>'
    await connector.send(
        ring(clock, "call", f"{alert}\x00\x1b\ud800\uffff", url="https://b.example")
    )
    assert await twilio.pick_up(await twilio.wait_for_call(ANA)) == (
        f"This is RobotLab. {alert}\nPress 1 to acknowledge. Press 2 to resolve.\n"
    )


async def test_the_longest_alert_fits_a_call(connector, twilio, clock):
    await connector.send(ring(clock, "call", "&" * 200))
    assert "&" * 200 in await twilio.pick_up(await twilio.wait_for_call(ANA))


async def test_someone_who_opted_out_is_undeliverable_with_the_remedy(connector, twilio, clock):
    twilio.opted_out.add(ANA)
    with pytest.raises(Undeliverable, match=r"opted out.*text START.*21610"):
        await connector.send(ring(clock, "sms"))


async def test_what_is_no_ring_is_refused(connector):
    with pytest.raises(Undeliverable, match="only wakes people"):
        await connector.send(outgoing(place=None, person=ANA))


async def test_a_rate_limit_means_that_nothing_was_sent(connector, twilio, clock):
    twilio.fail("create_call", 429)
    with pytest.raises(TryLater):
        await connector.send(ring(clock, "call"))
    assert not twilio.calls


@pytest.mark.parametrize("rung", RUNGS)
@pytest.mark.parametrize("fault", ["drop", "late 502", "hang", 500])
async def test_a_send_in_doubt_is_found_if_and_only_if_it_was_made(
    connector, twilio, host, clock, rung, fault
):
    earlier = await connector.send(ring(clock, rung))  # alike in all that Twilio lists
    message = ring(clock, rung)
    twilio.fail(RUNGS[rung], fault)
    sending = asyncio.create_task(connector.send(message))
    if fault == "hang":  # as when the process is stopped, or gives up
        await twilio.until(lambda: twilio.count(RUNGS[rung]) == 2)
        sending.cancel()
    with pytest.raises(asyncio.CancelledError if fault == "hang" else api.NoAnswer):
        await sending
    await connector.stop()
    await connector.start(host)
    found = await connector.find(message)
    made = [one.sid for one in twilio.texts + twilio.calls]
    assert made == [earlier.ref] + ([] if fault == 500 else [found.ref])
    assert await connector.find(message) == found
    assert (found is None) == (fault == 500)


async def test_an_old_call_that_nothing_claimed_is_not_taken_for_ours(connector, twilio, clock):
    twilio.fail("create_call", "drop")
    with pytest.raises(api.NoAnswer):
        await connector.send(ring(clock, "call"))
    await clock.advance("1m", twilio.idle)
    assert await connector.find(ring(clock, "call")) is None


async def test_a_text_that_failed_while_we_were_down_is_reported_when_found(
    connector, twilio, host, clock
):
    twilio.upstream, twilio.unreachable[ANA] = None, 30003
    await connector.send(message := ring(clock, "sms"))
    await twilio.idle()
    assert await connector.find(message)
    assert [(e.delivery, "switched off" in e.reason) for e in host.events] == [(message.id, True)]


async def test_a_ringing_call_is_hung_up_and_that_may_be_repeated(connector, twilio, clock):
    sent = await connector.send(message := ring(clock, "call"))
    call = await twilio.wait_for_call(ANA)
    for _ in range(2):
        assert await connector.update(over(message), sent.ref) == sent.ref
        assert call.status == "canceled"


async def test_someone_who_has_picked_up_is_told_why_the_call_ends(connector, twilio, clock):
    sent = await connector.send(message := ring(clock, "call"))
    await twilio.pick_up(call := await twilio.wait_for_call(ANA))
    await connector.update(over(message), sent.ref)
    assert call.status == "completed"
    assert call.heard.endswith("This no longer needs your answer. Goodbye.\n")


@pytest.mark.parametrize("rung", RUNGS)
@pytest.mark.parametrize("gives", ["nulls", "the least", "oldest first", "a slow clock"])
async def test_a_send_in_doubt_is_found_whatever_twilio_leaves_out(
    connector, twilio, clock, rung, gives
):
    await connector.send(ring(clock, rung, "Earlier"))
    await clock.advance("10m", twilio.idle)
    needed = {"sid", "status", "body"}
    twilio.listed = {
        "nulls": lambda rows: [row | dict.fromkeys(row.keys() - needed) for row in rows],
        "the least": lambda rows: [{key: row[key] for key in needed & {*row}} for row in rows],
        "oldest first": lambda rows: rows[::-1],
        "a slow clock": lambda rows: [row | {"date_created": formatdate(0)} for row in rows],
    }[gives]
    twilio.fail(RUNGS[rung], "drop")
    with pytest.raises(api.NoAnswer):
        await connector.send(message := ring(clock, rung))
    assert (await connector.find(message)).ref == (twilio.texts + twilio.calls)[-1].sid
