"""The part of robotlab.toml that every command reads. A new section is a field of `Sections`."""

import ipaddress
import re
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, Field, PlainValidator

from robotlab.config import plugins
from robotlab.config.directory import Directories
from robotlab.config.ladders import rungs_of
from robotlab.config.people import Admins, Groups, People
from robotlab.config.tables import Info, Table, expect, unique
from robotlab.config.vocabulary import Phrases
from robotlab.errors import ConfigError
from robotlab.names import suggest

#: The connector of the terminal and the test kit. There, a person's address is their name.
LOCAL = "local"

_A_DATABASE = 'a URL like "sqlite:///robotlab.db"'
_A_PORT = 'a host and a port up to 65535, like "127.0.0.1:8080" or "[::1]:8080"'
_A_URL = 'an address with no path, like "https://bot.example.com"'
_A_ROOM = 'a connector and a channel, like "slack:C0456"'


def _database(url: str) -> str:
    if not re.match(r"[A-Za-z][\w+.-]*://", url.strip()):
        raise ValueError(f"expected {_A_DATABASE}.")
    return url.strip()


def _bot(bot: str) -> str:
    if not bot.strip():
        raise ValueError('expected a file or a module, like "mybot.py", not empty text.')
    return bot.strip()


def _listen(text: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[(.+)\]|([\w.-]+)):([0-9]{1,5})", text.strip())
    if match and int(match[3]) <= 65535:
        host = match[1] or match[2]
        with suppress(ValueError):
            if match[1] or re.fullmatch(r"[\d.]+", host):
                ipaddress.ip_address(host)
            return host, int(match[3])
    raise ValueError(f"expected {_A_PORT}, not {text!r}.")


def _public_url(text: str) -> str:
    url = text.strip().lower().removesuffix("/")
    with suppress(ValueError):
        if re.fullmatch(r"https?://([\w.-]+|\[.+\])(:[0-9]+)?", url):
            urlsplit(url).port  # noqa: B018 (reading it checks it)
            return url
    raise ValueError(f"expected {_A_URL}.")


def _room(place: str, info: Info) -> tuple[str, str]:
    written, _, channel = (part.strip() for part in place.partition(":"))
    name, installed = written.lower(), plugins.connector_names()
    if not name or not channel:
        raise ValueError(f"expected {_A_ROOM}, not {place!r}.")
    if name == LOCAL:
        return name, channel
    if name not in installed:
        hint = suggest(written, installed)
        raise ValueError(f"no connector named {written!r} is installed. {hint}")
    if name not in info.context.connectors:
        raise ValueError(f"{name} is not configured. Add a [{name}] table, or remove the room.")
    try:
        if rungs_of(name):
            raise ValueError(f"{name} only wakes people, and has no rooms. Use a chat service.")
        return name, plugins.connector_class(name).normalize_room(channel)
    except ConfigError as error:
        raise ValueError(error) from None


_Database = Annotated[str, AfterValidator(_database), expect(str, _A_DATABASE)]
_Bots = Annotated[
    list[Annotated[str, AfterValidator(_bot)]],
    AfterValidator(unique),
    expect(list, 'a list of files or modules, like ["mybot.py"]'),
]
_Listen = Annotated[tuple[str, int], PlainValidator(_listen), expect(str, _A_PORT)]
_Room = Annotated[tuple[str, str], PlainValidator(_room), expect(str, _A_ROOM)]


class Http(Table, frozen=True):
    listen: _Listen = ("127.0.0.1", 8080)
    public_url: Annotated[str, AfterValidator(_public_url), expect(str, _A_URL)] = ""

    @property
    def url(self) -> str:
        """Where people reach the server, with no slash at the end."""
        host, port = self.listen
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host).lower()
        return self.public_url or f"http://{f'[{host}]' if ':' in host else host}:{port}"


class Sections(BaseModel, frozen=True, defer_build=True):
    database: _Database = Field("sqlite:///robotlab.db", repr=False)
    bots: _Bots = []
    #: An audience: names and "group:NAME".
    admins: Admins = []
    http: Http = Http()
    #: Each room's connector and channel.
    rooms: dict[str, _Room] = {}
    people: People = {}
    groups: Groups = {}
    #: By connector.
    directory: Directories = {}
    phrases: Phrases = Field({}, validation_alias="vocabulary")
