"""`robotlab people`, and `check` on a synced directory."""

import json

import pytest

from robotlab import ConfigError
from robotlab.cli import checking, people
from robotlab.config import load_config
from tests.pushover.standin import Pushover, user_key
from tests.slack.standin import Slack

TABLES = """
admins = ["anna"]
[directory.slack]
groups = ["sre"]
[people.dee]
manager = "ana"
"""


async def test_before_the_first_start_they_read_the_service_and_store_nothing(tmp_path, capsys):
    async with Slack() as slack:
        slack.scopes |= {"usergroups:read", "users:read.email"}
        slack.add_group("sre", [slack.add_user("U0ANA", profile={"email": "ana@x.org"})])
        (path := tmp_path / "robotlab.toml").write_text(TABLES + slack.toml)

        await people.show_people(load_config(path), None, as_json=False)
        assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[1:]] == [
            "ana listed - sre - UTC slack slack:U0ANA,email:ana@x.org",
            "dee listed - - ana UTC config -",
        ]
        for audience in ("sre", "manager:dee"):
            await people.show_people(load_config(path), audience, as_json=True)
            assert [one["name"] for one in json.loads(capsys.readouterr().out)] == ["ana"]
        with pytest.raises(ConfigError, match="1 problem"):
            await checking.report(path, as_json=False)

    assert "names anna, which is not in the directory" in capsys.readouterr().out
    assert list(tmp_path.iterdir()) == [path]


async def test_a_phone_is_listed_and_counts_for_urgent_questions(tmp_path, capsys):
    async with Slack() as slack, Pushover(["ana"]) as pushover:
        tables = (
            f'[people.ana]\npushover = "{user_key("ana")}"\n[people.ben]\nphone = "+15550100001"\n'
        )
        (path := tmp_path / "robotlab.toml").write_text(tables + slack.toml + pushover.toml)
        await people.show_people(load_config(path), None, as_json=False)
        with pytest.raises(ConfigError, match="1 problem"):  # There is no [twilio] for ben.
            await checking.report(path, as_json=False)

    printed = capsys.readouterr().out
    assert "sms:+15550100001,call:+15550100001" in printed
    assert "for ana, so their phone rings for pages and urgent questions" in printed
    assert "for ben, so nothing tells them of a question" in printed
