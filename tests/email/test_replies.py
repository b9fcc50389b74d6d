"""Replies with more in them than the answer, on the real platform."""

import pytest

from robotlab import Context
from robotlab.config import parse_config
from robotlab.errors import ConfigError
from tests.email import clients
from tests.email.conftest import PEOPLE

BANNER = "External email: use caution with links and attachments."
FOOTER = "I work Monday to Thursday."


async def ask(office, person, arguments="A"):
    run = await office.platform.start("ship", arguments)
    return run, await person.wait_for(f"Ship {arguments[0]}?")


async def outcome(office, run):
    return str(await office.platform.wait(run.id, 20))


async def test_a_footer_is_asked_about_once_and_remembered_on_its_owners_word(office, ana, ben):
    body = f"{BANNER}\n\nApproved\n\nAna\n{FOOTER}"
    await office.start()
    run, question = await ask(office, ana)
    await ana.reply(question, body)
    doubt = await ana.wait_for("These words came with your answer")
    assert BANNER in doubt.text
    assert FOOTER in doubt.text
    await ana.reply(doubt, body)
    doubt = await ana.wait_for("These words came with your answer", count=2)
    await office.start()
    await ana.reply(doubt, body.replace("Approved", "It's my footer."), client="outlook")
    assert await outcome(office, run) == "A: approved"

    run, question = await ask(office, ana, "B")
    await ana.reply(question, body)
    assert await outcome(office, run) == "B: approved"
    await ben.reply((await ask(office, ben, "C ben"))[1], f"Approved\n\n{FOOTER}")
    await ben.wait_for(FOOTER)

    await ana.reply(question, "Forget my footers")
    await ana.wait_for("forgotten")
    await ana.reply((await ask(office, ana, "D"))[1], body)
    await ana.wait_for("These words came with your answer", count=3)
    assert sorted(await office.open_questions()) == ["Ship C?", "Ship D?"]


async def test_only_the_words_that_were_shown_become_a_footer(office, ana):
    await office.start()
    _, question = await ask(office, ana)
    await ana.reply(question, f"Approved\n\n{FOOTER}")
    first = await ana.wait_for(FOOTER)
    await ana.reply(question, "Approved\n\nAna\nFor The QA Team")
    await ana.wait_for("For The QA Team")
    await ana.tap(first, "footer")
    await ana.reply(question, "Approved\n\nAna\nFor The QA Team")
    assert await office.open_questions() == ["Ship A?"]


async def test_a_subject_an_attachment_and_a_reaction_get_the_question_asked_again(office, ana):
    await office.start()
    _, question = await ask(office, ana)
    await ana.reply(question, "Approved", headers={"Subject": f"{question.subject} - staging only"})
    await ana.wait_for("    staging only")
    mail = clients.reply_to(question, ana.address, "Approved", "gmail")
    mail.add_attachment("not prod", filename="conditions.txt")
    await ana.send(mail)
    assert not (await ana.wait_for("conditions.txt was not read")).links
    await ana.reply(question, "[like] Ana Silva reacted to your message:", client="outlook")
    mail = clients.reply_to(question, ana.address, "👍", "gmail")
    mail.add_alternative('{"emoji": "👍"}', subtype="vnd.google.email-reaction+json")
    await ana.send(mail)
    again = await ana.wait_for("That was a reaction", count=2)
    assert '"approve"' in again.text
    assert await office.open_questions() == ["Ship A?"]


async def test_a_tapped_yes_is_asked_about_any_unknown_words(office, ana, ben):
    await office.start()
    run, question = await ask(office, ana, "A ana,ben 2")
    assert list(question.links)[:2] == ["Approve", "Reject"]
    await ana.tap(question, "Approve", above="Frankfurt\n")
    await ana.wait_for("    Frankfurt")
    await ben.tap(question, "Approve")
    await ben.wait_for("not the person written to")
    await ana.tap(question, "Approve", above=f"{BANNER}\n\n", below=f"\n-- \nAnnie\n{FOOTER}")
    doubt = await ana.wait_for(f"    {FOOTER}")
    assert not (await office.platform.questions())[0].answered_by
    await ana.tap(doubt, "footer", above=f"{BANNER}\n\n", below=f"\n-- \nAnnie\n{FOOTER}")
    await office.settle()
    assert list((await office.platform.questions())[0].answered_by) == ["ana"]
    await ben.tap(await ben.wait_for("Ship A?"), "Reject")
    assert await outcome(office, run) == "A: rejected"


async def respond(person, letter, text, headers=None):
    mail = clients.new_mail(person.address, letter.sender, letter.subject, text)
    await person.send(mail, {"In-Reply-To": letter["Message-ID"]} if headers is None else headers)


