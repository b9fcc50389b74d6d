"""What counts as the same arguments, and what is kept of them."""

import asyncio
import enum
import socket
from collections import UserDict
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest
from pydantic import BaseModel, SecretStr

from robotlab.replay.fingerprints import Fingerprint
from robotlab.scope import Call
from robotlab.testing import Lab
from tests.bots import bot_with, the_run


@dataclass
class Host:
    name: str
    password: str = ""
    pin: str = field(default="", repr=False)


class Model(BaseModel, extra="allow"):
    name: str
    key: SecretStr | None = None


class Client:
    def __init__(self, key):
        self.key = key


Size = enum.Enum("Size", "SMALL LARGE")


def login(user, password=None, **options):
    pass


def of(*args, **kwargs):
    return Fingerprint({"known-credential"}, tuple).of(Call(login, args, kwargs))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1, True),
        (1, "1"),
        (b"a", "a"),
        ([1, 2], [2, 1]),
        ({"a": 1}, {"a": 2}),
        ({1: "a"}, {2: "a"}),
        ({"a": 1}.keys(), {"b": 1}.keys()),
        (UserDict(a=1), UserDict(a=2)),
        (Model(name="a", zone=1), Model(name="a", zone=2)),
        (date.min, date.max),
        (Decimal(1), Decimal(2)),
        (Path("a"), Path("b")),
        (Size.SMALL, Size.LARGE),
        (Host("a"), Host("b")),
        (Model(name="a"), Model(name="b")),
        (partial(login, "a"), partial(login, "b")),
        (Client(1), socket.socket),
        ("x" * 10_000 + "a", "x" * 10_000 + "b"),
        ({"key": "a.txt"}, {"key": "b.txt"}),
        ({"secret_name": "a"}, {"secret_name": "b"}),
    ],
    ids=lambda value: type(value).__name__,
)
def test_plain_values_that_differ_are_told_apart(one, other):
    assert of(one) != of(other)


def test_order_that_means_nothing_and_live_objects_make_no_difference():
    assert of({"b": 1, "a": {8, 0}}, x=(1,), y=Client(1)) == of(
        {"a": {0, 8}, "b": 1}, y=Client(2), x=[1]
    )


def test_a_value_that_contains_itself_has_one():
    loop = []
    loop.append(loop)
    assert of(loop) == "[…]"


@pytest.mark.parametrize(
    "passing",
    [
        lambda secret: of(SecretStr(secret)),
        lambda secret: of("ana", secret),
        lambda secret: of("ana", api_key=secret),
        lambda secret: of("ana", auth=("ana", secret)),
        lambda secret: of({"Authorization": secret}),
        lambda secret: of(Host("a", secret)),
        lambda secret: of(Host("a", pin=secret)),
        lambda secret: of(Host("a", secret, secret).__eq__),
        lambda secret: of("ana", db_pw=secret),
        lambda secret: of(Model(name="a", key=secret)),
        lambda secret: of(Client(secret)),
        lambda secret: of(f"postgresql://ana:{secret}@db1/app"),
        lambda secret: of(f"https://example.com/?token={secret}&page=2"),
        lambda secret: of(["login", "--password", secret]),
        lambda secret: of(f"-H 'X: Bearer {secret}'"),
    ],
)
def test_nothing_depends_on_a_secret(passing):
    assert passing("hunter2-hunter2") == passing("letmein-letmein")


async def test_a_commands_secret_is_in_no_record_once_the_run_has_ended():
    def refuse(line):
        raise OSError(f"refused {line}")

    async def go(ctx, key: SecretStr):
        value = key.get_secret_value()
        await ctx.once("echo", str, value)
        await ctx.once("send", len, value[::-1])
        await ctx.sleep("1m")
        await ctx.once("use", refuse, f"--with {value}")

    async with Lab(bot_with(go)) as lab:
        thread = await lab.command("ana", "/go hunter2-SECRET")
        await lab.advance("1m")
        assert (await the_run(lab)).status == "failed"
        stored = b"".join(file.read_bytes() for file in lab.folder.iterdir())
    assert "refused --with ****" in thread.last
    assert b"hunter2-SECRET" not in stored
    assert b"TERCES-2retnuh" not in stored


async def test_a_branch_that_is_only_a_call_stores_nothing_that_depends_on_its_secret():
    async def stored_with(secret):
        async def go(ctx):
            await asyncio.gather(*(ctx.once("login", login, name, secret) for name in "ab"))
            await ctx.sleep("1m")

        async with Lab(bot_with(go)) as lab:
            await lab.command("ana", "/go")
            run = await the_run(lab)
            entries = await lab.platform.database.read(lambda uow: uow.tx.journal_of(run.id))
        return {entry.path: entry.arguments for entry in entries if entry.kind == "once"}

    first = await stored_with("hunter2-hunter2")
    assert len(first) == 2
    assert first == await stored_with("letmein-letmein")


async def test_a_branch_whose_parameters_are_named_like_those_of_once_is_an_ordinary_one():
    async def go(ctx):
        async def on_host(function, args, kwargs):
            return await ctx.once("call", function, args)

        return " ".join(await asyncio.gather(*(on_host(str, n, None) for n in (1, 2))))

    async with Lab(bot_with(go)) as lab:
        assert (await lab.command("ana", "/go")).last == "1 2"
