"""Pages go first, within the SMTP server's limits on mails a minute and on connections."""

import asyncio

from robotlab.connector import Urgency
from robotlab_email.settings import SmtpSettings
from tests.busy_bot import bot as bot_that_pages
from tests.email.office import Office
from tests.email.recording import outgoing


def take_only(post, per_minute):
    """As Exchange does. Gives a list of the refusals."""
    taken, refused = [], []

    def on_call(command):
        now = post.clock.now()
        if sum(at > now - 60 for at in taken) >= per_minute:
            refused.append(now)
            return "421 4.4.2 Message submission rate for this client has exceeded the limit"
        taken.append(now)
        return None

    post.on_call = on_call
    return refused


async def test_a_page_and_a_question_pass_a_broadcast(post, tmp_path, ana, ben):
    refused = take_only(post, 10)
    staff = [f"p{number}" for number in range(12)]
    config = {
        "people": {name: {"email": f"{name}@example.com"} for name in ["ana", "ben", *staff]},
        "groups": {"staff": staff},
        "email": {"smtp": post.settings["smtp"] | {"per_minute": 10}},
    }
    office = Office(post, tmp_path, [bot_that_pages], config)
    await office.start()
    try:
        await office.platform.broadcast("Lunch", to="group:staff")
        await office.settle()
        for command in ("gate", "wake"):
            await office.platform.start(command)
        await office.settle()
        assert (len(ben.letters("Ship?")), len(ana.letters("DB down"))) == (1, 1)
        await office.advance("3m")
    finally:
        await office.stop()
    assert (sum("Lunch" in letter.text for letter in post.sent), refused) == (12, [])


async def test_a_slow_server_has_a_connection_left_for_a_page(post, link, monkeypatch):
    take, go_on, stuck = post.handle_DATA, asyncio.Event(), asyncio.Semaphore(0)

    async def slowly(server, session, envelope):
        if b"Lunch" in envelope.original_content:
            stuck.release()
            await go_on.wait()
        return await take(server, session, envelope)

    monkeypatch.setattr(post, "handle_DATA", slowly)
    await link.start()
    lunch = [outgoing("Lunch", urgency=Urgency.BULK) for _ in range(5)]
    broadcast = asyncio.gather(*map(link.connector.send, lunch))
    async with asyncio.timeout(20):
        for _ in range(2):
            await stuck.acquire()
        page = await link.send(outgoing("DB down", urgency=Urgency.PAGE))
    assert post.sent == [page]
    go_on.set()
    await broadcast


def test_microsofts_limit_needs_no_setting():
    assert SmtpSettings(host="SMTP.office365.com").mails_per_minute == 30
    assert SmtpSettings(host="mail.example.com").mails_per_minute is None
