import dataclasses
import os
import subprocess
import sys
import tomllib
import traceback
from datetime import time
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Literal
from unittest import mock
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, SecretStr, field_validator

from robotlab.config import load_config, parse_config, plugins
from robotlab.errors import ConfigError, UsageError
from robotlab.store.protocol import open_store
from robotlab.times.quiet_hours import parse_quiet_hours
from robotlab_sql import SqliteStore

SAMPLE = """\
database = "sqlite:///${LAB_FILE}"
bots = ["mybot.py"]
admins = ["zoë", "group:release"]

[http]
listen = "[::1]:9000"

[chat]
token = "${LAB_TOKEN}"

[rooms]
ops = "chat:c1:2"

[people.ana]
pager = 80351110224678912
chat = "u1"
timezone = "america/new_york"
quiet_hours = "10pm–7am"
stand_in = "zoë"

[people."zoë"]

[groups]
release = ["ana", "zoë", "ana"]
"""


class Chat:
    @classmethod
    def normalize_address(cls, address):
        if not address.isalnum():
            raise ValueError(f"{address!r} is not a member id.")
        return address.upper()

    @classmethod
    def normalize_room(cls, channel):
        if " " in channel:
            raise ValueError(f"{channel!r} is not a channel.")
        return channel.upper()


class Server(BaseModel):
    host: str
    port: int = 25


@dataclasses.dataclass
class Step:
    wait: int = 0


class Settings(BaseModel):
    token: SecretStr = SecretStr("")
    greeting: str = ""
    mode: Literal["fast", "slow"] = "fast"
    server: Server | None = None
    policies: dict[str, list[Step]] = {}
    log: Path = Path("log")

    @field_validator("token", "greeting", mode="before")
    @classmethod
    def quote_a_bad_value(cls, value):
        if "bad" in value:
            raise ValueError(f"{value!r} is no good")
        return value

    @field_validator("log")
    @classmethod
    def from_base(cls, value, info):
        return info.context["base"] / value


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """Two connectors are installed, and the environment is put back afterwards."""
    monkeypatch.setitem(sys.modules, "lab_chat", Chat)
    monkeypatch.setattr(Chat, "Connector", Chat, raising=False)
    connectors = {name: EntryPoint(name, "lab_chat:Connector", "") for name in ("chat", "pager")}
    real = plugins.entry_points_in
    monkeypatch.setattr(
        plugins,
        "entry_points_in",
        lambda group: connectors if "connectors" in group else real(group),
    )
    with mock.patch.dict(os.environ):
        yield connectors


def parse(text):
    return parse_config(tomllib.loads(text), Path("/lab"))


def mistake(action, *arguments):
    with pytest.raises(ConfigError) as caught:
        action(*arguments)
    return str(caught.value)


def test_an_empty_file_gives_the_defaults():
    config = parse("")
    assert (config.database, config.http.listen) == ("sqlite:///robotlab.db", ("127.0.0.1", 8080))
    assert config.bots == config.admins == config.connectors == []
    assert config.people == config.groups == config.rooms == {}


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_files_are_read_however_they_were_saved(tmp_path, monkeypatch, encoding, newline):
    (tmp_path / "lab.toml").write_text(SAMPLE, encoding, newline=newline)
    (tmp_path / ".env").write_text("LAB_FILE=é.db\n", encoding, newline=newline)
    monkeypatch.chdir(tmp_path)
    config = load_config("lab.toml")
    assert (config.base, config.database, config.bots) == (tmp_path, "sqlite:///é.db", ["mybot.py"])
    assert (config.http.listen, config.rooms) == (("::1", 9000), {"ops": ("chat", "C1:2")})
    assert (config.admins, config.connectors) == (["zoë", "group:release"], ["chat"])
    assert config.groups == {"release": ["ana", "zoë"]}
    assert list(config.people["ana"].addresses) == ["pager", "chat"]
    assert {name: one.model_dump(exclude_unset=True) for name, one in config.people.items()} == {
        "ana": {
            "pager": ["80351110224678912"],
            "chat": ["U1"],
            "timezone": ZoneInfo("America/New_York"),
            "quiet_hours": "22:00-07:00",
            "stand_in": "zoë",
        },
        "zoë": {},
    }
    assert config.people["zoë"].timezone == ZoneInfo("UTC")


def test_dotenv_adds_to_the_environment_and_overrides_nothing(tmp_path):
    os.environ["LAB_FILE"] = "mine.db"
    (tmp_path / "lab.toml").write_text(SAMPLE)
    (tmp_path / ".env").write_text("LAB_FILE=other.db\nexport LAB_MODEL_KEY='k' # for litellm\n")
    assert load_config(tmp_path / "lab.toml").database == "sqlite:///mine.db"
    assert os.environ["LAB_MODEL_KEY"] == "k"