async def test_an_unmarked_responders_yes_approves_nothing(office, ana):
    await office.start()
    run, question = await ask(office, ana)
    await respond(ana, question, "Yes")
    await respond(ana, await ana.wait_for("looked automatic"), "Yes")
    await ana.wait_for("looked automatic", count=2)
    await office.advance("5m")
    await respond(ana, question, "Yes", headers={})  # No mail program's Reply made this.
    await ana.wait_for("looked automatic", count=3)
    assert await office.open_questions() == ["Ship A?"]
    await office.advance("1m")
    await respond(ana, question, "Yes")
    assert await outcome(office, run) == "A: approved"


async def test_a_responder_takes_no_page_and_a_hasty_person_can_withdraw(office, bot, ana):
    @bot.command()
    async def alarm(ctx: Context):
        await ctx.page("db1 is down", steps=[("ana", "1h")])

    @bot.command()
    async def where(ctx: Context):
        await ctx.ask("Which region?", to="ana")

    await office.start()
    for command, text in (("alarm", "db1 is down"), ("where", "Which region?")):
        await office.platform.start(command, "")
        asked = await ana.wait_for(text)
        await respond(ana, asked, "We are looking into it.")
        await ana.wait_for("looked automatic", thread=asked)
    _, question = await ask(office, ana, "A ana,ben 2")
    await ana.tap(question, "Approve")
    await respond(ana, question, "wait, let me check")
    await ana.wait_for("is withdrawn")
    assert len(await office.open_questions()) == 3


async def test_a_remark_in_the_signature_below_a_tapped_choice_is_asked_about(office, bot, ana):
    @bot.command()
    async def pick(ctx: Context):
        return await ctx.ask("Which?", choices=["Drain", "Reboot"], to="ana")

    await office.start()
    run = await office.platform.start("pick", "")
    await ana.tap(await ana.wait_for("Which?"), "Reboot", below=f"\nAna\n{FOOTER}")
    await ana.tap(await ana.wait_for(f"    {FOOTER}"), "footer", below=f"\nAna\n{FOOTER}")
    assert await outcome(office, run) == "Reboot"


async def test_thanks_and_a_reaction_leave_a_yes_standing_and_a_subject_takes_it_back(office, ana):
    await office.start()
    _, question = await ask(office, ana, "A ana,ben 2")
    await ana.tap(question, "Approve")
    await ana.reply(question, "Thanks!\n\nAna")
    await ana.reply(question, "[like] Ana Silva reacted to your message:", client="outlook")
    await office.settle()
    assert ana.letters("1 of 2 approvals (ana)")
    assert not ana.letters("is withdrawn")
    await ana.reply(question, "Thanks", headers={"Subject": f"[ON HOLD] Re: {question.subject}"})
    await ana.wait_for("is withdrawn")


async def test_free_text_and_arguments_wait_until_other_words_are_explained(office, bot, ana):
    @bot.command()
    async def where(ctx: Context, what: str):
        return f"{what} in {await ctx.ask('Which region?')}."

    await office.start()
    await ana.write("where [EXTERNAL]", f"db1\n\nAna\n{FOOTER}")
    await ana.tap(await ana.wait_for("/where db1\n"), "footer")
    await ana.reply(await ana.wait_for("Which region?"), f"eu-west\n\nAna\n{FOOTER}\n\nAcme rocks")
    doubt = await ana.wait_for("Acme rocks")
    assert FOOTER not in doubt.text
    await ana.reply(doubt, "footer")
    await ana.wait_for("db1 in eu-west.")


async def test_a_gateways_tag_is_no_part_of_a_command(office, ana):
    await office.start()
    for subject in ("[External] echo a", "echo b [EXTERNAL]", "**EXTERNAL** echo [c]"):
        await ana.write(subject)
    await ana.write("[DRY RUN] echo d")
    await office.settle()
    said = {letter.text for letter in ana.letters("said")}
    assert said == {"ana said a", "ana said b", "ana said [c]"}


async def test_a_person_is_written_to_at_one_address_and_believed_from_each(office, post, ana):
    second, private = (post.mailbox(one) for one in ("silva@example.com", "ana@home.example"))
    await office.start(people=PEOPLE | {"ana": {"email": [ana.address, "Silva@example.com"]}})
    run, question = await ask(office, ana)
    await private.reply(question, "Approved")
    await ana.wait_for("A mail from ana@home.example did not count", thread=question)
    await second.reply(question, "Approved\n\nAna\nSRE")
    assert await outcome(office, run) == "A: approved"
    await ana.wait_for("Approved by ana")
    assert {letter.recipient for letter in post.sent} == {ana.address}


def test_no_two_people_share_any_address(tmp_path):
    people = PEOPLE | {"dee": {"email": ["dee@example.com", "ana@example.com"]}}
    with pytest.raises(ConfigError, match="ana has the same address"):
        parse_config({"people": people}, tmp_path)
