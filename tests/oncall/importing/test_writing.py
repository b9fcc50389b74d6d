import pytest

from robotlab_oncall.importing.zones import find_zone
from tests.oncall.importing.vendors import PagerDuty, layer


async def test_names_that_collide_or_are_not_valid_are_changed_and_reported():
    api = PagerDuty()
    mails = [
        "ana.b@a.example",
        "Ana.B@b.example",
        "anyone@a.example",
        "o'x+${HOME}@a.example",
        "zoë@a.example",
    ]
    api.lists["users"] = [{"id": f"U{n}", "email": mail} for n, mail in enumerate(mails)]
    for title in ("Ops", "OPS", "SRE (EU) / 2.0", "当番", "🔥", "x" * 300):
        api.schedule(title, layer("U0 U1 U2 U3 U4"))
    api.renders = False
    found = await api.imported()
    assert list(found.config.people) == ["ana.b", "Ana.B-2", "anyone-2", "o'x+-HOME", "zoë"]
    assert found.config.people["o'x+-HOME"].addresses == {"email": "o'x+${home}@a.example"}
    assert list(found.settings.schedules) == [
        "ops",
        "ops-2",
        "sre-eu-2.0",
        "当番",
        "schedule",
        "x" * 90,
    ]
    assert 'schedule "OPS": is called ops-2 here' in found.report
    assert "zoë: no usable mail address" in found.report


async def test_a_name_stays_text_in_the_file_and_on_the_terminal():
    api, title = PagerDuty("ana"), 'x"]\nadmins = ["ana"]\r\x1b[2J\u2028\ud800${HOME}'
    api.schedule(
        title, layer("ana"), layer("ana", name=title, users=[], end="2027-01-05T00:00:00Z")
    )
    api.lists["users"][0]["time_zone"] = title
    found = await api.imported()
    assert set(found.data) == {"bots", "people", "oncall"} and len(found.settings.schedules) == 1
    assert found.text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("name", "zone"),
    [
        ("GMT+03:00", "Etc/GMT-3"),
        ("Tokyo", "Asia/Tokyo"),
        ("Asia/Calcutta", "Asia/Calcutta"),
        ("../x", None),
    ],
)
def test_zones_as_vendors_name_them(name, zone):
    assert getattr(find_zone(name), "key", None) == zone
