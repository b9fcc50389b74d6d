import asyncio
import logging
import socket

import pytest

from robotlab.config import parse_config
from robotlab.connector import CommandInfo, Parameter
from robotlab.errors import ConfigError, RobotLabError
from robotlab_discord import DiscordConnector, gateway
from tests.discord.recording import outgoing
from tests.discord.standin import ANA, GUILD
from tests.discord.standin_gateway import MESSAGE_CONTENT, TOKEN


@pytest.mark.parametrize("token", ["wrong.token", "", "two words", "tökén"])
async def test_a_bad_token_is_a_config_error_that_does_not_repeat_it(discord, connect, token):
    with pytest.raises(ConfigError, match=r"discord\.token.*Reset Token") as caught:
        await connect(token=token)
    assert not token or token not in str(caught.value)
    assert discord.gateway.identifies == 0


async def test_a_pasted_token_may_have_its_prefix_and_a_line_break(discord, connect):
    await connect(token=f"Bot {TOKEN}\r\n")
    assert discord.gateway.live


@pytest.mark.parametrize(("key", "scheme"), [("api_url", "http"), ("gateway_url", "ws")])
async def test_an_unreachable_discord_stops_the_start_with_advice(connect, key, scheme):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(RobotLabError, match=f"Check the network.*{key}"):
            await connect(**{key: f"{scheme}://127.0.0.1:{unheard.getsockname()[1]}"})


async def test_the_proxy_in_the_environment_is_used_unless_excepted(connect, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        proxy = f"127.0.0.1:{unheard.getsockname()[1]}"
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy}")
        with pytest.raises(RobotLabError, match=f"cannot be reached at {proxy}"):
            await connect()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        await connect()


async def test_the_gateway_is_where_discord_says_unless_it_is_set(discord, connect):
    await connect(gateway_url=None)
    assert discord.gateway.live


async def test_a_proxy_with_its_own_gateway_need_not_say_where_it_is(discord, connect):
    discord.fail("get_gateway", 404)
    await connect()
    assert discord.gateway.live


async def test_an_app_whose_interactions_go_elsewhere_is_refused(discord, connect):
    discord.application = {"interactions_endpoint_url": "https://x.test"}
    with pytest.raises(ConfigError, match="Interactions Endpoint URL"):
        await connect()


@pytest.mark.parametrize("message_content", [False, True])
async def test_the_intent_is_asked_for_only_when_granted(discord, connector, message_content):
    (session,) = discord.gateway.live
    assert bool(session.intents & MESSAGE_CONTENT) == message_content
    assert discord.gateway.identifies == 1


async def test_a_refused_intent_is_given_up(discord, connect):
    discord.application = {"flags": 1 << 19}
    await connect()
    assert discord.gateway.identifies == 2
    assert not discord.gateway.live[0].intents & MESSAGE_CONTENT


@pytest.mark.parametrize(("code", "error"), [(4004, ConfigError), (4011, RobotLabError)])
async def test_a_session_refused_for_good_stops_the_start(discord, connect, code, error):
    discord.gateway.refusals = [code]
    with pytest.raises(error):
        await connect()
    assert discord.gateway.identifies == 1


@pytest.mark.parametrize("how", ["reconnect", "cut", 4000])
async def test_a_broken_connection_is_resumed_with_what_it_missed(discord, connector, host, how):
    await discord.break_socket(how, wait=False)
    await discord.dm(ANA, "meanwhile")
    assert (await host.next_event()).text == "meanwhile"
    assert discord.gateway.identifies == 1
    assert host.reconnections.empty()


async def test_a_fresh_session_has_the_history_read(discord, connector, host):
    await discord.break_socket("invalidate")
    await asyncio.wait_for(host.reconnections.get(), 20)
    assert discord.gateway.identifies == 2


async def test_an_event_that_the_library_cannot_read_does_not_deafen_the_bot(
    discord, connector, host
):
    await discord.gateway.dispatch("MESSAGE_CREATE", lambda _: {})
    await discord.dm(ANA, "after it")
    assert (await host.next_event()).text == "after it"
    assert not host.reconnections.empty()


@pytest.fixture
def pauses(clock, monkeypatch):
    """Each pause on the clock, which passes at once."""
    taken = []

    async def sleep(seconds):
        taken.append(seconds)
        await clock.advance(seconds)

    monkeypatch.setattr(clock, "sleep", sleep)
    return taken


