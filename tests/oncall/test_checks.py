import pytest

from robotlab import ConfigError
from robotlab.bot.installing import install
from robotlab.config import parse_config
from robotlab_oncall import bot
from tests.oncall.desk import KEY, PEOPLE, desk_with, table

TWICE = {"person": "ben", "start": "2027-10-30T22:00", "end": "2027-10-31T02:15"}
BACKWARDS = {"person": "ben", "start": "2027-03-02", "end": "2027-03-01"}


async def problems():
    return [problem for handler in bot.check_handlers for problem in await handler()]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("schedules__primary__timezone", "Europe/Berln", "Did you mean 'Europe/Berlin'?"),
        ("schedules__primary__timezone", 1, "oncall.schedules.primary.timezone"),
        ("schedules__primary__rotation", ["ana", "bem"], "Did you mean 'ben'?"),
        ("schedules__primary__rotation", ["group:leads"], "is not one person"),
        ("schedules__primary__rotation", [], "needs people"),
        ("schedules__primary__start", None, "needs the `start`"),
        ("schedules__primary__start", "Monday", "primary.start: expected a date"),
        ("schedules__primary__every", "90s", "whole minutes"),
        ("schedules__primary__rotation", [[]], "needs people"),
        ("schedules__primary__end", "2027-01-04T09:00", "must be after its `start`"),
        ("schedules__primary__windows", ["mon-fri 9:00-sat 9:00"], "expected windows like"),
        ("schedules__primary__evry", "1w", "Did you mean 'every'?"),
        ("schedules__primary__days", "mon-fry", "'fry' is not a day"),
        ("schedules__primary__hours", "9-5", "expected hours like"),
        ("schedules__primary__overrides", [TWICE], "2027-10-31T02:15:00+01:00"),
        ("schedules__primary__overrides", [BACKWARDS], "must end after it starts"),
        ("policies__default__steps", [{"to": "oncall:primry"}], "Did you mean 'primary'?"),
        ("policies__default__steps", [{"to": "anyone"}], "would page nobody"),
        ("policies__default__steps", [{"to": "callout:phone"}], "There is no call-out"),
        ("policies__default__steps", [{"to": "ana", "wait": "0s"}], "steps[0].wait"),
        ("policies__default__fallback_room", "opz", "fallback_room: [rooms] has no 'opz'"),
        ("policies__default__hold_for", "office", "There is no schedule"),
        ("services__checkout__policy", "defualt", "Did you mean 'default'?"),
        ("services__checkout__key", " ", "checkout.key"),
        ("services__search", {"policy": "default", "key": KEY}, "have the same key"),
        ("heartbeat", {"url": "example.com/ping"}, "https://"),
    ],
)
def test_a_mistake_stops_the_start_and_is_named(tmp_path, key, value, message):
    data = {
        "people": {name: {} for name in PEOPLE},
        "rooms": {"ops": "local:ops", "fallback": "local:fallback"},
        "oncall": table(**{key: value}),
    }
    with pytest.raises(ConfigError) as caught:
        install(parse_config(data, tmp_path), [bot])
    assert message in str(caught.value) and KEY not in str(caught.value)


async def test_names_may_be_written_in_any_case():
    async with desk_with(schedules__primary__rotation=["Ana", "BEN"]) as desk:
        await desk.send()
        assert desk.paged() == ["ana"]
        assert await problems() == []


async def test_gaps_in_the_coming_year_are_reported():
    async with desk_with(schedules__primary__days="mon-sat"):
        (problem,) = await problems()
    assert "for 52d of the coming year, in 52 gaps: Sun 10 Jan 2027 00:00 CET to Mon 11" in problem


async def test_a_gap_may_be_allowed_or_filled_from_chat():
    async with desk_with(schedules__primary__days="mon", schedules__primary__allow_gaps=True):
        assert await problems() == []
    async with desk_with(schedules__primary__start="2027-01-05T09:00") as desk:
        assert "in 1 gap" in (await problems())[0]
        await desk.command("ana", "/oncall override me for 1d")
        assert await problems() == []


async def test_a_hasty_step_and_a_short_key_are_reported():
    steps = [{"to": "ana", "wait": "10s"}]
    async with desk_with(policies__default__steps=steps, services__checkout__key="abc"):
        keys = [problem.partition(":")[0] for problem in await problems()]
    assert keys == ["oncall.policies.default.steps[0].wait", "oncall.services.checkout.key"]
