from base64 import b64encode
from urllib.parse import urlencode

from robotlab import Bot
from robotlab.testing import Lab


async def test_an_error_shows_no_password_of_a_url_and_no_key_that_a_url_encodes(monkeypatch):
    address, key = "postgres://app:Sample-9@db/shop", "sample/key+value="
    monkeypatch.setenv("SHOP_DB", address)
    monkeypatch.setenv("SHOP_KEY", key)
    bot = Bot("shop")

    @bot.command()
    async def sync(ctx):
        raise OSError(f"{address} and /orders?{urlencode({'k': key})} failed")

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/sync")
    assert "postgres://app**********db/shop and /orders?k=********** failed" in thread.last


async def test_an_error_shows_no_secret_in_base64_wherever_it_begins(monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "sample-password")
    logins = [b64encode(f"{user}:sample-password".encode()).decode() for user in ("a", "ab", "abc")]
    bot = Bot("shop")

    @bot.command()
    async def sync(ctx):
        raise OSError(f"Basic {' '.join(logins)} failed")

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/sync")
    assert "Basic YTp**********Q= YWI6********** YWJjOn**********A== failed" in thread.last
