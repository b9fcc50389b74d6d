"""Which event a received mail becomes. A comment names the public report that a test comes from."""

import re
from dataclasses import replace

import pytest

from robotlab.connector import BounceEvent, CommandEvent, Sender
from tests.email.clients import CLIENTS, new_mail
from tests.email.post import BOT, Letter
from tests.email.recording import ANA, BEN, outgoing, question

KIM = "kim@customer.example"
EDITED = "\n\n[A part of the quoted mail was changed or deleted.]"


@pytest.fixture(autouse=True)
async def started(link):
    await link.start(plus_addressing=True)


def refusals(host):
    return [event.sender.address for event in host.events if event.id.startswith("refused")]


# discourse/email_reply_trimmer#8: the plus address wraps the line above the quote.
async def test_each_clients_reply_gives_only_the_answer(link, ana, host):
    message = question("Shall I say yes?")
    letter = await link.send(message)
    for client in CLIENTS:
        await ana.reply(letter, "Hi,\n\nApprove.\n\nBest regards,\nAna", client=client)
    assert await link.read() == ["Approve."] * len(CLIENTS)
    assert {(e.sender, e.reply_to) for e in host.events} == {(Sender(ANA), message.id)}


async def test_words_typed_inside_the_quote_are_part_of_the_answer(link, ana):
    letter = await link.send(question("Ship it to prod?"))
    await link.start(plus_addressing=True)
    letter.whole_text = letter.whole_text.replace("prod?", "prod? No, staging")
    for client in CLIENTS:
        await ana.reply(letter, "Yes", client=client)
    await ana.reply(letter, "Yes", headers={"In-Reply-To": None, "References": None})
    assert await link.read() == ["Yes\n\n> Ship it to prod? No, staging" + EDITED] * (
        len(CLIENTS) + 1
    )


async def test_a_mail_sent_again_with_a_new_tally_may_be_quoted_in_either_form(link, post, ana):
    message, post.hang_ups = question("Ship it to prod?"), 1
    before, after = (
        replace(message, card=replace(message.card, status=status))
        for status in ("0 of 2 approvals. Waiting for ana and ben.", "1 of 2 approvals (ben).")
    )
    with pytest.raises(ConnectionError):
        await link.connector.send(before)
    await link.connector.send(after)
    for letter in post.sent:
        for client in CLIENTS:
            await ana.reply(letter, "Yes", client=client)
    assert await link.read() == ["Yes"] * len(CLIENTS) * 2
    for letter in post.sent:
        letter.whole_text = letter.whole_text.replace("prod?", "prod? No")
        await ana.reply(letter, "Yes")
    assert (await link.read())[-2:] == ["Yes\n\n> Ship it to prod? No" + EDITED] * 2


async def test_a_reply_that_names_no_mail_may_quote_any_in_its_thread(link, post, ana):
    sent = await link.connector.send(question("Ship it to prod?"))
    await link.connector.send(question("Wipe staging and prod?", place=sent.place))
    unnamed = {"In-Reply-To": None, "References": None}
    for letter in post.sent:
        await ana.reply(letter, "Yes", headers=unnamed)
        letter.whole_text = letter.whole_text.replace("prod?", "prod? No")
        await ana.reply(letter, "Yes", headers=unnamed)
    assert await link.read() == [
        "Yes",
        "Yes\n\n> Ship it to prod? No" + EDITED,
        "Yes",
        "Yes\n\n> Wipe staging and prod? No" + EDITED,
    ]


# odoo/odoo#280971
async def test_any_one_carrier_of_the_token_is_enough(link, ana, host):
    letter = await link.send(question())
    lost = {"In-Reply-To": None, "References": None, "To": BOT, "Subject": "Re: Ship it?"}
    for kept in lost:
        await ana.reply(letter, kept, headers={k: v for k, v in lost.items() if k != kept})
    await ana.reply(letter, "upper case", headers=lost | {"To": letter["Reply-To"].upper()})
    await ana.reply(letter, "none", headers=lost)
    assert await link.read() == [*lost, "upper case", "none"]
    assert [e.place.thread in letter.subject for e in host.events] == [True] * 5 + [False]


# inboundemail/inbound#122
async def test_a_relay_that_replaces_ids_loses_neither_thread_nor_question(link, post, ana, host):
    post.replaces_ids = True
    first = question()
    sent = await link.connector.send(first)
    second = question(place=sent.place)
    await link.connector.send(second)
    for letter in post.sent:
        assert "relay.example" in letter["Message-ID"]
        await ana.reply(letter, "yes", headers={"To": BOT, "Subject": "Re: hello"})
    await link.read()
    assert [(e.place, e.reply_to) for e in host.events] == [
        (sent.place, first.id),
        (sent.place, second.id),
    ]


