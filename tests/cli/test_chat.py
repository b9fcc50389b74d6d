"""`robotlab chat` and `robotlab demo`."""

import asyncio
import io
import os
import pty
import re
import signal
import sys

import pytest

from robotlab import Bot, Hook, Robot
from robotlab.cli import logs
from robotlab.cli.chat.session import Chat
from robotlab.config import load_config
from tests.chat_server import sample_bot
from tests.cli.project import ANA


@pytest.fixture
def chat(project, monkeypatch, capsys):
    """A whole piped chat in this process. Gives what it printed."""
    monkeypatch.chdir(project.folder)
    # These belong to the process, which here is pytest's.
    monkeypatch.setattr(logs, "start", lambda *_: None)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}

    async def chat(person, *lines, bots=None):
        monkeypatch.setattr(sys, "stdin", io.StringIO("".join(f"{line}\n" for line in lines)))
        await Chat(load_config(project.config), person, bots).run("Hello.", warm_up=False)
        return capsys.readouterr().out

    yield chat
    for number, handler in handlers.items():
        signal.signal(number, handler)


def label_of(question, output):
    return re.search(rf"\[(q\w+)\] {re.escape(question)}", output)[1]


async def test_a_question_shows_who_it_is_for_and_only_they_can_answer(project, chat):
    out = await chat("ana", "\ufeff/ship it\r", "", "yes", "/as Ben", "maybe", "yes")
    label = label_of("Ship it?", out)
    assert "Waiting for ben." in out
    assert 'Reply "approve"' in out
    told = re.findall(rf"│ @(\w+) \[{label}\] (\w+ \w+) ", out)
    assert told == [("ana", "You asked"), ("ben", "That is")]
    assert out.count("Approved by ben.") == 1
    assert out.endswith("it was approved.\n")
    assert project.effects == ["prepared it", "shipped it"]


async def test_a_bare_answer_never_picks_between_two_threads(project, chat):
    out = await chat("ana", "/ship a", "/ship b", "/ship c", "/as ben", "yes")
    assert "Which question is that for?" in out
    a, b = label_of("Ship a?", out), label_of("Ship b?", out)
    assert project.effects == ["prepared a", "prepared b", "prepared c"]

    # A new chat, whose messages must not be taken for redeliveries of the last one's.
    out = await chat("ben", "yes", b, f"reject: too late {a}", f"{b} no", "q0000 yes", "no")
    assert re.findall(r"open │ \[\w+\] (.*)", out) == ["Ship a?", "Ship b?", "Ship c?"]
    assert re.findall(r"\w was \w+(?=\.)", out) == [
        "b was approved",
        "a was rejected",
        "c was rejected",
    ]
    assert "no question 'q0000'" in out


async def test_a_status_with_a_deadline_is_plain_text_and_is_shown_once(chat):
    bot = Bot("sample")

    @bot.command()
    async def both(ctx):
        await ctx.approve("Both?", to=["ben", "chi"], quorum=2, timeout="1h")

    await chat("ana", "/both", bots=[bot])
    out = await chat("ben", "yes", bots=[bot])
    assert out.count("Open until") == 2  # as the chat begins, and after the vote
    assert "\N{WORD JOINER}" not in out


async def test_free_text_answers_but_a_command_stays_a_command(chat):
    out = await chat(
        "ana", "/name cat", "help", "/help", "ship shape", "ship it", "/quit", "/count"
    )
    assert out.count("Ship something, if ben agrees.") == 2
    assert "/as NAME" in out
    assert "cat is called ship shape." in out
    assert "Ship it?" in out
    assert "How many?" not in out


async def test_a_question_for_anyone_takes_a_plain_answer_with_nobody_listed(project, chat):
    (project.folder / "open_bot.py").write_text(
        "from robotlab import Bot\n"
        "bot = Bot('open')\n"
        "@bot.command()\n"
        "async def count(ctx):\n"
        "    mine = await ctx.ask_int('How many have you?')\n"
        "    return f\"Sum {mine + await ctx.ask_int('And others?', to='anyone')}.\"\n"
    )
    project.configure(bots=["open_bot.py"], people="")
    assert "Sum 7." in await chat(None, "/count", "3", "/as zed", "4")


