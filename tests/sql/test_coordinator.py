"""Several platforms on one PostgreSQL database. The slow poll is off unless a test is about it."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from robotlab import Approval, Bot, Cyborg, Network, Refused
from robotlab.connector import Connector
from robotlab.replay import journal
from robotlab.replay.platform_scope import StoredHistories
from robotlab.robots.history import History
from robotlab.services import question_messages
from robotlab.testing import Lab
from robotlab.testing.chat import MemoryChat
from robotlab.workers import runner
from robotlab_sql.postgres import coordinator, store
from robotlab_sql.postgres.notifications import Notifications
from tests import postgres
from tests.email.relay import Relay
from tests.inbound.histories import refuse_reads, type_unheard
from tests.sql.cluster import (
    coordinator_of,
    record_as_leader,
    start_on,
    status,
    until,
    until_acquainted,
)


def shipping(place, log):
    bot, process = Bot("ship"), SimpleNamespace(place=place)

    def note(what):
        """The place is no argument: each process has to make the same call."""
        log.append(f"{what} on {process.place}")

    @bot.command(idempotent=True)
    async def ship(ctx):
        await ctx.once("build", note, "built")
        if await ctx.approve("Ship?", to="ben", timeout="1h"):
            await ctx.once("ship", note, "shipped")
        return "Over."

    return bot


async def test_the_process_that_takes_an_answer_goes_on_and_the_leader_sends(
    join, postgres_url, monkeypatch
):
    monkeypatch.setattr(MemoryChat, "history", Connector.history)  # Nothing has to be read first.
    log = []
    first, second = await join(shipping(1, log)), await join(shipping(2, log))
    run = await start_on(first, "ship")
    [question] = await second.platform.questions(run=run)
    await second.platform.answer(question.id, "yes", by="ben")
    assert str(await first.platform.wait(run, 30)) == "Over."
    assert log == ["built on 1", "shipped on 2"]
    await until(lambda: "Approved by ben" in first.direct("ben"))
    assert second.chat.messages == []
    assert postgres.execute(postgres_url, "SELECT * FROM procrastinate_jobs") == []


async def test_an_old_process_that_restarts_takes_no_joiner_for_a_leaver(join):
    bot = Bot("ship")

    @bot.command()
    async def ship(ctx):
        return (await ctx.approve("Ship?", to="dee")).status

    old = await join(bot, people=["ana"])
    new = await join(bot, people=["ana", "dee"])
    await old.stop()
    run = await start_on(new, "ship")
    await new.settle()
    await old.start()
    [question] = await new.platform.questions(run=run)
    assert question.asked == ["dee"]

    await new.stop()  # So the change is being undone.
    await old.advance("30m")
    assert await old.platform.questions(run=run) == []


async def test_a_long_run_in_one_processes_memory_is_replayed_once_another_has_had_it(
    join, monkeypatch
):
    monkeypatch.setattr(MemoryChat, "history", Connector.history)
    monkeypatch.setattr(journal, "LONG", 0)
    bot, shipped, passes = Bot("ship"), [], []

    @bot.command()
    async def ship(ctx):
        passes.append(len(shipped))
        for number in range(6):
            await ctx.approve(f"Ship {number}?", to="ben")
            await ctx.once("ship", shipped.append, number)

    first, second = await join(bot), await join(bot)
    run = await start_on(first, "ship")
    for lab in (first, first, second, second, first, first):
        [question] = await lab.platform.questions(run=run)
        await lab.platform.answer(question.id, "yes", by="ben")
        await lab.settle()
    await first.platform.wait(run, 30)
    assert (shipped, passes) == (list(range(6)), [0, 0, 2, 4])


async def test_a_vote_that_another_process_takes_waits_for_the_leader_to_read(join):
    log = []
    leader, other = await join(shipping(1, log)), await join(shipping(2, log))
    run = await start_on(leader, "ship")
    await until(lambda: "Ship?" in leader.direct("ben"))
    await type_unheard(leader, leader.direct("ben"), "ben", "no")
    [question] = await other.platform.questions(run=run)
    await other.platform.answer(question.id, "yes", by="ben")
    await until(lambda: "Rejected by ben" in leader.direct("ben"))
    assert log == ["built on 1"]


async def test_a_new_leader_finishes_the_reading_that_the_old_one_could_not(join):
    log = []
    old, new = await join(shipping(1, log)), await join(shipping(2, log))
    run = await start_on(old, "ship")
    await until(lambda: "Ship?" in old.direct("ben"))
    for name in ("send", "update", "history"):
        setattr(new.chat, name, getattr(old.chat, name))
    refuse_reads(old, retry_after=60)
    await old.direct("ben").click("ben", "Approve")
    assert "being checked" in old.direct("ben")
    await old.stop()
    assert str(await new.platform.wait(run, 30)) == "Over."
    assert log == ["built on 1", "shipped on 2"]


async def test_the_leader_catches_up_when_another_process_can_hear_again(join, monkeypatch):
    """As when a worker leads, and Slack has given up on the only server."""
    monkeypatch.setattr(MemoryChat, "exclusive", False)
    leader = await join(shipping(1, []))
    await start_on(leader, "ship")
    await until(lambda: "Ship?" in leader.direct("ben"))
    await leader.settle()
    leader.chat.host = None
    await leader.direct("ben").say("ben", "approve")
    await join(shipping(2, []))
    await until(lambda: "Approved by ben" in leader.direct("ben"))


@pytest.mark.parametrize("call", ["send", "update"])
async def test_what_a_paused_leader_sends_late_is_put_right(join, call):
    old, new = await join(shipping(1, [])), await join(shipping(2, []))
    chat, paused, woken = old.chat, asyncio.Event(), asyncio.Event()
    for name in ("send", "update", "find"):
        setattr(new.chat, name, getattr(chat, name))

    async def pause_first(*arguments):
        paused.set()
        await woken.wait()
        return await getattr(new.chat, call)(*arguments)

    setattr(chat, call, pause_first)
    [question] = await old.platform.questions(run=await start_on(old, "ship"))
    if call == "update":
        await old.settle()
        await old.platform.database.commit(
            lambda uow: uow.redraw(*question_messages.of(uow, question.id))
        )
    await paused.wait()
    await record_as_leader(new)
    await coordinator_of(new).start_leading()
    await until(lambda: "Ship?" in old.direct("ben"))
    await new.platform.answer(question.id, "yes", by="ben")
    await until(lambda: "Approved by ben" in old.direct("ben"))
    await new.settle()
    woken.set()
    await old.settle()
    assert len(chat.messages) == (2 if call == "send" else 1)
    await until(lambda: all("Approved by ben" in str(shown) for shown in chat.messages))


@pytest.mark.filterwarnings("ignore:.*event loop:RuntimeWarning")
async def test_a_leader_that_was_paused_drops_the_update_that_it_had_in_hand(join):
    lab, tried, written = await join(shipping(1, []), takeover=1), asyncio.Event(), []
    [question] = await lab.platform.questions(run=await start_on(lab, "ship"))
    await lab.settle()

    async def paused_on_the_way(message, ref):
        if tried.is_set():
            return ref
        tried.set()
        asyncio.get_running_loop().call_soon(time.sleep, 1.1)
        await asyncio.sleep(0.01)
        written.append(ref)  # over whatever another leader has written meanwhile
        return ref

    lab.chat.update = paused_on_the_way
    await lab.platform.database.commit(
        lambda uow: uow.redraw(*question_messages.of(uow, question.id))
    )
    await tried.wait()
    await lab.settle()
    assert written == []


async def test_of_two_answers_through_two_processes_one_wins(join):
    log = []
    labs = [await join(shipping(place, log)) for place in (1, 2)]
    runs = [(await labs[n % 2].platform.start("ship", by="ana")).id for n in range(20)]
    for run in runs:
        [question] = await labs[0].platform.questions(run=run)
        answers = (lab.platform.answer(question.id, "yes", by="ben") for lab in labs)
        outcomes = await asyncio.gather(*answers, return_exceptions=True)
        assert {type(outcome) for outcome in outcomes} == {type(None), Refused}
    await asyncio.gather(*(labs[1].platform.wait(run, 30) for run in runs))
    assert sorted(line.split()[0] for line in log) == ["built"] * 20 + ["shipped"] * 20


async def test_a_process_that_takes_no_work_leaves_new_runs_to_the_queue(join):
    log = []
    first, _ = await join(shipping(1, log)), await join(shipping(2, log))
    coordinator_of(first).takes_runs = False
    await first.command("ana", "/ship")
    await until(lambda: "Ship?" in first.room("general"))
    assert log == ["built on 2"]


async def test_the_leader_fires_a_deadline_that_another_process_set(join):
    first, second = await join(shipping(1, [])), await join(shipping(2, []))
    run = await start_on(second, "ship")
    await until(lambda: "Ship?" in first.direct("ben"))
    await first.advance("1h")
    await first.advance("1s")
    assert str(await second.platform.wait(run, 30)) == "Over."


def busy_beside_a_question(log, go):
    async def after(ctx):
        log.append("after")

    async def slow(ctx):
        try:
            await go.wait()
        finally:
            log.append("slow ended")

    network = Network("both").task("slow", slow).task("gate", Approval("Go?", to="ben"))
    return Bot("both").add_network(
        network.task("after", after, depends_on=["gate"]), command="both"
    )


async def test_an_answer_reaches_a_run_that_is_busy_in_another_process(join):
    logs, go = ([], []), asyncio.Event()
    first, second = [await join(busy_beside_a_question(log, go)) for log in logs]
    run = await start_on(first, command="both")
    [question] = await second.platform.questions(run=run)
    await second.platform.answer(question.id, "yes", by="ben")
    await until(lambda: logs[0] == ["after"])
    go.set()
    assert (await second.platform.wait(run, 30)).continues
    assert logs == (["after", "slow ended"], [])


async def test_a_cancellation_reaches_a_run_that_is_busy_in_another_process(join):
    logs, go = ([], []), asyncio.Event()
    first, second = [await join(busy_beside_a_question(log, go)) for log in logs]
    run = await start_on(first, command="both")
    await second.platform.questions(run=run)
    heard = []
    first.platform.database.subscribers.append(heard.append)
    await second.platform.cancel(run)
    await until(lambda: any(run in changes.runs and not changes.written for changes in heard))
    await status(first, run)  # It reads in turn, so it has now read of the cancellation too.
    go.set()
    await second.platform.wait(run, 30)
    assert (await status(second, run), logs) == ("cancelled", (["slow ended"], []))


async def test_the_slow_poll_makes_up_for_lost_notifications(join, monkeypatch):
    monkeypatch.setattr(coordinator, "SLOW_POLL", 0.1)
    monkeypatch.setattr(Notifications, "send", lambda *_: None)
    logs, go = ([], []), asyncio.Event()
    first, second = [await join(busy_beside_a_question(log, go)) for log in logs]
    run = await start_on(second, command="both")
    await until(lambda: first.direct("ben").questions)
    await first.direct("ben").click("ben", "Approve", settle=False)
    await until(lambda: logs[1] == ["after"])
    go.set()
    assert (await first.platform.wait(run, 30)).continues


async def test_a_broadcast_crosses_processes_and_its_handler_runs_once(join):
    heard, networks = [], []

    def listening():
        async def wait(ctx):
            return (await ctx.memory.get(Network.BROADCAST_KEY, wait=True))["payload"]["text"]

        networks.append(Network("news").task("wait", wait).on_broadcast(heard.append))
        return Bot("news").add_network(networks[-1], command="news")

    first, second = await join(listening()), await join(listening())
    run = await start_on(first, command="news")
    await first.settle()
    await second.platform.broadcast("Freeze.", to="ben")
    assert str(await first.platform.wait(run, 30)) == "Freeze."
    await until(lambda: heard and all(Network.BROADCAST_KEY in n.memory for n in networks))
    await until(lambda: "Freeze." in first.direct("ben"))
    assert len(heard) == 1


async def test_presence_and_a_question_outside_any_run_cross_processes(join):
    first, second = await join(), await join()

    def on(lab, work):
        return lab.platform.database.start_job(work)

    asking = on(second, Cyborg("ben").ask("Which colour?"))
    await until(lambda: first.direct("ben").questions)
    await first.direct("ben").say("ben", "blue")
    assert await asking == "blue"
    await on(first, Cyborg("ben").offline())
    assert await on(second, Cyborg("ben").ask("And now?", default="nobody there")) == "nobody there"


def release(*later_tasks):
    network = Network("release").task("gate", Approval("Go?", to="ben"))
    for name in later_tasks:
        network.task(name, lambda ctx: "Published.", depends_on=["gate"])
    return Bot("release").add_network(network, command="release")


@pytest.mark.parametrize("old_bots", [[], [release()]], ids=["no command", "no such task"])
async def test_a_process_that_lacks_a_runs_code_hands_it_back(join, old_bots):
    new = await join(release("publish"))
    thread = await new.command("ana", "/release 2.1")
    old = await join(*old_bots)
    [question] = await old.platform.questions()
    await old.platform.answer(question.id, "yes", by="ben")
    assert str(await old.platform.wait(question.run, 30)) == "Published."
    await new.advance("1m")
    assert "on hold" not in thread


async def test_a_run_whose_code_no_process_has_is_held_and_the_room_told_once(join, caplog):
    first = await join(release("publish"))
    thread = await first.command("ana", "/release 2.1")
    await first.restart(release())
    second = await join(release())
    await until_acquainted(first, second)
    [question] = await first.platform.questions()
    await first.platform.answer(question.id, "yes", by="ben")
    await until(lambda: caplog.text.count("is held") == 2)
    await asyncio.gather(first.settle(), second.settle())
    assert "on hold" not in thread
    await first.advance("15s")
    await until(lambda: "on hold" in thread)
    await first.advance("1m")
    assert str(thread).count("on hold: its task 'publish' is no longer in the code") == 1

    await join(release("publish"))
    await until(lambda: thread.last == "Published.")


async def test_a_process_that_stops_hands_over_its_runs_and_the_lead(join):
    began, never = [], asyncio.Event()

    def slow_on_the_first(place):
        async def work(ctx):
            began.append(place)
            return await never.wait() if place == 1 else "Done."

        return Bot("slow").add_network(
            Network("slow").task("work", work, idempotent=True), command="slow"
        )

    first, second = await join(slow_on_the_first(1)), await join(slow_on_the_first(2))
    assert second.platform.supervised["local"].state == "standby"
    run = await start_on(first, command="slow")
    await until(lambda: began)
    await first.stop()
    assert str(await second.platform.wait(run, 30)) == "Done."
    await until(lambda: second.platform.supervised["local"].state == "ok")


async def test_a_leader_that_has_been_replaced_sends_nothing_more(join):
    first, second = await join(), await join()
    await record_as_leader(second)
    await first.platform.broadcast("Freeze.", to="ben")
    await first.settle()
    assert first.chat.messages == []


async def test_runs_that_no_process_can_serve_are_tried_once_by_each(join, caplog):
    first = await join(release("publish"))
    threads = [await first.command("ana", "/release") for _ in range(5)]
    await first.restart(release())
    labs = [first, await join(release()), await join(release())]
    await until_acquainted(*labs)
    for question in await first.platform.questions():
        await first.platform.answer(question.id, "yes", by="ben")
    await until(lambda: caplog.text.count("is held") >= 15)
    for lab in labs:
        await lab.settle()
    await first.advance("15s")
    await until(lambda: all("on hold" in thread for thread in threads))
    assert caplog.text.count("is held") == 15


async def test_a_leader_that_has_been_replaced_fires_no_timer(join):
    first, second = await join(shipping(1, [])), await join()
    await start_on(first, "ship")
    await first.settle()
    await record_as_leader(second)
    await first.advance("2h")
    assert len(await second.platform.questions()) == 1


async def test_a_robots_history_keeps_what_two_processes_add_at_once(join):
    labs = [await join(), await join()]
    histories = [History(StoredHistories(lab.platform.database), "analyst", "") for lab in labs]
    said = [{"role": "user", "content": str(number)} for number in range(20)]
    await asyncio.gather(*(histories[n % 2].add(f"x{n}", [said[n]], 100) for n in range(20)))
    assert len(await histories[0].exchanges()) == 20


async def test_a_leader_that_began_to_stop_alone_hands_over_to_one_that_starts_later(join):
    first = await join()
    await coordinator_of(first).hand_over()
    assert first.platform.supervised["local"].state == "ok"
    second = await join()
    await until(lambda: second.platform.supervised["local"].state == "ok")
    assert first.platform.supervised["local"].state == "standby"


@pytest.fixture
async def behind_a_relay(postgres_url, monkeypatch):
    monkeypatch.setattr(coordinator, "SLOW_POLL", 0.05)
    port = postgres.shared().port
    async with Relay(port) as relay:
        url = postgres_url.replace(f":{port}/", f":{relay.port}/")
        async with Lab(config={"database": url, "server": {"takeover": "1s"}}) as lab:
            yield lab, relay


async def test_a_process_whose_database_hangs_gives_up_the_lead_and_can_stop(
    behind_a_relay, monkeypatch
):
    monkeypatch.setattr(coordinator, "TIMEOUT_FOR_LEAVING", 0.1)
    monkeypatch.setattr(runner, "TIMEOUT_FOR_HANDING_BACK", 0.1)
    monkeypatch.setattr(store, "TIMEOUT_AT_CLOSE", 0.1)
    lab, relay = behind_a_relay
    relay.go_silent()
    await until(lambda: lab.platform.supervised["local"].state == "standby")
    await asyncio.wait_for(lab.stop(), 30)


async def test_the_slow_poll_starts_no_jobs_while_the_database_is_down(behind_a_relay, caplog):
    lab, relay = behind_a_relay
    heard = []
    relay.down = True
    relay.cut()
    await until(lambda: lab.platform.supervised["local"].state == "standby")
    lab.platform.database.subscribers.append(heard.append)
    failures = caplog.text.count("can't be used")
    await until(lambda: caplog.text.count("can't be used") > failures + 3)
    assert heard == []
    relay.down = False
    await until(lambda: heard)
    await until(lambda: lab.platform.supervised["local"].state == "ok")
