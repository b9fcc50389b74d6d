"""Files in and out, on the engine. Each connector's own tests cover its service."""

import itertools

import pytest

from robotlab import Bot, Context, File, FileUnavailable, Robot, UsageError, limits
from robotlab.connector import Capabilities, MessageEvent, Place, Sender, TryLater
from robotlab.services.pruning import Pruning
from robotlab.store.records import FileChunk, FileOwner, JournalEntry
from robotlab.testing import Lab, ScriptedModel
from tests.databases import on_both_databases
from tests.rows import stored

#: It takes several rows, and is no text.
BYTES = bytes(range(256)) * 1200
PDF = File("note.pdf", BYTES)


def sample_bot(draft=lambda: PDF):
    bot = Bot("files")

    @bot.command()
    async def echo(ctx: Context):
        await ctx.sleep("1m")
        await ctx.say("Back", files=ctx.files)

    @bot.command()
    async def render(ctx: Context):
        file = await ctx.once("render", draft)
        await ctx.sleep("1m")
        await ctx.say(files=[File("copy.pdf", await file.read()), File("empty.log", "")])

    @bot.command()
    async def publish(ctx: Context):
        decision = await ctx.approve("Publish?", to="ben", files=[draft()], accept_files=True)
        await ctx.say(f"It is {decision.status}.", files=decision.files)

    @bot.command()
    async def report(ctx: Context, count: int):
        return [File(f"{number}.csv", "a,b") for number in range(count)]

    @bot.command()
    async def log(ctx: Context):
        return "\n".join(f"line {number}" for number in range(600))

    return bot


async def hear(lab, text, *files, direct=True):
    ref = lab.chat.new_ref()
    place = Place("@ana" if direct else "general", direct=direct)
    event = MessageEvent(id=ref, ref=ref, sender=Sender("ana"), place=place, text=text, files=files)
    await lab.deliver(event)
    return event


@on_both_databases
async def test_files_outlast_a_restart_are_stored_once_and_go_with_their_last_run():
    async def prune():
        await Pruning(lab.platform.database, 86_400, {}, lambda *_: None).run()
        return b"".join(chunk.data for chunk in await stored(lab, FileChunk))

    async with Lab(sample_bot()) as lab:
        chat = lab.direct("ana")
        await chat.say("ana", "echo", files=[PDF])
        await lab.restart()
        await lab.advance("2d")
        assert [await file.read() for file in chat.messages[-1].files] == [BYTES]
        assert chat.messages[-1].files[0].content_type == "application/pdf"
        await chat.say("ana", "echo", files=[File("again.pdf", BYTES)])
        assert await prune() == BYTES
        await lab.advance("2d")
        assert await prune() == b""
        assert not await stored(lab, FileOwner)


async def test_a_step_may_return_a_file_whose_bytes_stay_out_of_the_journal():
    async with Lab(sample_bot()) as lab:
        thread = await lab.command("ana", "/render")
        await lab.restart()
        await lab.advance("1m")
        assert thread.messages[-1].files == [File("copy.pdf", BYTES)]
        assert thread.last == "Not attached: empty.log (0 bytes). It is empty."
        assert len(repr(await stored(lab, JournalEntry))) < 10_000


async def test_the_files_that_a_command_returns_are_posted_and_those_past_the_limit_named():
    async with Lab(sample_bot()) as lab:
        message = (await lab.command("ana", "/report 11")).messages[-1]
        assert [file.name for file in message.files] == [f"{number}.csv" for number in range(10)]
        assert message.text.startswith("Not attached: 10.csv (3 bytes)\nThey are too many")


async def test_only_files_that_a_run_gets_are_downloaded_and_only_once():
    downloads = []

    async def fetch():
        downloads.append("one")
        return b"data"

    file = File.remote("a.txt", 4, None, fetch)
    async with Lab(sample_bot()) as lab:
        await hear(lab, "look at this", file, direct=False)
        await hear(lab, "", file)
        assert (
            lab.direct("ana").last == "Nothing here is waiting for a file, so I did not open a.txt."
        )
        assert not downloads and not lab.room("general").messages
        await lab.deliver(await hear(lab, "echo", file))
        assert downloads == ["one"]