def test_a_dotenv_value_is_kept_as_written_and_may_use_an_earlier_one(tmp_path):
    (tmp_path / "lab.toml").touch()
    (tmp_path / ".env").write_text(' LAB_A = "é\xa0$x #1" \n\nLAB_B=${LAB_A}/${LAB_C:-c}', "utf-8")
    load_config(tmp_path / "lab.toml")
    assert (os.environ["LAB_A"], os.environ["LAB_B"]) == ("é\xa0$x #1", "é\xa0$x #1/c")


@pytest.mark.skipif(sys.platform == "darwin", reason="the environment is always UTF-8 there")
def test_a_dotenv_value_that_the_locale_cannot_hold_is_explained(tmp_path):
    (tmp_path / "robotlab.toml").touch()
    (tmp_path / ".env").write_text("LAB_TOKEN=café", "utf-8")
    ended = subprocess.run(
        [sys.executable, "-m", "robotlab", "runs"],
        cwd=tmp_path,
        env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0"},
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 2
    assert "this locale's ascii lacks. Set PYTHONUTF8=1." in ended.stderr


def test_a_folder_called_dotenv_is_passed_over(tmp_path):
    (tmp_path / "lab.toml").write_text('bots = ["a.py"]')
    (tmp_path / ".env").mkdir()
    assert load_config(tmp_path / "lab.toml").bots == ["a.py"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("lab.toml", "\ntoken = “hunter2”\n", ["line 2", "Curly quotes"]),
        ("lab.toml", '\ntoken = "hunter2”\n', ["line 2", "Curly quotes"]),
        ("lab.toml", '\ntoken = "hunter2”', ["line 2", "Curly quotes"]),
        ("lab.toml", "[people.zoë]\n", ["line 1", "needs quotes"]),
        ("lab.toml", "[people]\nélise = {}\n", ["line 2", "needs quotes"]),
        ("lab.toml", "```toml\n", ["line 1", "Markdown"]),
        ("lab.toml", "token = hunter2\n", ["line 1", 'needs "quotes"']),
        ("lab.toml", 'token\xa0= "hunter2"\n', ["line 1", "U+00A0"]),
        ("lab.toml", 'token = "C:\\hunter2"\n', ["line 1", "'single quotes'"]),
        ("lab.toml", '\nbots = ["hunter2"\n', ["line 2", "not closed"]),
        ("lab.toml", '\n\ntoken = "hunter2 é"'.encode("cp1252"), ["line 3", "as UTF-8"]),
        (".env", "A=1\n\nLAB_TOKEN hunter2\n", ["line 3", "NAME=value"]),
        (".env", "A=1\nLAB_TOKEN='a${hunter2}b'\n", ["line 2", "is not set"]),
        (".env", "LAB_TOKEN=“hunter2”\n", ["line 1", "Curly quotes"]),
    ],
)
def test_a_syntax_error_is_located_and_not_quoted(tmp_path, name, content, expected):
    (tmp_path / "lab.toml").touch()
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    message = mistake(load_config, tmp_path / "lab.toml")
    assert [part for part in [str(tmp_path / name), *expected] if part not in message] == []
    assert "hunter2" not in message


def test_a_missing_file_is_named(tmp_path):
    assert f"no file {tmp_path}/lab.toml" in mistake(load_config, tmp_path / "lab.toml")
    assert "Is a directory" in mistake(load_config, tmp_path)