# use-agent-os/agent-os#2080
async def test_references_may_be_joined_by_anything(link, ana, host):
    message = question()
    letter = await link.send(message)
    for glue in ("", ",", "\n\t"):
        ids = glue.join(["<a@b.example>", letter["Message-ID"], "<c@d.example>"])
        only = {"References": ids, "In-Reply-To": None, "To": BOT, "Subject": "Re: hello"}
        await ana.reply(letter, "yes", headers=only)
    await link.read()
    assert [event.reply_to for event in host.events] == [message.id] * 3


async def test_only_the_person_written_to_replies_in_a_thread(link, post, ana, ben, host):
    letter, other = await link.send(question()), await link.send(question())
    await ana.reply(letter, "yes", headers={"Subject": other.subject})
    await ben.reply(letter, "yes")
    await post.mailbox(KIM).reply(letter, "yes", headers={"Reply-To": ANA})
    await ana.reply(letter, "yes", verified=False)
    await ana.reply(letter, "yes", verified=None)
    await ana.reply(letter, "yes", headers={"From": f"{ANA} <{KIM}>"})
    assert await link.read() == []
    assert refusals(host) == [
        f"{ANA} (the mail names several threads)",
        f"{BEN} (not the person written to)",
        f"{KIM} (not the person written to)",
        *[f"{ANA} (not verified by the mail server)"] * 2,
        "unknown (From is not one address)",
    ]
    told = [(one.recipient, one.text.partition("\n")[0]) for one in post.sent[2:]]
    assert told == [
        (ANA, f"A mail from {ANA} did not count: the mail names several threads."),
        (ANA, f"A mail from {BEN} did not count: not the person written to."),
        (BEN, f"A mail from {BEN} did not count: not the person written to."),
        (ANA, f"A mail from {KIM} did not count: not the person written to."),
        *[(ANA, f"A mail from {ANA} did not count: not verified by the mail server.")] * 2,
    ]  # and no more, however many come
    assert letter.subject[-17:-1].encode() not in ben.letters()[0].raw


# zammad/zammad#5113, gitlab-org/gitlab!18118 and discourse/discourse#21367
async def test_forwards_automatic_mail_and_our_own_cause_nothing(link, post, ana, host):
    letter = await link.send(question())
    markers = {
        "Auto-Submitted": "auto-replied",
        "X-Autoreply": "yes",
        "X-Autorespond": "yes",
        "X-Apple-Action": "VACATION",
        "Precedence": "auto_reply",
        "Return-Path": "<>",
    }
    for name, value in markers.items():
        await ana.reply(letter, "yes", headers={name: value})
    await ana.forward(letter, "yes")
    await post.deliver(letter.raw)
    await post.mailbox(BOT).write("Hello", "yes")
    await ana.write("deploy", headers={"X-RobotLab-Id": letter["X-RobotLab-Id"]})
    await ana.reply(letter, "no", headers={"X-Auto-Response-Suppress": "All"})
    assert await link.read() == ["no"]
    assert len(host.events) == 1


async def test_a_reply_is_dated_by_the_server_but_never_before_its_question(link, ana, host, clock):
    await clock.advance(0.5)
    sent = await link.connector.send(question())
    await ana.reply(link.post.sent[0], "at once")
    await clock.advance(10)
    await ana.reply(link.post.sent[0], "later", headers={"Date": "1 Jan 2001 00:00 +0000"})
    await link.read()
    assert [event.at for event in host.events] == [sent.at, sent.at + 9.5]


async def test_a_bounce_names_the_mail_that_failed_and_a_delay_is_none(link, post, host):
    post.replaces_ids = True
    first = question()
    sent = await link.connector.send(first)
    reminder = outgoing("Reminder", place=sent.place)
    await link.connector.send(reminder)
    await post.delay(post.sent[0])
    await post.bounce(Letter(BOT, KIM, new_mail(BOT, KIM, "Someone else's", "Hi").as_bytes()))
    await post.bounce(post.sent[1])
    await post.bounce(post.sent[0])
    subject_only = re.search(rb"Subject: .*", post.sent[1].raw)[0] + b"\n\r\n"
    await post.bounce(Letter(BOT, ANA, subject_only))
    await link.read()
    assert all(isinstance(e, BounceEvent) and "No such user" in e.reason for e in host.events)
    assert [event.delivery for event in host.events] == [reminder.id, first.id, reminder.id]


