"""A team imports its account with one command, sees what matches, and is told what was left out."""

import os
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from tests.cli.project import Project
from tests.oncall.importing.vendors import TOKEN, Opsgenie, daily, rotation, rule, user


@pytest.fixture
def project(tmp_path):
    with mock.patch.dict(os.environ):
        os.environ.pop("OPSGENIE_TOKEN", None)
        yield Project(tmp_path)


async def test_a_team_moves_in_with_one_command(project):
    api = Opsgenie("ana", "ben", "chi", "dee")
    today = datetime.now(UTC).replace(hour=8, minute=0, second=0, microsecond=0)
    began, soon, later = ((today + timedelta(days)).isoformat() for days in (-1, 2, 3))
    primary = api.schedule(
        "Primary On-Call",
        rotation("weeks", "ana", "ben", startDate=began),
        rotation("nights", "chi", startDate=began, limits=daily(22, 6)),
    )
    api.overrides["s0"] = [
        {"user": user("dee"), "startDate": soon, "endDate": later, "rotations": []}
    ]
    api.schedule("Legacy", rotation("weeks", "zed", "ana", startDate=began))
    main = api.escalation("Main", rule(0, primary), rule(5, primary, "next"), rule(15, user("dee")))
    api.team("Platform", "ana", "ben chi", [{"isDefault": True, "notify": main}])
    api.data["v2/integrations"] = [{"id": "i", "name": "Prometheus", "enabled": True}]

    project.environment["OPSGENIE_TOKEN"] = TOKEN
    async with api.server() as server:
        ending = await project.run(
            "oncall", "import", "opsgenie", "--api-url", str(server.make_url(""))
        )
    assert ending.status == 0 and not list(project.folder.iterdir())
    assert "primary-on-call: matches Opsgenie's own for all 90 days" in ending.err
    assert "legacy: DIFFERS" in ending.err and "'zed@example.com' is not an active" in ending.err
    assert 'integration "Prometheus": left out' in ending.err
    assert all(f"# {line}".rstrip() in ending.out for line in ending.err.splitlines())
    assert TOKEN not in ending.out + ending.err

    project.config.write_text(ending.out)
    assert (await project.call("oncall", "who", "primary-on-call", "--at", soon, "--json")).json[
        "people"
    ] == ["dee"]
    noon = today.replace(hour=12)
    pages = (
        await project.call("oncall", "rehearse", "main", "--at", noon.isoformat(), "--json")
    ).json
    assert [(page["at"][11:16], page["people"]) for page in pages] == [
        ("12:00", ["ana"]),
        ("12:05", ["ben"]),
        ("12:15", ["dee"]),
    ]


@pytest.mark.parametrize("existing", ["", "not = [toml", 'bots = ["missing.py"]'])
async def test_it_asks_for_the_token_whatever_configuration_is_there(project, existing):
    project.config.write_text(existing)
    ending = await project.call("oncall", "import", "opsgenie")
    assert (ending.status, ending.out) == (2, "") and "Set OPSGENIE_TOKEN" in ending.err


async def test_the_other_commands_still_need_the_bot_to_be_listed(project):
    project.config.write_text("")
    ending = await project.call("oncall", "who")
    assert ending.status == 2 and "no bot in" in ending.err