@pytest.mark.parametrize(
    ("text", "key", "expected"),
    [
        ('Databse = "x"', "Databse", "Did you mean 'database'?"),
        ('database = "lab.db"', "database", 'a URL like "sqlite:///robotlab.db"'),
        ('database = "${LAB_URL}"', "database", "LAB_URL is not set"),
        ('database = "${LAB_EMPTI}"', "database", "Did you mean 'LAB_EMPTY'?"),
        ('database = "${LAB_EMPTY}"', "database", "LAB_EMPTY is empty"),
        ('database = "${LAB URL}"', "database", 'write "$${"'),
        ('bots = "a.py"', "bots", 'like ["mybot.py"], not text'),
        ('bots = ["a.py", 2]', "bots[1]", "not a number"),
        ("chat = true", "chat", "expected a table, [chat]"),
        ('listen = "a:1"', "listen", "under [http]"),
        ('http.lisen = "a:1"', "http.lisen", "Did you mean 'listen'?"),
        ("http.bots = []", "http.bots", "above the first [table]"),
        ("http.listen = 8080", "http.listen", "not a number"),
        ('http.listen = "8080"', "http.listen", '"127.0.0.1:8080"'),
        ('http.listen = "localhost:65536"', "http.listen", "up to 65535"),
        ('http.listen = "127.0.0.256:80"', "http.listen", "a host and a port"),
        ('http.listen = "http://localhost:80"', "http.listen", "a host and a port"),
        ('rooms.ops = "C1"', "rooms.ops", "a connector and a channel"),
        ('rooms.ops = "chat:C1"', "rooms.ops", "Add a [chat] table"),
        ('rooms.ops = "chat:my room"\n[chat]', "rooms.ops", "'my room' is not a channel"),
        ('rooms.ops = "chta:C1"', "rooms.ops", "Did you mean 'chat'?"),
        ('people = ["ana"]', "people", "not a list"),
        ('people.ana = "U1"', "people.ana", "expected a table, [people.ana]"),
        ("people.ana.on_call = [true]", "people.ana.on_call", "unknown key"),
        ('people.ana.chta = "U1"', "people.ana.chta", "Did you mean 'chat'?"),
        ('people.ana.chat = "@ana"', "people.ana.chat", "not a member id"),
        ('people.ana.chat = " "', "people.ana.chat", "empty"),
        ("people.ana.chat = true", "people.ana.chat", "not true or false"),
        ('people.ana.timezone = "Europe/Berln"', "people.ana.timezone", "'Europe/Berlin'?"),
        ('people.ana.timezone = "new york"', "people.ana.timezone", "'America/New_York'?"),
        ('people.ana.timezone = "Europe"', "people.ana.timezone", "a time zone like"),
        ('people.ana.timezone = ""', "people.ana.timezone", "a time zone like"),
        ('people.ana.quiet_hours = "nights"', "people.ana.quiet_hours", '"22:00-07:00"'),
        ('people.ana.stand_in = "ana"', "people.ana.stand_in", "someone else"),
        ('people = {ana.stand_in = "Ben", ben = {}}', "people.ana.stand_in", "mean 'ben'?"),
        ('people = {ana.chat = "u1", ben.chat = "U1"}', "people.ben.chat", "ana has the same"),
        ("people = {ana = {}, Ana = {}}", "people.Ana", "only by case"),
        ("people.Anyone = {}", "people.Anyone", "stands for everybody"),
        ('people."ana b" = {}', 'people."ana b"', "no spaces"),
        ('groups."a:b" = []', 'groups."a:b"', 'no ":"'),
        ('people.ana = {}\ngroups.sre = ["anna"]', "groups.sre[0]", "Did you mean 'ana'?"),
        ('groups.sre = []\nadmins = ["group:ser"]', "admins[0]", "Did you mean 'group:sre'?"),
    ],
)
def test_a_mistake_names_its_key_and_the_remedy(text, key, expected):
    os.environ["LAB_EMPTY"] = ""
    message = mistake(parse, text)
    assert message.startswith(f"robotlab.toml: {key}: ")
    assert expected in message


def test_all_mistakes_are_told_at_once():
    message = mistake(parse, 'bots = 1\ngroups.sre = ["ana"]\n[peple.ana]')
    heading, *lines = message.split("\n  ")
    assert heading == "robotlab.toml has 3 mistakes:"
    assert {line.partition(":")[0] for line in lines} == {"bots", "groups.sre[0]", "peple"}
    assert "Did you mean 'people'?" in message


def test_a_mistake_in_one_value_hides_none_that_spans_several():
    message = mistake(
        parse,
        """
        admins = ["group:ser"]
        people.ana = {chat = "u1", timezone = "Mars"}
        people.ben = {chat = ["u2", "U1"], stand_in = "chi"}
        people.Ben = 3
        groups.sre = ["ana", 1, "dee"]
        """,
    )
    assert [line.partition(": ")[0] for line in message.split("\n  ")[1:]] == [
        "admins[0]",
        "people.ana.timezone",
        "people.ben.stand_in",
        "people.ben.chat[1]",
        "people.Ben",
        "people.Ben",
        "groups.sre[1]",
        "groups.sre[2]",
    ]


def test_a_group_may_have_a_persons_name_in_another_case():
    assert parse('people.ops = {}\ngroups.Ops = ["ops"]').groups == {"Ops": ["ops"]}


def test_a_name_is_found_however_its_accent_was_typed():
    one, two = "zo\u00eb", "zoe\u0308"
    config = parse(f'admins = ["{two}"]\npeople."{one}" = {{}}\ngroups.sre = ["{two}", "{one}"]')
    assert config.admins == config.groups["sre"] == [one]