@pytest.mark.parametrize("code", [4000, 4004])
async def test_failures_in_a_row_are_tried_ever_more_slowly(discord, connector, pauses, code):
    discord.gateway.refusals = [code] * 8
    await discord.break_socket("invalidate")
    assert pauses == [0, 5, 10, 20, 40, 80, 120, 120, 120]


async def test_the_last_sessions_of_the_day_are_not_spent(discord, connector, clock, monkeypatch):
    paused = asyncio.Queue()

    async def sleep(seconds):
        paused.put_nowait(seconds)
        if seconds:
            await asyncio.Event().wait()

    monkeypatch.setattr(clock, "sleep", sleep)
    discord.gateway.sessions_left = 10
    await discord.break_socket("invalidate", wait=False)
    assert [await paused.get(), await paused.get()] == [0, 3600]
    assert discord.gateway.identifies == 1


async def test_a_process_that_keeps_restarting_does_not_spend_them_either(discord, connect):
    discord.gateway.sessions_left = 11
    await connect()
    with pytest.raises(RobotLabError, match=r"10 of its 1000.*60 minutes"):
        await connect()
    assert discord.gateway.identifies == 1


async def test_a_stop_leaves_nothing_running_and_a_start_may_follow(discord, host):
    connector, before = DiscordConnector(**discord.settings), asyncio.all_tasks()
    await connector.stop()
    for _ in range(2):
        await connector.start(host)
        await connector.send(outgoing())
        await connector.stop()
    await discord.until(lambda: not discord.gateway.sessions)
    left = [task.get_coro().__qualname__ for task in asyncio.all_tasks() - before]
    assert all(name.startswith("RequestHandler") for name in left)


async def test_no_secret_is_logged_even_when_debugging(discord, connect, host, caplog):
    caplog.set_level(logging.DEBUG)
    host.commands = [CommandInfo("login", "", "", [Parameter("password", "text", True)])]
    connector = await connect()
    discord.fail("respond", "drop")
    await discord.command(ANA, "/login hunter2", wait=False)
    await host.next_event()
    await connector.stop()
    assert "did not answer" in caplog.text
    assert not any(
        secret in caplog.text for secret in (TOKEN, "hunter2", *discord.api.interactions)
    )


@pytest.mark.parametrize("pasted", [ANA, f" <@{ANA}> ", f"<@!{ANA}>", f"@{ANA}"])
def test_an_id_may_be_pasted_in_any_form(pasted):
    assert DiscordConnector.normalize_address(pasted) == ANA


@pytest.mark.parametrize("pasted", ["417", "<#417>", "https://discord.com/channels/99/417"])
def test_a_room_may_be_pasted_in_any_form(pasted):
    assert DiscordConnector.normalize_room(pasted) == "417"


@pytest.mark.parametrize("room", ["general", "#general", "https://discord.com/channels/99"])
def test_a_room_must_be_an_id(tmp_path, room):
    with pytest.raises(ConfigError, match=r"rooms\.ops: .*Copy Channel ID"):
        parse_config({"discord": {}, "rooms": {"ops": f"discord:{room}"}}, tmp_path)


def test_the_settings_are_read_and_checked(tmp_path):
    def settings(**table):
        config = parse_config({"discord": {"token": TOKEN, **table}}, tmp_path)
        return config.table("discord", DiscordConnector.settings_model)

    assert settings(guilds=[GUILD, 7]).guilds == [int(GUILD), 7]
    assert DiscordConnector.from_settings(settings()).correlates
    with pytest.raises(ConfigError, match="Copy Server ID"):
        settings(guilds=["My Server"])
    with pytest.raises(ConfigError, match="Copy User ID"):
        parse_config({"people": {"ana": {"discord": "ana#1234"}}}, tmp_path)


async def test_a_stop_while_a_new_session_is_getting_ready_raises_nothing(
    discord, connect, monkeypatch
):
    monkeypatch.setattr(gateway, "GUILDS_TIMEOUT", 0.1)
    connector, before = await connect(), asyncio.all_tasks()
    await discord.break_socket("invalidate")
    await discord.dm(ANA, "after it")
    begun = asyncio.all_tasks() - before
    await connector.stop()
    await asyncio.gather(*(task for task in begun if "ready" in task.get_coro().__qualname__))
