"""What a form sends counts whole, or comes back with the reason."""

import pytest

from robotlab import Bot, Context
from tests.web.console.office import open_office


async def send(visitor, question, value, **fields):
    """With the hidden field that the question's page has now."""
    path = f"/console/questions/{question.id}"
    [tries] = (await visitor.get(path)).find(r'name="tries" value="(\w+)"')
    return await visitor.post(path, value=value, **{"tries": tries} | fields)


@pytest.mark.parametrize(
    ("value", "fields", "result"),
    [
        ("no", {"text": "too risky"}, "rejected None too risky"),
        ("no", {"text": " \n"}, "rejected None "),
        ("choice-0", {"text-choice-0": "Dear Sam"}, "rejected Edit Dear Sam"),
        ("yes", {"text": "", "text-choice-0": " "}, "approved None "),
    ],
)
async def test_a_button_sends_the_text_that_belongs_to_it(office, value, fields, result):
    question = await office.ask("ana", "/review")
    assert (await send(await office.visitor("ben"), question, value, **fields)).status == 303
    assert str(await office.lab.platform.wait(question.run)) == result


@pytest.mark.parametrize(
    ("value", "fields"),
    [
        ("yes", {"text": "only staging"}),
        ("yes", {"text-choice-0": "Dear Sam"}),
        ("no", {"text-choice-0": "Dear Sam"}),
        ("choice-0", {"text-choice-0": "Dear Sam", "text": "too rude"}),
        ("choice-0", {"text-choice-0": "  "}),
    ],
)
async def test_a_button_that_would_drop_a_text_or_lacks_one_counts_nothing(office, value, fields):
    question = await office.ask("ana", "/review")
    page = await send(await office.visitor("ben"), question, value, **fields)
    assert page.status == 422 and "Nothing was counted" in page.text
    assert all(f"{text}</textarea>" in page.source for text in fields.values() if text.strip())
    assert (await office.lab.platform.questions())[0].answered_by == []


async def test_what_validate_refuses_is_shown_as_refused_down_to_the_last_try(office):
    question, ben = await office.ask("ana", "/replicas"), await office.visitor("ben")
    text = (await ben.get("/console")).text
    assert "a whole number" in text and "3 tries are left" in text
    for typed, left in [("2", "2 tries are"), ("4", "One try is"), ("6", "No tries are")]:
        page = await send(ben, question, "text", text=typed)
        assert page.status == 422
        assert f'I cannot use "{typed}" (it must be odd). {left} left.' in page.text
        assert f'value="{typed}"' in page.source or f"{typed}</textarea>" in page.source
        assert "Answered" not in page.text
    assert str(await office.lab.platform.wait(question.run)) == "got 3"


@pytest.mark.parametrize("typed", ["nine-ish", "4"], ids=["unclear", "refused by validate"])
async def test_a_form_that_is_sent_again_uses_no_try(office, typed):
    question, ben = await office.ask("ana", "/replicas"), await office.visitor("ben")
    for _ in range(4):
        page = await send(ben, question, "text", text=typed, tries="2")
        assert page.status == 422 and "2 tries are left" in page.text
    sent = await send(ben, question, "text", text="5")
    text = (await ben.get(sent.headers["Location"])).text
    assert "is counted. Answered by ben: 5" in text


async def test_the_default_can_be_taken(office):
    question, ben = await office.ask("ana", "/replicas"), await office.visitor("ben")
    assert "Use the default" in (await ben.get("/console")).text
    assert (await send(ben, question, "default", text="7")).status == 422
    assert (await send(ben, question, "default")).status == 303
    assert str(await office.lab.platform.wait(question.run)) == "got 3"


@pytest.mark.parametrize("back", ["list", "run", "question"])
async def test_the_confirmation_names_the_question(office, back):
    question, ben = await office.ask("ana", "/deploy checkout"), await office.visitor("ben")
    sent = await send(ben, question, "yes", back=back)
    assert 'Your answer to "Deploy checkout?"' in (await ben.get(sent.headers["Location"])).text


