import logging

import pytest

from robotlab import ConfigError
from robotlab.store.coordinator import Coordinator
from robotlab_pushover import PushoverConnector
from robotlab_pushover.receipts import Receipts
from tests.pager import PEOPLE, PUBLIC_URL, lab_with, result, until
from tests.pushover.standin import TOKEN, Pushover, user_key


@pytest.fixture
async def pushover(clock, caplog):
    caplog.set_level(logging.DEBUG)
    async with Pushover(PEOPLE, clock.now) as pushover:
        yield pushover
    assert pushover.violations == []
    logged = "\n".join(record.getMessage() for record in caplog.get_records("call"))
    assert not any(secret in logged for secret in (TOKEN, *map(user_key, [*PEOPLE, "lost"])))


@pytest.fixture
async def lab(pushover, clock):
    async with lab_with(PushoverConnector(TOKEN, pushover.url), user_key, clock) as lab:
        yield lab


def latest(pushover, person):
    return [one for one in pushover.notifications if pushover.person(one) == person][-1]


async def test_a_tap_acknowledges_also_after_a_restart_and_stops_the_other_phones(lab, pushover):
    thread = await lab.command("chi", "/wake <b>Disk</b> &priority=-2 größer")
    assert sorted(pushover.ringing()) == ["ana", "ben"]
    anas = latest(pushover, "ana")
    assert "<b>Disk</b> &priority=-2 größer" in anas.text
    assert anas.fields["url"].startswith(PUBLIC_URL)
    await lab.stop()
    pushover.tap(anas)
    pushover.failures["receipt"] = [500, "drop"]
    await lab.start()
    await until(lab, lambda: result(thread))
    assert result(thread) == "Result: Acknowledge by ana"
    assert pushover.ringing() == []
    assert len(pushover.notifications) == 2


async def test_a_leader_that_was_overtaken_in_a_send_spoils_no_later_receipt(
    pushover, clock, monkeypatch
):
    class WithAnEarlierLeader(PushoverConnector):
        async def start(self, host):
            self.earlier = await Receipts.load(None, host)
            await super().start(host)

    connector = WithAnEarlierLeader(TOKEN, pushover.url)
    async with lab_with(connector, user_key, clock) as lab:
        thread = await lab.command("chi", "/wake Disk full")
        with monkeypatch.context() as patch:
            patch.setattr(Coordinator, "leads", lambda *_: False)
            await connector.earlier.put("late", {"user": user_key("ben"), "at": 0, "receipt": ""})
        await lab.stop()
        pushover.tap(latest(pushover, "ana"))
        await lab.start()
        await until(lab, lambda: result(thread))
        assert result(thread) == "Result: Acknowledge by ana"


async def test_an_answer_in_chat_stops_the_ringing_and_a_late_tap_answers_no_other_page(
    lab, pushover
):
    first = await lab.command("chi", "/wake Disk full")
    late, pushover.failures["cancel_by_tag"] = latest(pushover, "ana"), [500]
    await first.click("ben", "Resolve")
    await until(lab, lambda: not pushover.ringing())
    await lab.advance("2m")
    second = await lab.command("chi", "/wake Queue long")
    pushover.tap(late)
    await until(lab, lambda: latest(pushover, "ben").polled_at > 0)
    pushover.tap(latest(pushover, "ben"))
    await until(lab, lambda: result(second))
    assert result(second) == "Result: Acknowledge by ben"


async def test_a_tap_never_approves(lab, pushover):
    thread = await lab.command("chi", "/drop")
    [notification] = pushover.notifications
    assert "Acknowledging only means: Stop ringing." in notification.text
    pushover.tap(notification)
    await until(lab, lambda: notification.polled_at > 0)
    await lab.advance("1m")
    assert result(thread) is None
    await thread.click("ana", "Reject")
    assert result(thread) == "Result: rejected"


@pytest.mark.parametrize("failure", ["drop", "late 502", 500])
async def test_a_send_in_doubt_is_cancelled_before_it_is_repeated(lab, pushover, failure):
    most, pushover.failures["messages"] = [], [failure]
    pushover.on_shown = lambda _: most.append(len(pushover.ringing()))
    await lab.command("chi", "/drop")
    await until(lab, lambda: len(pushover.notifications) == (1 if failure == 500 else 2))
    await until(lab, lambda: pushover.notifications[-1].polled_at > 0)
    assert pushover.ringing() == ["ana"]
    assert max(most) == 1
    *first, second = ("earlier copy, that did not count" in n.text for n in pushover.notifications)
    assert second and not any(first)


async def test_a_send_in_doubt_stops_ringing_if_its_question_is_answered_first(lab, pushover):
    pushover.failures["messages"] = ["drop"]
    thread = await lab.command("chi", "/drop")
    assert pushover.ringing() == ["ana"]
    await thread.click("ana", "Reject")
    await lab.restart()
    await until(lab, lambda: pushover.notifications[0].is_cancelled)
    assert len(pushover.notifications) == 1


async def test_a_refused_user_key_is_tried_once_and_the_others_still_ring(pushover, clock, caplog):
    calls = []
    pushover.on_call = calls.append
    phone = PushoverConnector(TOKEN, f"{pushover.url}/1/")
    async with lab_with(phone, lambda name: user_key(name.replace("ana", "lost")), clock) as lab:
        await lab.command("chi", "/wake " + "💥" * 1500)
        await lab.advance("1m")
        assert pushover.ringing() == ["ben"]
    assert calls.count("messages") == 2
    assert "Check their `pushover` in [people]" in caplog.text


async def test_mistakes_in_the_set_up_are_named(pushover, clock):
    wrong = PushoverConnector("b" * 30, pushover.url)
    with pytest.raises(ConfigError, match=r"refuses pushover\.token"):
        async with lab_with(wrong, user_key, clock):
            pass
    with pytest.raises(ConfigError, match="30 letters and digits"):
        async with lab_with(wrong, lambda name: f"{name}@pomail.net", clock):
            pass
    right = PushoverConnector(TOKEN, pushover.url)
    assert await right.check() == []
    pushover.remaining = 3
    assert "Only 3 messages are left" in (await right.check())[0]


async def test_a_tap_during_downtime_is_heard_before_an_overdue_step_wakes_anyone(lab, pushover):
    await lab.platform.start("climb")
    await lab.settle()
    await lab.stop()
    pushover.tap(latest(pushover, "ana"))
    await lab.advance("10m")
    await lab.start()
    assert await lab.platform.questions() == []
    assert [pushover.person(one) for one in pushover.notifications] == ["ana"]


async def test_quick_restarts_poll_no_receipt_twice_in_five_seconds(lab, pushover):
    await lab.command("chi", "/drop")
    for pause in ("6s", "1s", "1s"):
        await lab.stop()
        await lab.advance(pause)
        await lab.start()
    assert latest(pushover, "ana").polled_at == lab.clock.now() - 2


async def test_a_notification_is_cancelled_by_its_receipt_if_its_tag_is_refused(lab, pushover):
    pushover.failures["cancel_by_tag"] = [404]
    await (await lab.command("chi", "/drop")).click("ana", "Reject")
    assert pushover.ringing() == []