async def test_a_file_that_cannot_be_had_is_named_to_its_sender_and_to_the_bot():
    async def fail():
        raise TryLater("The service is down.")

    huge = File.remote("core", limits.FILE_SIZE + 1, None, fail)
    async with Lab(sample_bot()) as lab:
        await hear(lab, "echo", huge, File.remote("a.txt", 4, None, fail), PDF)
        chat = lab.direct("ana")
        assert chat.last.splitlines() == [
            "I could not take core (10.0 MB). The limit for a file is 10 MB.",
            "I could not take a.txt (4 bytes). It could not be downloaded. The service is down.",
        ]
        await lab.advance("1m")
        assert chat.messages[-1].files == [PDF]
        assert "Not attached: core (10.0 MB). The limit" in chat.last
    with pytest.raises(FileUnavailable, match=r"core cannot be read\. Too large"):
        await File.unavailable("core", 1, None, "Too large.").read()


async def test_an_approval_covers_exactly_the_files_that_were_shown():
    drafts = itertools.chain([PDF], itertools.repeat(File("note.pdf", BYTES[::-1])))
    async with Lab(sample_bot(lambda: next(drafts))) as lab:
        thread = await lab.command("ana", "/publish")
        assert thread.questions[0].files == [PDF]
        assert thread.questions[0].text == "Publish?\nAttached: note.pdf (307 kB)"
        await lab.restart()
        await thread.click("ben", "Approve")
        assert "void" in thread and "It is approved" not in thread
        assert await thread.questions[1].files[0].read() == BYTES[::-1]
        await thread.click("ben", "Approve")
        assert thread.last == "It is approved."


async def test_files_from_an_approver_end_an_approval_and_a_yes_beside_them_does_not_count():
    other = File("other.pdf", b"%PDF")
    async with Lab(sample_bot()) as lab:
        thread = await lab.command("ana", "/publish")
        await thread.say("chi", files=[other])
        assert "did not open other.pdf" in thread.last
        await thread.say("ben", "yes", files=[other])
        assert (thread.last, thread.messages[-1].files) == ("It is cancelled.", [other])


async def test_a_service_without_files_names_them_and_points_to_the_console():
    async with Lab(sample_bot(), capabilities=Capabilities()) as lab:
        thread = await lab.command("ana", "/publish")
        assert "note.pdf (307 kB)\nFiles cannot be sent here. The console" in thread


async def test_a_very_long_text_goes_as_a_file_under_its_first_lines():
    async with Lab(sample_bot(), capabilities=Capabilities(files=True, long_text=2000)) as lab:
        message = (await lab.command("ana", "/log")).messages[-1]
        assert message.text.startswith("line 0\nline 1\n")
        assert message.text.endswith("\n… All of it is in message.txt (5 kB).")
        assert (await message.files[0].read()).count(b"line") == 600


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\ana\\a.png", "a.png"),
        ("a\r\nb\u202e.txt", "a__b_.txt"),
        ("..", "file"),
        ("é" * 300 + ".pdf", "é" * 50 + "…éééééé.pdf"),
    ],
)
def test_a_name_is_safe_to_show_and_to_save_under(given, name):
    assert File(given, b"").name == name


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ([File("core", bytes(limits.FILE_SIZE + 1))], "The limit for a file is 10 MB"),
        ([PDF] * 11, "10 files in one message"),
        (["deploy.log"], "takes a list such as"),
    ],
)
async def test_what_no_message_could_hold_is_refused(files, complaint):
    bot = Bot("files")

    @bot.command()
    async def send(ctx: Context):
        with pytest.raises(UsageError, match=complaint):
            await ctx.say("Here", files=files)
        return "Refused."

    async with Lab(bot) as lab:
        assert (await lab.command("ana", "/send")).last == "Refused."


async def test_a_listener_gets_the_files_of_the_message_that_it_heard():
    bot = Bot("files")

    @bot.hear("crashed")
    async def crash(ctx: Context):
        return f"Filed {await ctx.files[0].read()}"

    async with Lab(bot) as lab:
        await lab.room("general").say("ana", "It crashed", files=[File("core", b"dump")])
        assert lab.room("general").last == "Filed b'dump'"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_robot_reads_a_log_however_it_was_saved(encoding):
    bot, model = Bot("logs", files=True).add_robot(Robot("sre")), ScriptedModel("It is full.")
    async with Lab(bot, model=model) as lab:
        log = File("app.log", "ERROR café is full".encode(encoding))
        await lab.direct("ana").say("ana", "@sre why?", files=[log])
    assert model.requests[0].messages[-1]["content"].endswith("app.log:]\nERROR café is full")