async def test_a_form_from_a_session_that_has_ended_gives_its_text_back(office):
    question, ben = await office.ask("ana", "/ask ben Why?"), await office.visitor("ben")
    await office.lab.advance("12h")
    path = f"/console/questions/{question.id}"
    page = await ben.post(path, value="text", text="a <long> story")
    assert page.status == 403 and "a &lt;long&gt; story</textarea>" in page.source
    assert (
        "story" not in (await ben.post(path, {"Sec-Fetch-Site": "cross-site"}, text="story")).text
    )


async def test_an_answer_that_is_not_carried_out_as_given_is_not_confirmed_as_such():
    bot = Bot("b")

    @bot.command()
    async def alarm(ctx):
        outcome = await ctx.page("Fire!", steps=[("ben", None)], choices=["Go"], provisional=True)
        await bot.transaction(lambda tx: tx.confirm_answer(outcome.question, instead="Too late."))

    async with open_office(bot) as office:
        question, ben = await office.ask("ana", "/alarm"), await office.visitor("ben")
        page = await ben.get((await send(ben, question, "choice-0")).headers["Location"])
    assert "was not carried out as given. Too late." in page.text
    assert "notice good" not in page.source


async def test_only_someone_who_has_approved_is_offered_to_withdraw(office):
    question, ben = await office.ask("ana", "/deploy api"), await office.visitor("ben")
    path = f"/console/questions/{question.id}"
    await send(ben, question, "yes")
    assert "Withdraw my approval" in (await ben.get(path)).text
    assert "Withdraw my approval" not in (await (await office.visitor("chi")).get(path)).text
    assert (await send(ben, question, "withdraw")).status == 303
    assert "is withdrawn" in (await ben.get(f"/console?answered={question.id}")).text
    assert (await office.lab.platform.questions())[0].answered_by == []


@pytest.mark.parametrize("value", ["yes", "no"])
async def test_a_double_click_is_one_answer_and_no_error(office, value):
    question, ben = await office.ask("ana", "/deploy checkout"), await office.visitor("ben")
    path = f"/console/questions/{question.id}"
    once = (await ben.get(path)).once
    first, second = [await ben.post(path, value=value, once=once) for _ in "12"]
    assert (first.status, second.status) == (303, 303)
    assert 'value="yes"' not in (await ben.get(path)).source


async def test_a_questions_label_is_its_address_for_those_who_may_see_it(office):
    question = await office.ask("ana", "/ask ben Why?")
    for person, status in (("ben", 200), ("dee", 404)):
        page = await (await office.visitor(person)).get(f"/console/questions/{question.id[:5]}")
        assert page.status == status


async def test_a_page_comes_first_then_what_is_urgent_and_an_optional_one_waits_for_nobody():
    bot = Bot("pager")

    @bot.command()
    async def page(ctx: Context, text: str, optional: bool = False) -> None:
        await ctx.page(text, steps=[("ben", "1h")], optional=optional)

    async with open_office(bot) as office:
        await office.lab.platform.broadcast("Routine", to="ben", by="ana", ack=True)
        await office.lab.platform.broadcast("Hurry", to="ben", by="ana", ack=True, urgent=True)
        await office.lab.command("ana", "/page Taken yes")
        await office.lab.command("ana", "/page Fire")
        listed = await (await office.visitor("ben")).get("/console")
        assert listed.find(r'-text" class="text">(\w+)<') == ["Fire", "Hurry", "Routine", "Taken"]
        assert listed.source.count(">page</span>") == listed.text.count("Waiting for ben") == 1
        assert "(3) Questions" in listed.text


async def test_a_broadcast_that_has_expired_is_marked(office):
    await office.lab.platform.broadcast("Read this", to="ben", by="ana", ack=True, timeout="1h")
    await office.lab.advance("2h")
    assert (
        "Read this expired" in (await (await office.visitor("ana")).get("/console/broadcasts")).text
    )
