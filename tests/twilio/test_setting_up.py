import logging

import pytest

from robotlab import ConfigError
from robotlab.config import parse_config
from robotlab.connector import TryLater
from robotlab_twilio import TwilioConnector
from tests.twilio.rings import ANA, connector_for, ring
from tests.twilio.standin_api import NUMBER


def read(twilio, folder, http=None, **changes):
    table = {key: value for key, value in (twilio.settings | changes).items() if value is not None}
    config = parse_config({"twilio": table, "http": http or {}}, folder)
    assert config.connectors == ["twilio"]
    return TwilioConnector.from_settings(config.table("twilio", TwilioConnector.settings_model))


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"public_url": None}, r"Set public_url = .* under \[http\]"),
        ({"public_url": "https://b.example/?a=1"}, "twilio.public_url: .*no query"),
        ({"from": "555 0100"}, "twilio.from: .*country code"),
        ({"from": None}, "twilio.from: this key is required"),
        ({"account_sid": "SK123"}, "An API key will not do"),
        ({"auth_token": " "}, "twilio.auth_token: expected"),
    ],
)
async def test_a_mistake_in_the_table_names_its_remedy(twilio, tmp_path, changes, complaint):
    with pytest.raises(ConfigError, match=complaint):
        read(twilio, tmp_path, **changes)


async def test_the_servers_address_is_the_default_and_a_number_may_be_spaced(twilio, tmp_path):
    http, spaced = {"public_url": "https://b.example"}, {"from": "+1 (555) 010-0000"}
    twilio.sms_url = "https://b.example/twilio/sms#rc=2"
    assert await read(twilio, tmp_path, http, public_url=None, **spaced).check() == []


@pytest.mark.parametrize(
    ("account", "number", "problem"),
    [
        ({"status": "suspended"}, {}, "is suspended"),
        ({"type": "Trial"}, {}, "trial account"),
        ({}, {"phone_number": NUMBER + "1"}, "has no number"),
        ({}, {"capabilities": {"sms": True, "voice": False}}, "has no voice"),
        ({}, {"sms_url": None}, "webhook https://bot.example.com/pager/twilio/sms,"),
        ({}, {"sms_method": "GET"}, "with HTTP POST"),
    ],
)
async def test_check_says_what_is_wrong_with_the_account(twilio, account, number, problem):
    twilio.account |= account
    twilio.number |= number
    [found] = await connector_for(twilio).check()
    assert problem in found


async def test_a_wrong_token_is_refused_and_never_shown(twilio, host, caplog):
    caplog.set_level(logging.DEBUG)
    connector = connector_for(twilio, auth_token="a-wrong-token")
    for attempt in (connector.check, lambda: connector.start(host)):
        with pytest.raises(ConfigError, match=r"twilio\.auth_token") as refusal:
            await attempt()
        assert "a-wrong-token" not in f"{refusal.value} {caplog.text}"
    await connector.stop()


async def test_replies_are_taken_while_the_api_is_down(twilio, host, clock, unused_tcp_port):
    connector = connector_for(twilio, api_url=f"http://127.0.0.1:{unused_tcp_port}")
    await twilio.mount(connector.routes())
    assert (await twilio.post(twilio.sms_url, {}))[0] == 503
    await connector.start(host)
    await twilio.text(ANA, "101")
    assert [event.text for event in host.events] == ["101"]
    with pytest.raises(TryLater, match="cannot be reached"):
        await connector.send(ring(clock, "sms"))
    await connector.stop()
