import os

import pytest
import trustme

from robotlab import Bot, Context
from tests.email.office import Office
from tests.email.post import Post
from tests.email.recording import RecordingHost, Restartable
from tests.email.servers import FOLDERS

PEOPLE = {name: {"email": f"{name}@example.com"} for name in ("ana", "ben", "chi")}


@pytest.fixture(params=list(FOLDERS) if os.environ.get("CI") == "true" else ["pymap"])
def server(request):
    return request.param


@pytest.fixture(scope="session")
def unrelated_authority():
    with trustme.CA().cert_pem.tempfile() as path:
        yield path


@pytest.fixture
async def post(server, clock, monkeypatch, unrelated_authority):
    # Loading the machine's own authorities at each start would take much of these tests' time.
    monkeypatch.setenv("SSL_CERT_FILE", unrelated_authority)
    async with Post(server, clock=clock) as post:
        yield post


@pytest.fixture
def ana(post):
    return post.mailbox("ana@example.com")


@pytest.fixture
def ben(post):
    return post.mailbox("ben@example.com")


@pytest.fixture
def host(clock):
    return RecordingHost(clock)


@pytest.fixture
async def link(post, host):
    """The connector alone, on a host that only records."""
    link = Restartable(post, host)
    yield link
    await link.stop()


@pytest.fixture
def bot():
    bot = Bot("sample")

    @bot.command()
    async def ship(ctx: Context, name: str, to: str = "ana", quorum: int = 1):
        decision = await ctx.approve(
            f"Ship {name}?", to=to.split(","), quorum=quorum, timeout="1h", remind="40m"
        )
        return f"{name}: {decision.status} {decision.reason}".strip()

    @bot.command()
    async def echo(ctx: Context, text: str):
        return f"{ctx.user} said {text}"

    return bot


@pytest.fixture
async def office(post, bot, tmp_path):
    """Not yet started."""
    office = Office(post, tmp_path, [bot], {"people": PEOPLE})
    yield office
    await office.stop()
