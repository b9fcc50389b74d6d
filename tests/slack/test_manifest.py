"""The app manifest."""

import pytest

from robotlab.connector import CommandInfo
from robotlab.errors import UsageError
from robotlab_slack import SlackConnector
from robotlab_slack.manifest import EXTRAS
from tests.slack.standin_api import METHODS


def command(name, summary="Does it.", usage=""):
    return CommandInfo(name, summary, usage, ())


def slash_commands(*commands, **options):
    return SlackConnector.manifest(commands, **options)["features"]["slash_commands"]


def test_socket_mode_needs_no_address():
    manifest = SlackConnector.manifest([command("deploy", usage="<service>")], name="Ops Bot")
    assert manifest["settings"]["socket_mode_enabled"]
    assert "url" not in str(manifest)
    assert manifest["features"]["bot_user"]["display_name"] == "ops-bot"
    assert not manifest["features"]["app_home"]["messages_tab_read_only_enabled"]
    (deploy,) = manifest["features"]["slash_commands"]
    assert (deploy["command"], deploy["usage_hint"]) == ("/deploy", "<service>")
    assert deploy["should_escape"]


@pytest.mark.parametrize("given", ["https://x.test", "https://x.test/slack/events"])
def test_http_mode_sends_everything_to_one_address(given):
    manifest = SlackConnector.manifest([command("deploy")], request_url=given)
    settings = manifest["settings"]
    assert not settings["socket_mode_enabled"]
    assert {
        settings["event_subscriptions"]["request_url"],
        settings["interactivity"]["request_url"],
        manifest["features"]["slash_commands"][0]["url"],
    } == {"https://x.test/slack/events"}


def test_the_scopes_are_those_of_the_methods_and_events_in_use():
    kinds = ["channels", "groups", "im", "mpim"]
    needed = {scope.replace("*", kind) for scope, _ in METHODS.values() if scope for kind in kinds}
    scopes = SlackConnector.manifest([command("deploy")], needs=EXTRAS)["oauth_config"]["scopes"]
    bot = sorted(needed | {"commands", "app_mentions:read", "users:read.email"})
    assert scopes == {"bot": bot, "user": ["usergroups:write"]}


def test_an_app_gets_a_further_scope_and_its_event_only_if_a_bot_needs_them():
    plain, full = (SlackConnector.manifest([], needs=needs) for needs in ((), ["reactions"]))
    assert "reaction" not in str(plain)
    assert "reactions:read" in full["oauth_config"]["scopes"]["bot"]
    assert "reaction_added" in full["settings"]["event_subscriptions"]["bot_events"]


@pytest.mark.parametrize("name", ["status", "away", "remind", "Deploy", "déployer", "x" * 32])
def test_a_name_that_slack_refuses_is_left_out_with_a_warning(name, caplog):
    kept = slash_commands(command(name), command("status-page"))
    assert [entry["command"] for entry in kept] == ["/status-page"]
    assert f'"@robotlab {name}"' in caplog.text


def test_the_limits_hold_and_the_built_in_commands_stay(caplog):
    many = [command(f"c{number}", "s" * 3_000, "u" * 3_000) for number in range(50)]
    kept = slash_commands(*many, command("robotlab", summary=""))
    assert len(kept) == 50
    assert kept[0] == {"command": "/robotlab", "description": "Run robotlab", "should_escape": True}
    assert (len(kept[1]["description"]), len(kept[1]["usage_hint"])) == (2_000, 1_000)
    assert "/c49 is left out" in caplog.text


@pytest.mark.parametrize(
    "options",
    [{"name": " "}, {"name": "n" * 36}, {"request_url": "x.test"}, {"request_url": "https://[x"}],
)
def test_a_bad_name_or_address_is_refused(options):
    with pytest.raises(UsageError):
        SlackConnector.manifest([], **options)
