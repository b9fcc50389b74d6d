import asyncio

import pytest

from robotlab import StoreError
from robotlab.connector import Place
from robotlab_twilio.signatures import is_signed
from tests.twilio.rings import ANA, BEN, STRANGER, connector_for, ring
from tests.twilio.standin import sign
from tests.twilio.standin_api import AUTH_TOKEN

FORM = {"MessageSid": "SM1", "From": ANA, "Body": "101 ü+&=%40", "ToCity": ""}


@pytest.mark.parametrize(
    ("ours", "signed", "holds"),
    [
        ("https://b.example/p/x", "https://b.example/p/x", True),
        ("https://b.example/p/x", "https://b.example:443/p/x", True),
        ("https://b.example:8443/p/x", "https://b.example/p/x", True),
        ("https://b.example:8443/p/x", "https://b.example:8443/p/x", True),
        ("https://b.example/p/x", "http://b.example/p/x", False),
        ("https://b.example/p/x", "https://b.example/x", False),
        ("https://b.example/p/x", "https://b.example/p/y", False),
    ],
)
def test_a_signature_covers_the_public_address_with_or_without_its_port(ours, signed, holds):
    assert is_signed(sign(signed, FORM), AUTH_TOKEN, ours, FORM.items()) == holds


async def test_a_request_is_verified_as_it_was_before_the_proxy(connector, twilio, host):
    status, *_ = await twilio.post(f"{twilio.sms_url}?to=a%40b", FORM)
    assert status == 200
    assert [event.text for event in host.events] == [FORM["Body"]]


@pytest.mark.parametrize("path", ["sms", "key/d1", "status/d1"])
async def test_what_twilio_did_not_sign_is_refused(connector, twilio, host, caplog, path):
    url = f"{twilio.public_url}/twilio/{path}"
    form = FORM | {"To": ANA, "CallSid": "CA1", "Digits": "1", "CallStatus": "busy"}
    wrong = [
        "",
        "é",
        sign(url, form, "other"),
        sign(url, form | {"From": BEN}),
        sign(url + "2", form),
    ]
    assert [(await twilio.post(url, form, signature=one))[0] for one in wrong] == [403] * 5
    assert host.events == []
    assert caplog.text.count("bad signature") == 1
    assert (await twilio.post(url, form))[0] == 200


async def test_twilio_is_answered_only_after_the_commit(connector, twilio, host):
    host.open.clear()
    host.reply = "Acknowledged <b> & “done”."
    texting = asyncio.create_task(twilio.text(ANA, "101"))
    await host.entered.wait()
    assert not (await asyncio.wait([texting], timeout=0.02))[0]
    host.open.set()
    assert await texting == 'Acknowledged <b> & "done".'


async def test_a_key_that_could_not_be_stored_is_sent_again(connector, twilio, host, clock):
    await connector.send(message := ring(clock, "call"))
    await twilio.pick_up(call := await twilio.wait_for_call(ANA))
    upstream, replies = twilio.upstream, iter([StoreError("The disk is full."), "Resolved."])

    def recovering():
        host.reply = next(replies, None)
        return upstream

    twilio.upstream = recovering
    assert await twilio.press(call, "2") == "Resolved. Goodbye.\n"
    key = host.events[0]
    assert (key.question, key.value, key.sender.address) == (message.id, "2", ANA)


@pytest.mark.parametrize("wrong", ["7", "#", "*"])
async def test_a_wrong_key_has_the_call_read_again(connector, twilio, host, clock, wrong):
    await connector.send(ring(clock, "call"))
    heard = await twilio.pick_up(call := await twilio.wait_for_call(ANA))
    assert await twilio.press(call, wrong) == heard
    assert host.events == []
    await twilio.press(call, "1")
    assert [event.kind for event in host.events] == ["action", "bounce"]


@pytest.mark.parametrize(
    ("ending", "reason"),
    [("voicemail", "no key was pressed"), ("ring_out", "Nobody picked up"), ("hang_up", "busy")],
)
async def test_a_call_with_no_key_is_no_answer(connector, twilio, host, clock, ending, reason):
    await connector.send(message := ring(clock, "call"))
    await getattr(twilio, ending)(await twilio.wait_for_call(ANA))
    [bounce] = host.events
    assert bounce.delivery == message.id
    assert reason in bounce.reason


async def test_statuses_may_be_repeated_and_out_of_order(connector, twilio, host, clock):
    twilio.unreachable[ANA] = 30034
    await connector.send(ring(clock, "sms"))
    await twilio.idle()
    for url, form in reversed(twilio.callbacks):
        await twilio.post(url, form)
    first, again = host.events
    assert first == again
    assert "A2P 10DLC" in first.reason


async def test_a_delivered_text_is_no_event(connector, twilio, host, clock):
    await connector.send(ring(clock, "sms"))
    await twilio.idle()
    assert (len(twilio.callbacks), host.events) == (2, [])


async def test_strangers_and_twilios_own_words_get_no_reply(connector, twilio, host, caplog):
    host.reply = "What?"
    said = [(STRANGER, "101"), (ANA, "HELP"), (ANA, " Stop "), (ANA, "start")]
    assert [await twilio.text(*one) for one in said] == [None] * 4
    assert host.events == []
    assert "ana has opted out" in caplog.text


async def test_history_has_the_same_events_as_were_pushed(connector, twilio, host, clock):
    await twilio.text(ANA, "too early")
    await clock.advance(10.5)
    since = clock.now()
    for number, body in [(ANA, "101"), (BEN, "201"), (ANA, "HELP"), (ANA, "102")]:
        await twilio.text(number, body)
    twilio.sms_url = None
    for number in range(60):  # more than a page
        await twilio.text(ANA, str(number))
    found = [event async for event in connector.history(Place(ANA, direct=True), since)]
    assert [event.text for event in found] == ["101", "102", *map(str, range(60))]
    assert [event.id for event in found[:2]] == [host.events[1].id, host.events[3].id]
    assert found[0].at == int(since)


async def test_a_key_is_from_whoever_was_called_however_twilio_spells_their_number(
    connector, twilio, host, clock
):
    await connector.send(ring(clock, "call"))
    await twilio.pick_up(call := await twilio.wait_for_call(ANA))
    call.to = ANA.replace("+1", "+11")  # as with the 1 of a Mexican mobile
    await twilio.press(call, "1")
    assert host.events[0].sender.address == ANA


async def test_while_the_token_is_rotated_the_old_one_signs_too(twilio, host):
    connector = connector_for(twilio, old_auth_token="the-old-token")
    await connector.start(host)
    await twilio.mount(connector.routes())
    signatures = [sign(twilio.sms_url, FORM, one) for one in (AUTH_TOKEN, "the-old-token", "")]
    answers = [await twilio.post(twilio.sms_url, FORM, signature=one) for one in signatures]
    await connector.stop()
    assert [status for status, *_ in answers] == [200, 200, 403]