async def test_a_subject_is_a_command_and_anything_else_a_message(link, ana, host):
    await ana.write("Deploy  checkout prod", "As we discussed.")
    await ana.write("/deploy", "checkout\n\nSent from my iPhone")
    await ana.write("deploy checkout", verified=False)
    await ana.write("Re: deploy checkout", "thanks")
    await ana.write("help")
    await ana.write("@sre is it down?", "It is slow.")
    assert await link.read() == ["thanks", "help", "@sre is it down?\n\nIt is slow."]
    commands = [e for e in host.events if isinstance(e, CommandEvent) and not e.sender.outsider]
    assert [(e.name, e.text) for e in commands] == [
        ("deploy", "checkout prod"),
        ("deploy", "checkout"),
    ]
    assert refusals(host) == [f"{ANA} (not verified by the mail server)"]


async def test_a_commands_refusal_is_mailed_once_the_smtp_server_takes_it(link, post, ana, host):
    host.react = lambda event: "Usage: /deploy <service>"
    post.refusals[ANA] = "451 4.3.0 Not now"
    command = await ana.write("deploy")
    await ana.write("Hello", "later")
    assert await link.read() == ["later"]
    await link.stop()
    post.refusals.clear()
    await link.start()
    await link.read()
    assert [letter.text for letter in ana.letters(thread=command)] == ["Usage: /deploy <service>"]


async def test_a_strangers_mails_share_a_thread_under_their_reply_address(link, post, host):
    form, kim = post.mailbox("form@shop.example"), post.mailbox(KIM)
    first = await form.write("Charged twice", "Hello,\n\nHelp.\n\nKim", headers={"Reply-To": KIM})
    await kim.write("Re: Charged twice", "Thrice.", headers={"In-Reply-To": first["Message-ID"]})
    await link.read()
    letter = await link.send(outgoing("Sorry.", place=host.events[0].place))
    await kim.reply(letter, "Thanks.", headers={"References": None}, verified=False)
    await post.mailbox("eve@other.example").reply(letter, "Me too.")
    await kim.write("Loop", "Hi.", headers={"Reply-To": BOT})
    await kim.forward(letter, "Was this you?")
    texts = await link.read()
    assert texts[:5] == ["Hello,\n\nHelp.\n\nKim", "Thrice.", "Thanks.", "Me too.", "Hi."]
    assert texts[5].startswith("Was this you?")
    places = [event.place for event in host.events]
    assert host.events[0].sender == Sender("form@shop.example", outsider=True)
    assert host.events[0].subject == "Charged twice"
    assert letter.recipient == KIM
    assert places[0] == places[1] == places[2] != places[4]
    assert [place.channel for place in places[3:5]] == ["eve@other.example", KIM]


async def test_what_a_stranger_forwards_is_part_of_their_text(link, post):
    forwarded = (
        "---------- Forwarded message ---------\nFrom: Bank <bank@bank.example>\n"
        "Date: Mon, 6 Jan 2025 at 10:00\nSubject: Receipt\nTo: <kim@customer.example>\n\n"
        "You paid 40 euros twice."
    )
    await post.mailbox(KIM).write("Fwd: Receipt", f"Why is this?\n\n{forwarded}")
    [text] = await link.read()
    assert text.startswith("Why is this?") and "bank@bank.example" in text
    assert text.endswith("> You paid 40 euros twice.")


async def test_a_stranger_may_write_below_an_unmarked_quote(link, post, host):
    kim = post.mailbox(KIM)
    await kim.write("Charged twice", "Help.")
    await link.read()
    letter = await link.send(outgoing("Which order was it?", place=host.events[0].place))
    await kim.reply(letter, "See below.\fOrder 77.", client="outlook")
    assert await link.read() == ["Help.", "See below.\n\n> Order 77."]


async def test_strangers_are_ignored_unless_a_bot_wants_them(link, post, host):
    host.takes_strangers = False
    await post.mailbox(KIM).write("deploy checkout", "Now.")
    await link.read()
    assert not host.events
    assert not post.sent


async def test_a_group_address_passes_customers_on_and_starts_no_command(link, post, ana, host):
    group = {"Precedence": "list", "To": "team@example.com"}
    await post.mailbox(KIM).write("Charged twice", "As written.", headers=group)
    await post.mailbox(BOT).write("Again", "From replaced.", headers=group | {"Reply-To": KIM})
    await post.mailbox(BOT).write("deploy checkout", headers=group | {"Reply-To": ANA})
    await ana.write("deploy checkout", headers=group)
    await ana.reply(await link.send(question()), "yes", headers=group)
    assert await link.read() == ["As written.", "From replaced.", "yes"]
    assert [event.place.channel for event in host.events] == [KIM, KIM, ANA]
