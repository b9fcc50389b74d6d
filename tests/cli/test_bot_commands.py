import os
from unittest import mock

import pytest

BOT = '''
from pydantic import BaseModel
from robotlab import Bot

class Settings(BaseModel):
    key: str
    size: int = 1

print("imported")
bot = Bot("stock", settings=Settings)

@bot.cli("count", needs_secrets=False)
async def count(item: str, times: int = 1):
    """Count an item."""
    found = await bot.read(lambda tx: tx.records.get(item, 2)) * times
    return f"{found} of {item}", {"count": found}

@bot.cli("reset")
async def reset():
    await bot.transaction(lambda tx: tx.records.put("bolts", 0))
'''


@pytest.fixture(autouse=True)
def stock(project):
    (project.folder / "stock_bot.py").write_text(BOT)
    project.configure('[stock]\nkey = "${STOCK_KEY}"', bots=["stock_bot.py"])
    with mock.patch.dict(os.environ):
        yield


async def test_a_bots_command_prints_text_or_json(project):
    assert (await project.call("stock", "count", "bolts", "--times", "3")).out == "6 of bolts\n"
    assert (await project.call("stock", "count", "--json", "bolts")).json == {"count": 2}
    assert "Count an item." in (await project.call("stock", "--help")).out
    assert not list(project.folder.glob("*.db*"))


async def test_a_command_that_needs_secrets_gets_no_stand_in(project):
    ending = await project.call("stock", "reset")
    assert ending.status == 2 and "STOCK_KEY is not set" in ending.err


async def test_a_stand_in_that_will_not_do_is_pointed_out(project):
    project.configure('[stock]\nkey = "k"\nsize = "${STOCK_SIZE}"', bots=["stock_bot.py"])
    ending = await project.call("stock", "count", "bolts")
    assert ending.status == 2 and "may be the cause: STOCK_SIZE" in ending.err


async def test_a_command_cannot_write(project):
    os.environ["STOCK_KEY"] = "key"
    ending = await project.call("stock", "reset")
    assert ending.status == 2 and "can only read" in ending.err


async def test_an_unknown_command_gets_the_nearest_with_or_without_a_configuration(project):
    ending = await project.call("stok")
    assert ending.status == 2 and "Did you mean 'stock'?" in ending.err
    project.config.unlink()
    ending = await project.call("sevre")
    assert ending.status == 2 and "Did you mean 'serve'?" in ending.err
    assert "There is no file" in ending.err
