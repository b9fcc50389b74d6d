"""Behind a real PgBouncer."""

from pathlib import Path

import pytest

from robotlab import Bot, ConfigError
from robotlab.testing import Lab
from robotlab_sql.postgres import PostgresStore
from tests import postgres


@pytest.mark.parametrize(
    "settings",
    [
        {"pool_mode": "transaction"},
        {"pool_mode": "transaction", "default_pool_size": 1},
        {"pool_mode": "transaction", "server_round_robin": 1},
        {"pool_mode": "statement"},
    ],
)
async def test_a_pooler_that_shares_sessions_is_refused_before_any_change(
    blank_postgres_url, settings
):
    with postgres.pgbouncer(blank_postgres_url, **settings) as url:
        if "server_round_robin" in settings:
            postgres.fill_pool(url, 2)
        with pytest.raises(ConfigError, match=r"pooler in transaction.*session mode"):
            await PostgresStore(url, Path()).open(exclusive=False)
    assert postgres.execute(blank_postgres_url, "SELECT to_regclass('runs')") == [(None,)]


async def test_a_pooler_in_session_mode_works(blank_postgres_url):
    bot = Bot("ops")

    @bot.command()
    async def ship(ctx):
        return f"Ben said {await ctx.ask('Ship?', to='ben')}."

    with postgres.pgbouncer(blank_postgres_url, pool_mode="session") as url:
        async with Lab(bot, config={"database": url}) as lab:
            thread = await lab.command("ana", "/ship")
            await thread.say("ben", "go")
            assert thread.last == "Ben said go."
