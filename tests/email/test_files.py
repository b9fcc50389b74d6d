"""Attachments, in and out, through real mail servers."""

import pytest

from robotlab import Context, File
from robotlab_email import read_mail
from tests.email import clients
from tests.email.post import BOT

DATA = bytes(range(256))


def attached(letter):
    parts = letter.message.iter_attachments()
    return [(part.get_filename(), part.get_payload(decode=True)) for part in parts]


def with_file(mail, name="Übersicht.pdf", data=DATA):
    mail.add_attachment(data, "application", "pdf", filename=name)
    return mail


@pytest.fixture(autouse=True)
def commands(bot):
    @bot.command()
    async def back(ctx: Context, word: str):
        await ctx.say(f"Here: {word}", files=ctx.files)

    @bot.command()
    async def review(ctx: Context):
        shown = [File("draft.txt", "text")]
        decision = await ctx.approve("Good?", to="ana", files=shown, accept_files=True)
        return f"{decision.status} {decision.files[0]}"


async def test_a_command_gets_its_mails_files_and_sends_them_back(office, ana):
    await office.start()
    await ana.send(with_file(clients.new_mail(ana.address, BOT, "back it", "")))
    assert attached(await ana.wait_for("Here: it")) == [("Übersicht.pdf", DATA)]


async def test_a_first_mail_that_needs_confirming_asks_for_its_files_again(office, ana):
    await office.start(email={"verify": None, "authserv_id": None})
    await ana.send(with_file(clients.new_mail(ana.address, BOT, "back it", "")))
    asked = await ana.wait_for("attach them to your reply")
    await ana.send(with_file(clients.reply_to(asked, ana.address, "yes", "gmail")))
    assert attached(await ana.wait_for("Here: it")) == [("Übersicht.pdf", DATA)]


async def test_an_approval_shows_its_files_and_takes_others(office, ana):
    await office.start()
    run = await office.platform.start("review")
    asked = await ana.wait_for("Good?")
    assert attached(asked) == [("draft.txt", b"text")]
    await ana.send(with_file(clients.reply_to(asked, ana.address, "yes", "gmail"), "new.pdf"))
    assert str(await office.platform.wait(run.id, 20)) == "cancelled new.pdf (256 bytes)"


def test_pictures_in_the_new_text_and_attached_mails_are_files_and_quoted_pictures_are_not():
    markup = (
        '<p>See <img src="cid:new"></p><div class="gmail_quote">On Monday, Sam wrote:'
        '<blockquote class="gmail_quote">Hello <img src="cid:old"></blockquote></div>'
    )
    mail = clients.new_mail("kim@customer.example", BOT, "Re: Help", None, markup)
    for name in ("new", "old"):
        mail.add_related(name.encode(), "image", "png", cid=f"<{name}>")
    mail.add_attachment(clients.new_mail(BOT, BOT, "Receipt", "Paid"))
    read = read_mail(mail.as_bytes())
    assert read.pictures == (File("attachment.png", b"new"),)
    (enclosed,) = read.attachments
    assert enclosed.name == "attachment.eml" and b"Subject: Receipt" in enclosed.data


async def test_a_pasted_picture_is_a_file_of_the_command_and_a_logo_is_not(office, ana):
    await office.start()
    markup = '<p>See <img src="cid:graph"></p><p>Ana</p><p><img src="cid:logo" alt="logo"></p>'
    mail = clients.new_mail(ana.address, BOT, "back it", None, markup)
    for name in ("graph", "logo"):
        mail.add_related(name.encode(), "image", "png", cid=f"<{name}>")
    await ana.send(mail)
    assert attached(await ana.wait_for("Here: it")) == [("attachment.png", b"graph")]
