import shutil
from datetime import UTC, datetime

import pytest

from robotlab import Bot
from robotlab.testing import FakeClock, Lab
from robotlab.times.marks import unmarked
from tests import postgres
from tests.sql.cluster import until, until_acquainted

OPS = {"rooms": {"ops": "local:ops"}}


def ticking(cron, **options):
    bot = Bot("sample")

    @bot.schedule(cron, timezone="Europe/Berlin", room="ops", **options)
    async def tick(ctx):
        return ctx.params["due"]

    return bot


def posted(lab):
    return [message.text for message in lab.room("ops").messages]


def at(*moment):
    return FakeClock(datetime(*moment, tzinfo=UTC))


async def test_what_it_returns_is_the_only_message_each_time():
    async with Lab(ticking("0 9 * * mon"), config=OPS) as lab:
        await lab.advance("15d")
        assert posted(lab) == ["2027-01-11T09:00:00+01:00", "2027-01-18T09:00:00+01:00"]
        assert len({message.place for message in lab.room("ops").messages}) == 2


async def test_a_repeated_time_counts_once_even_with_a_restart_between_the_two():
    async with Lab(ticking("30 2 * * *"), config=OPS, clock=at(2027, 10, 31, 0)) as lab:
        await lab.advance("70m")
        await lab.restart()
        await lab.advance("25h")
        assert posted(lab) == ["2027-10-31T02:30:00+02:00", "2027-11-01T02:30:00+01:00"]


async def test_a_missing_time_comes_right_after_the_gap():
    async with Lab(ticking("30 2 * * *"), config=OPS, clock=at(2027, 3, 28, 0)) as lab:
        await lab.advance("3h")
        assert posted(lab) == ["2027-03-28T03:00:00+02:00"]


async def test_one_run_makes_up_for_any_downtime():
    async with Lab(ticking("*/5 * * * *"), config=OPS) as lab:
        await lab.stop()
        await lab.advance(400 * 86_400 + 7 * 60)
        await lab.start()
        await lab.restart()
        await lab.advance("4m")
        assert posted(lab) == ["2028-02-08T10:05:00+01:00", "2028-02-08T10:10:00+01:00"]


async def test_a_changed_expression_holds_from_the_restart_and_a_removed_one_leaves_nothing():
    async with Lab(ticking("0 11 * * *"), config=OPS) as lab:
        await lab.stop()
        await lab.advance("90m")
        await lab.start(ticking("0 12 * * *"))
        await lab.advance("1h")
        await lab.restart(Bot("sample"))
        await lab.advance("2d")
        await lab.restart(ticking("0 12 * * *"))
        assert posted(lab) == ["2027-01-04T12:00:00+01:00"]


async def test_a_time_that_may_have_passed_since_a_backup_waits_for_the_operator(tmp_path):
    async with Lab(ticking("@daily"), config=OPS) as lab:
        await lab.platform.database.store.back_up(tmp_path / "backup.db")
        await lab.advance("1d")
        await lab.stop()
        shutil.copy(tmp_path / "backup.db", lab.folder / "robotlab.db")
        await lab.start()
        assert [run.status for run in await lab.platform.runs()] == ["held"]
        assert posted(lab).count("2027-01-05T00:00:00+01:00") == 1


async def test_it_runs_once_on_postgres_though_the_next_process_has_a_slower_clock():
    config = OPS | {
        "database": postgres.shared().new_database_with_tables(),
        "server": {"takeover": "1s"},
    }
    slow = Lab(ticking("1 * * * *"), config=config)
    async with Lab(ticking("1 * * * *"), config=config) as first, slow:
        await until_acquainted(first, slow)
        await first.advance("1m")
        await until(lambda: posted(first))
        await first.stop()
        await until(lambda: slow.platform.database.coordinator.is_leading)
        await slow.advance("61m")
        await until(lambda: posted(slow))
        titles = [unmarked(run.title) for run in await slow.platform.runs()]
        assert [title[-9:] for title in titles] == ["11:01 CET", "10:01 CET"]


@pytest.mark.parametrize(
    ("cron", "zone", "complaint"),
    [
        ("0 9 * *", "UTC", "five fields"),
        ("* * * * * *", "UTC", "five fields"),
        ("0 25 * * *", "UTC", "Bad hour"),
        ("0 9 30 2 *", "UTC", "Bad day-of-month"),
        ("0 9 * * *", "Berlin", "no time zone 'Berlin'"),
    ],
)
def test_a_mistake_is_reported_where_it_is_written(cron, zone, complaint):
    with pytest.raises(ValueError, match=complaint):
        Bot("sample").schedule(cron, timezone=zone)


def test_a_function_with_arguments_and_a_misspelt_option_are_refused():
    with pytest.raises(TypeError, match="must take `ctx`, and nothing else"):
        Bot("sample").schedule("@daily")(lambda ctx, service: None)
    with pytest.raises(TypeError, match="Did you mean 'room'"):
        ticking("@daily", rooom="ops")