async def test_a_command_may_follow_a_mention_of_the_bot(chat):
    assert "Ship it?" in await chat("ana", "@robotlab ship it")


async def test_a_bare_cancel_never_picks_the_latest_run(chat):
    out = await chat("ana", "/ship a", "/ship b", "cancel")
    assert "Which run?" in out and "Cancel" not in out


async def test_slips_are_explained_and_the_chat_goes_on(chat):
    out = await chat("ana", "/shp", "/ship", "/as", "/as bem", "/", "x" * 100_001, "/count", "2")
    for said in ("Did you mean 'ship'?", "Usage: /ship", "/as NAME", "Did you mean 'ben'?"):
        assert said in out
    assert "the limit is 100,000" in out
    assert out.endswith("Counted to 2.\n")


async def test_users_text_cannot_redraw_the_screen_or_leave_its_margin(chat):
    class Forger(Hook):
        def around_model_call(self, event, proceed):
            return "[red]x[/red]\x1b[2J\r\nApproved by ben."

    bot = Bot("talk").add_robot(Robot("analyst", model="none").on(Forger))
    out = await chat("ana", "@analyst hi", bots=[bot])
    assert out.splitlines()[1:] == [
        "    #1 │ analyst: [red]x[/red]�[2J",
        "    #1 │ Approved by ben.",
    ]


async def test_talk_goes_on_with_a_robot_whose_reply_is_printed_once(chat):
    class Streamer(Hook):
        async def around_model_call(self, event, proceed):
            await event.config.on_content("So far")
            await asyncio.sleep(0.05)
            return f"So far I have heard {len(event.messages)}."

    bot = Bot("talk").add_robot(Robot("analyst", model="none").on(Streamer))
    out = await chat("ana", "@analyst hello", "and then?", bots=[bot])
    assert re.findall(r"analyst: (.*)", out) == [f"So far I have heard {n}." for n in (1, 3)]


async def test_a_question_from_slack_is_answered_in_chat_and_slack_hears_later(project, slack):
    server = await project.serve(slack)
    await slack.command(ANA, "/ship it")
    card = await slack.wait_for("Ship it?", button="Approve")
    assert await server.end(signal.SIGTERM) == 0

    project.configure('[slack]\nbot_token = "${NO_SUCH_TOKEN}"')
    ending = await project.run("chat", "--as", "ben", lines=["yes", "yes"])
    assert ending.status == 0
    assert all("Could not read a thread on slack" in line for line in ending.err.splitlines())
    before, _, after = ending.out.partition("could not be read")
    assert "Ship it?" in before
    assert "Approved by ben." not in before and "Approved by ben." in after
    assert project.effects == ["prepared it", "shipped it"]

    project.configure(slack.toml)
    await project.serve(slack)
    await slack.wait_for("it was approved.", thread=card)
    assert not card.buttons


async def test_the_demo_can_be_followed_to_its_end_across_a_ctrl_c(project):
    project.config.unlink()
    keyboard, terminal = pty.openpty()
    try:
        demo = await project.start("demo", stdin=terminal)
        first = (await demo.wait_for(r"type:  (.+)\n"))[1]
        os.write(keyboard, f"{first}\n".encode())
        await demo.wait_for("press Ctrl-C")
        assert await demo.end(signal.SIGINT) == 0
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert "Traceback" not in demo.output
    [question] = (await project.call("questions", "--json")).json

    demo = await project.start("demo")
    typed = []
    for count in range(1, 6):
        await demo.wait_for(r"(?s)\A" + "(?>.*?Next, type:)" * count)
        typed.append(re.findall(r"Next, type:  (.+?)(?:  |\n)", demo.output)[-1])
        demo.type(typed[-1])
    await demo.wait_for("That was the tour")
    demo.keyboard.close()
    assert await demo.end() == 0
    assert [line.split()[0] for line in typed] == ["/as", "approve", "/release", "/as", "approve"]
    assert question["text"] in demo.output
    assert re.search(r"Deployed checkout to prod .* by ben.\n.*\(simulated", demo.output)
    assert re.search(r"Published \(simulated.*\n.*\(simulated model\)", demo.output)

    assert len((await project.call("runs", "--json")).json) == 2
    assert first in (await project.run("demo", "--reset")).out
    assert (await project.call("runs", "--json")).json == []


