import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robotlab import ChannelMessage, Cyborg, Interviewer, Network
from robotlab.testing.clock import FakeClock
from tests.people.wires import Wire, settle, started


async def test_a_correlating_channel_has_every_question_out_at_once():
    wire, heard = Wire(correlates=True), []
    interviewer = Interviewer(wire).on_initiative(heard.append)
    first, second = await interviewer.ask("One?"), await interviewer.ask("Two?")
    assert [question.id for question in wire.questions] == [first.id, second.id]
    await wire.say("just chatting")
    await wire.say("2", in_reply_to=second.id)
    await wire.say("1", in_reply_to=first.id)
    assert [await first.answer(), await second.answer()] == ["1", "2"]
    assert [message.content for message in heard] == ["just chatting"]


async def test_a_plain_channel_has_one_question_out_at_a_time():
    wire = Wire()
    interviewer = Interviewer(wire)
    first, second = await interviewer.ask("One?"), await interviewer.ask("Two?")
    assert len(wire.questions) == 1
    wire.inbound.put_nowait(ChannelMessage("1"))
    await wire.say("1, I said")
    await wire.say("2")
    assert [await first.answer(), await second.answer()] == ["1", "2"]


async def test_lines_from_before_a_question_do_not_answer_it(clock):
    wire = Wire()
    for _ in range(20):
        await wire.say("yes")
    question = await Interviewer(wire).ask("Drop the table?")
    await wire.say("yes", at=clock.now() - 1)
    assert question.status == "open"
    await wire.say("no")
    assert await question.answer() == "no"


async def test_a_late_line_is_told_so_and_does_not_answer_the_next_question(clock):
    wire = Wire()
    interviewer = Interviewer(wire)
    await interviewer.ask("Restart staging?", timeout=60)
    second = await interviewer.ask("Drop prod?")
    await clock.advance(61)
    await wire.say("yes")
    await clock.advance(2)
    assert [message.content for message in wire.sent[1:]] == [
        '"Restart staging?": Expired with no answer.',
        "That question is closed. Expired with no answer.",
        "Drop prod?",
    ]
    assert second.status == "open"


async def test_a_question_that_expires_in_the_queue_is_never_shown(clock):
    wire = Wire()
    interviewer = Interviewer(wire)
    questions = [await interviewer.ask(text) for text in ("One?", "Two?", "Three?")]
    waiting = await started(questions[1].answer(timeout=5))
    await clock.advance(5)
    assert waiting.result() is None
    await wire.say("1")
    assert [message.content for message in wire.sent] == ["One?", "Three?"]


async def test_only_the_person_may_answer(caplog):
    wire = Wire(correlates=True)
    wire.address = "U01"
    question = await Cyborg("ana", channel=wire).ask_async("Deploy?")
    await wire.say("yes", in_reply_to=question.id, sender="mallory")
    assert wire.notices == ["That question is for ana, not mallory."]
    await wire.say("no", in_reply_to=question.id, sender="U01")
    assert await question.answer() == "no"
    assert "mallory" in caplog.text


async def test_a_failed_delivery_ends_the_question_with_its_cause_and_blocks_nothing():
    class Flaky(Wire):
        async def deliver(self, message):
            if message.content == "One?":
                raise ConnectionError("no route")
            await super().deliver(message)

    ana = Cyborg("ana", channel=Flaky())
    result = await Network("n").task("ask", ana).run("One?")
    assert result.errors == {"ask": ["ana is unreachable (ConnectionError: no route)"]}
    question = await ana.ask_async("Two?")
    await ana.channel.say("2")
    assert await question.answer() == "2"


async def test_a_delivery_that_hangs_does_not_outlast_the_timeout(clock):
    class Stuck(Wire):
        async def deliver(self, message):
            await asyncio.Event().wait()

    waiting = await started(Cyborg("ana", channel=Stuck()).ask("One?", timeout=5, default="none"))
    await clock.advance(5)
    assert waiting.result() == "none"


@pytest.mark.parametrize(("failures", "status"), [(3, "answered"), (4, "undeliverable")])
async def test_receiving_is_tried_again_before_the_channel_counts_as_closed(
    clock, failures, status
):
    class Flaky(Wire):
        left = failures

        async def receive(self):
            self.left -= 1
            if self.left >= 0:
                raise ConnectionError("reset")
            return await super().receive()

    interviewer = Interviewer(Flaky(correlates=True))
    question = await interviewer.ask("One?")
    await interviewer.channel.say("1", in_reply_to=question.id)
    await clock.advance(5)
    assert question.status == status
    assert isinstance(interviewer.last_error, ConnectionError)


@pytest.mark.parametrize("by_the_channel", [True, False])
async def test_closing_strands_no_waiter(by_the_channel):
    wire = Wire()
    interviewer = Interviewer(wire)
    questions = [await interviewer.ask(text, default="-") for text in ("One?", "Two?")]
    await (wire.inbound.put(None) if by_the_channel else interviewer.close())
    assert [await question.answer() for question in questions] == ["-", "-"]
    assert len(wire.questions) == 1


async def test_every_handler_hears_and_one_may_ask_back():
    wire, heard = Wire(), []
    ana = Cyborg("ana", channel=wire)

    async def ask_back(message):
        heard.append(await ana.ask(f"{message}, where?"))

    ana.on_human(lambda message: 1 / 0).on_human(ask_back).listen()
    await wire.say("deploy")
    await wire.say("prod")
    ana.stop_listening()
    await wire.say("unheard")
    assert (heard, len(wire.questions)) == (["prod"], 1)
    assert isinstance(ana.interviewer.last_error, ZeroDivisionError)


EVENTS = st.lists(
    st.tuples(
        st.sampled_from(["ask", "ask", "answer", "answer", "stray", "cancel", "expire", "wait"]),
        st.integers(0, 7),
    ),
    max_size=25,
)


@given(EVENTS, st.booleans())
def test_no_interleaving_misattributes_an_answer(events, correlates):
    asyncio.run(interleave(events, correlates))


async def interleave(events, correlates):
    """The person answers with a question's own text, so a wrong match shows."""
    wire, clock = Wire(correlates), FakeClock()
    interviewer = Interviewer(wire, clock=clock)
    questions, expected, waits = {}, set(), []

    def on_the_wire():
        return [sent for sent in wire.questions if questions[sent.id].status == "open"]

    for event, number in events:
        if event == "ask":
            question = await interviewer.ask(f"Q{len(questions)}")
            questions[question.id] = question
        elif event == "answer" and wire.questions:
            # A plain channel's person can only mean the last question that they saw.
            seen = wire.questions[number % len(wire.questions) if correlates else -1]
            if seen in on_the_wire():
                expected.add(seen.id)
            for _ in range(1 + number % 3):
                reply = ChannelMessage(seen.content, in_reply_to=seen.id if correlates else None)
                wire.inbound.put_nowait(reply)
        elif event == "stray" and (correlates or not on_the_wire()):
            wire.inbound.put_nowait(ChannelMessage("stray"))
        elif event == "cancel" and questions:
            list(questions.values())[number % len(questions)].cancel()
        elif event == "expire" and questions:
            question = list(questions.values())[number % len(questions)]
            waits.append(asyncio.ensure_future(question.answer(timeout=number)))
        elif event == "wait":
            await clock.advance(number)
        await settle()
        assert correlates or len(on_the_wire()) <= 1

    await clock.advance(60)
    assert all(wait.done() for wait in waits)
    assert on_the_wire() or all(question.status != "open" for question in questions.values())
    for question in questions.values():
        question.cancel()
        assert await question.answer() == (question.content if question.id in expected else None)