def test_a_table_is_expanded_only_when_asked_for():
    config = parse('[chat]\ntoken = "${LAB_TOKEN}"\ngreeting = "$${HOME} costs $5"\nlog = "a.log"')
    assert "chat.token: the variable LAB_TOKEN is not set" in mistake(
        config.table, "chat", Settings
    )
    os.environ["LAB_TOKEN"] = "${NOT_AGAIN}"
    settings = config.table("chat", Settings)
    assert settings.token.get_secret_value() == "${NOT_AGAIN}"
    assert (settings.greeting, settings.log) == ("${HOME} costs $5", Path("/lab/a.log"))


def test_an_absent_table_is_empty():
    assert parse("").table("bot", Settings) == Settings()
    assert "bot.host: this key is required" in mistake(parse("").table, "bot", Server)


def test_a_tables_mistakes_are_found_at_every_depth():
    config = parse("""
        [bot]
        tokn = "x"
        mode = "quick"
        server = { hots = "a", port = "${LAB_PORT}" }
        policies = { main = [{}, { wiat = 1 }, 3, { wait = "soon" }] }
    """)
    lines = mistake(config.table, "bot", Settings).split("\n  ")[1:]
    problems = dict(line.split(": ", 1) for line in lines)
    assert len(problems) == len(lines)
    assert problems.pop("bot.server.port").startswith("the variable LAB_PORT is not set.")
    assert problems.pop("bot.policies.main[3].wait").startswith("expected a valid integer")
    assert problems == {
        "bot.tokn": "unknown key. Did you mean 'token'?",
        "bot.mode": "expected 'fast' or 'slow'.",
        "bot.server.hots": "unknown key. Did you mean 'host'?",
        "bot.server.host": "this key is required, and is missing.",
        "bot.policies.main[1].wiat": "unknown key. Did you mean 'wait'?",
        "bot.policies.main[2]": "expected a table, not a number.",
    }


@pytest.mark.parametrize("line", ['token = "bad-hunter2"', 'greeting = "${LAB_SECRET}"'])
def test_no_secret_is_shown_even_if_a_validator_quotes_it(line):
    os.environ["LAB_SECRET"] = "bad\\hunter2"
    config = parse(f'database = "postgresql://me:${{LAB_SECRET}}@db/lab"\n[bot]\n{line}')
    with pytest.raises(ConfigError, match="is no good") as caught:
        config.table("bot", Settings)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value)) + repr(config)


def test_a_table_that_nobody_owns_is_refused():
    config = parse("[chat]\n[oncal]")
    config.check_tables(["oncal"])
    message = mistake(config.check_tables, ["oncall"])
    assert message.startswith("robotlab.toml: oncal: unknown table")
    assert message.endswith("Did you mean 'oncall'?")


def test_the_store_is_chosen_by_the_urls_scheme():
    assert isinstance(open_store(parse("")), SqliteStore)
    assert mistake(open_store, parse('database = "sqllite://me:hunter2@db"')) == (
        "robotlab.toml: database: No store named 'sqllite' is installed. Did you mean 'sqlite'?"
    )
    message = mistake(open_store, parse('database = "sqlite://lab.db"'))
    assert message.startswith('robotlab.toml: database: expected "sqlite:///robotlab.db"')


def test_a_connector_is_found_by_name(installed):
    assert plugins.connector_class("chat") is Chat
    assert "Did you mean 'chat'?" in mistake(plugins.connector_class, "chats")
    installed["broken"] = EntryPoint("broken", "lab_missing:Connector", "")
    assert "No module named 'lab_missing'" in mistake(plugins.connector_class, "broken")


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("22:00-07:00", "22:00", "07:00"),
        ("22-7", "22:00", "07:00"),
        (" 10 PM – 7 a.m. ", "22:00", "07:00"),
        ("from 10:30pm to 6.15am", "22:30", "06:15"),
        ("2200—0700", "22:00", "07:00"),
        ("22h30-7h", "22:30", "07:00"),
        ("12am-12pm", "00:00", "12:00"),
        ("midnight until 7am", "00:00", "07:00"),
        ("18:00-24:00", "18:00", "00:00"),
    ],
)
def test_quiet_hours_are_read_as_people_type_them(text, start, end):
    assert parse_quiet_hours(text) == (time.fromisoformat(start), time.fromisoformat(end))


@pytest.mark.parametrize(
    "text", ["", "22", "25-7", "22:60-7", "13pm-7am", "7-7", "10-7am", "1-2-3"]
)
def test_unclear_quiet_hours_are_refused_with_an_example(text):
    with pytest.raises(UsageError, match='like "22:00-07:00"'):
        parse_quiet_hours(text)