async def test_an_answer_that_validate_refuses_is_never_shown_as_counted(chat):
    bot = Bot("b")

    @bot.command()
    async def size(ctx):
        return f"Got {await ctx.ask_int('Replicas?', validate=lambda n: n or None, retries=1)}."

    out = await chat("ana", "/size", "0", "0", bots=[bot])
    assert "One try is left." in out and 'I cannot use "0". No tries are left.' in out
    assert "Counted" not in out and "Answered" not in out and out.endswith("Got None.\n")


async def test_each_kind_of_trigger_can_be_tried(project, chat):
    bot = Bot("sample")
    project.config.write_text(project.config.read_text() + '\n[rooms]\nden = "local:den"\n')
    (project.folder / "push.json").write_text('{"n": 2}')
    bot.schedule("0 9 * * mon", room="den", name="weekly")(lambda ctx: "A good week")
    bot.webhook("push", room="den")(lambda ctx: f"{ctx.event} {ctx.params['n']}")
    bot.on("made", name="look")(lambda ctx: f"Saw {ctx.event}")
    bot.hear("hello", rooms="den", name="greet")(lambda ctx: f"Hi, {ctx.user}")
    bot.on_reaction("ticket", name="file")(lambda ctx: f"Filed: {ctx.message}")
    tries = ["/try", "/try weekly", '/try push event="Push Hook" {"n": 1}', "/try push push.json"]
    talk = ["/try look", "/try push {", "/in den", "hello", "/react ticket"]
    out = await chat("ana", *tries, *talk, bots=[bot])
    shown = ["At 09:00 on Monday, UTC", "A good week", "Push Hook 1", "None 2", "Saw made"]
    assert [text for text in [*shown, "not JSON", "Filed: Hi, ana"] if text not in out] == []


async def test_a_form_is_asked_for_field_by_field_and_a_wrong_one_again(chat):
    lines = ["/change", "", "Web", "New: the cache", "9", "", "", "", "2"]
    out = await chat("ana", *lines, bots=[sample_bot()])
    prompts = re.findall(r"^(\w+) \(.*\)\?$", out, re.MULTILINE)
    assert " ".join(prompts) == "Service Service Summary Hosts Regions Urgent Ticket Hosts"
    assert "hosts: It should be less than or equal to 8." in out
    assert "Got service='web' summary='New: the cache' hosts=2 regions=['eu'] urgent=False" in out


async def test_files_are_attached_by_their_path_and_saved_in_a_folder(chat, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "my app.log").write_bytes(b"\xff ok")
    bot = Bot("files")

    @bot.command()
    async def back(ctx):
        await ctx.say(files=ctx.files)

    lines = ["/attach nowhere", f"/attach {tmp_path}/my\\ app.log", "/back"]
    out = await chat("ana", *lines, bots=[bot])
    assert "There is no file 'nowhere'" in out
    (saved,) = tmp_path.glob("robotlab-*/my app.log")
    assert f"Saved as {saved}" in out and saved.read_bytes() == b"\xff ok"


async def test_the_terminal_shows_mentions_and_edits_in_order_and_can_be_read_back(chat):
    bot = Bot("sample")

    @bot.command()
    async def go(ctx):
        message = await ctx.say("At 0%", mention="ana")
        await ctx.ask("Why?")
        said = [one.text for one in await ctx.thread() if not one.from_bot]
        await message.edit("At 100%")
        return f"Done: {said}"

    output = await chat("ana", "/go", "Because", bots=[bot])
    assert "@ana At 0%" in output
    assert output.index("At 100%") < output.index("Done: ['Because']")
