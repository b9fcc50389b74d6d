import asyncio
import base64
import gzip
import io
import json
import threading
from unittest import mock

import pytest

from robotlab.web import server
from robotlab_oncall import bot
from robotlab_oncall.alerting import intake
from tests.oncall.desk import KEY, alert, desk_with, event, webhook

AM, GRAFANA, EVENTS = "/alerts/alertmanager", "/alerts/grafana", "/v2/enqueue"


def without(body, key):
    return {name: value for name, value in body.items() if name != key}


async def test_an_alert_opens_a_thread_and_pages_whoever_is_on_call(desk):
    first = alert()
    first["annotations"] |= {"description": "p99 is 4 s", "runbook_url": "https://wiki.example/pay"}
    assert await desk.send(first) == 1
    heading, card = desk.ops.messages
    assert heading.text == "Incident 1 (checkout, critical): SlowPayments: Payments take over 2 s"
    assert card.buttons == ["Acknowledge", "Resolve", "Escalate", "Snooze 1h"]
    assert card.card.detail.splitlines() == [
        "SlowPayments: Payments take over 2 s (instance=web1 severity=critical)",
        "p99 is 4 s",
        "https://wiki.example/pay",
    ]
    assert desk.pages() == [("09:00", "ana")]


async def test_an_accepted_alert_survives_a_crash_straight_after_the_reply(desk):
    await desk.send(settle=False)
    await desk.lab.restart()
    assert desk.paged() == ["ana"]
    assert len(desk.threads()) == 1


async def test_an_alert_whose_body_stalls_is_not_called_invalid(desk, monkeypatch):
    monkeypatch.setattr(server, "BODY_TIMEOUT", 0.05)
    async with server.Server(("127.0.0.1", 0), desk.lab.platform.routes()) as listening:
        port = listening.url.rpartition(":")[2]
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"POST /v2/enqueue HTTP/1.1\r\nHost: here\r\nContent-Length: 9\r\n\r\n{")
        reply = await reader.read()
        writer.close()
    assert reply.startswith(b"HTTP/1.1 408")


async def test_an_alert_that_cannot_be_stored_gets_503(desk):
    await desk.lab.stop()
    assert (await desk.post(AM, webhook()))[0] == 503
    assert (await desk.post(EVENTS, event()))[0] == 503
    await desk.lab.start()
    assert await desk.open_numbers() == []


async def test_overload_is_shed_with_503_and_never_429():
    # prometheus/alertmanager#2121
    async with desk_with(max_pending=3) as desk:
        release = threading.Event()
        slow_disk = asyncio.create_task(bot.transaction(lambda tx: release.wait(30)))
        await asyncio.sleep(0)
        posts = [desk.post(AM, webhook(group=f"g{n}"), settle=False) for n in range(8)]
        replies = asyncio.as_completed(posts)
        try:
            shed = [(await next(replies))[0] for _ in range(5)]
            shed.append((await desk.post(EVENTS, event(), settle=False))[0])
        finally:
            release.set()
        assert shed == [503] * 6
        assert [(await reply)[0] for reply in replies] == [200] * 3
        await slow_disk
        assert await desk.send(group="later") == 4


async def test_a_wrong_key_gets_401_and_opens_nothing(desk):
    wrong = ["", "Bearer", "Bearer no", f"Bearer {KEY[:-1]}", KEY, "Basic ???", "Bearer é"]
    for path in (AM, GRAFANA):
        for header in wrong:
            status, _ = await desk.post(path, webhook(), headers={"Authorization": header})
            assert status == 401, header
    assert await desk.open_numbers() == []


async def test_the_key_may_be_a_password_and_the_scheme_in_any_case(desk):
    basic = "Basic " + base64.b64encode(f"grafana:{KEY}".encode()).decode()
    for header in (basic, f"bearer  {KEY}"):
        assert (await desk.post(GRAFANA, webhook(), headers={"Authorization": header}))[0] == 200


async def test_a_malformed_webhook_gets_400_with_the_field(desk):
    cases = {
        "groupKey": without(webhook(), "groupKey"),
        "alerts": webhook() | {"alerts": "many"},
        "alerts[1].status": webhook(alert(), alert("web2", "burning")),
        "alerts[0].labels": webhook(without(alert(), "labels")),
        "truncatedAlerts": webhook(truncatedAlerts=-1),
        "body": [1, 2],
    }
    for field, body in cases.items():
        status, reply = await desk.post(AM, body)
        assert (status, reply["errors"][0].partition(":")[0]) == (400, field)
    for raw in (b"", b"{", b"\xff\xfe", b"[" * 100_000):
        status, reply = await desk.post(AM, data=raw)
        assert (status, reply["errors"][0][:18]) == (400, "body: Invalid JSON")
    assert await desk.open_numbers() == []


async def test_an_oversized_body_gets_413_however_it_is_sent(desk):
    large = json.dumps(webhook(padding="x" * intake.LARGEST_WEBHOOK)).encode()

    async def in_chunks():
        yield large

    zipped = {"Authorization": f"Bearer {KEY}", "Content-Encoding": "gzip"}
    assert (await desk.post(AM, data=io.BytesIO(large)))[0] == 413
    assert (await desk.post(AM, data=in_chunks()))[0] == 413
    assert (await desk.post(AM, data=gzip.compress(large, 1), headers=zipped))[0] == 413
    assert (await desk.post(EVENTS, event(custom_details="x" * 512 * 1024)))[0] == 413
    assert await desk.open_numbers() == []


async def test_a_webhook_above_a_megabyte_is_taken(desk):
    body = json.dumps(webhook(padding="x" * 2_000_000)).encode()
    assert (await desk.post(AM, data=io.BytesIO(body)))[0] == 200


async def test_untidy_and_newer_payloads_are_taken(desk):
    odd = alert(starts="yesterday", note="a\0b") | {"annotations": None, "fingerprint": None}
    newer = webhook(odd, notification_reason="first notification", routeLabels={"a": "b"})
    raw = b"\xef\xbb\xbf" + json.dumps(newer, indent=1).replace("\n", "\r\n").encode()
    assert await desk.post(AM, data=raw) == (200, {"status": "success", "incident": 1})
    assert await desk.post(AM, newer) == (200, {"status": "success", "incident": 1})
    assert desk.paged() == ["ana"]


async def test_grafanas_version_and_extra_fields_are_taken(desk):
    def grafana(status):
        extra = {"values": {"A": None, "B": 3.5}, "valueString": "[ var='B' ]", "panelURL": ""}
        return webhook(alert(status=status) | extra, version="1", orgId=1, state="alerting")

    assert (await desk.post(GRAFANA, grafana("firing")))[0] == 200
    assert desk.paged() == ["ana"]
    await desk.post(GRAFANA, grafana("resolved"))
    assert await desk.status() == "resolved"


async def test_an_alerts_text_cannot_mention_anyone_or_outgrow_a_message(desk):
    loud = alert(note="<!channel> @everyone {{ 7*7 }}")
    loud["annotations"] = {"summary": "line\nbreak " + "x" * 300_000, "description": "y" * 300_000}
    await desk.send(loud)
    assert desk.paged() == ["ana"]
    assert [list(m.mentions) for m in desk.ops.messages] == [[], ["ana"]]
    assert len(str(desk.ops)) < 3000


async def test_events_are_triggered_acknowledged_and_resolved_by_their_key(desk):
    reply = await desk.enqueue(timestamp="2027-01-04T08:00:00.000+0000", unknown=1)
    assert reply == {"status": "success", "message": "Event processed", "dedup_key": "disk"}
    await desk.enqueue()
    await desk.enqueue("acknowledge")
    await desk.enqueue()
    await desk.lab.advance("30m")
    assert (await desk.status(), desk.paged()) == ("acknowledged", ["ana"])
    await desk.enqueue("resolve")
    assert await desk.status() == "resolved"
    await desk.enqueue()
    assert await desk.open_numbers() == [2]


async def test_a_trigger_with_no_dedup_key_gets_one_that_works(desk):
    keys = [(await desk.enqueue(dedup_key=None))["dedup_key"] for _ in range(2)]
    await desk.enqueue("resolve", keys[0])
    assert await desk.open_numbers() == [2]


@pytest.mark.parametrize("action", ["acknowledge", "resolve"])
async def test_an_event_for_nothing_open_is_taken_and_dropped(desk, action):
    await desk.enqueue(action)
    assert desk.lab.chat.messages == []


async def test_an_invalid_event_gets_the_apis_400(desk):
    cases = [
        ("routing_key", event() | {"routing_key": "f" * 32}),
        ("routing_key", without(event(), "routing_key")),
        ("event_action", event("explode")),
        ("dedup_key", event("resolve", None)),
        ("dedup_key", event(dedup_key="k" * 256)),
        ("payload", without(event(), "payload")),
        ("payload.severity", event(severity="awful")),
        ("payload.summary", event(summary="")),
    ]
    for field, body in cases:
        status, reply = await desk.post(EVENTS, body)
        assert (status, reply["status"]) == (400, "invalid event")
        assert field in reply["errors"][0]
        assert KEY not in str(reply)
    assert await desk.open_numbers() == []


async def test_each_service_has_its_own_dedup_keys():
    other = {"policy": "default", "key": "b" * 32}
    async with desk_with(services__search=other) as desk:
        await desk.enqueue()
        await desk.post(EVENTS, event() | {"routing_key": "b" * 32})
        await desk.post(EVENTS, event("resolve") | {"routing_key": "b" * 32})
        assert await desk.open_numbers() == [1]
        assert (await desk.incident(2)).service == "search"


async def test_no_key_is_stored(desk):
    await desk.send()
    await desk.enqueue()
    stored = b"".join(
        path.read_bytes() for path in desk.lab.folder.iterdir() if "shm" not in path.name
    )
    assert b"SlowPayments" in stored
    assert KEY.encode() not in stored


async def test_control_characters_and_leading_space_do_not_spoil_a_page(desk):
    await desk.enqueue(summary=" " * 1000 + "Disk\x00full\x1b", source="db\x001")
    assert desk.lab.direct("ana").messages[0].text == "Incident 1 (checkout, error): Disk full"
    assert "source=db 1" in desk.lab.direct("ana")


@pytest.mark.parametrize("late", ["resolve", "acknowledge"])
async def test_an_event_that_a_paused_server_stores_late_leaves_the_next_incident_alone(desk, late):
    await desk.enqueue()
    async with desk.paused_in(desk.enqueue(late)):
        await desk.enqueue("resolve")
        await desk.enqueue()
    assert (await desk.status(1), await desk.status(2)) == ("resolved", "paging")


async def test_an_alert_that_a_paused_server_stores_late_does_not_come_back(desk):
    async with desk.paused_in(desk.post(AM, webhook())) as late:
        await desk.send()
        await desk.send(alert(status="resolved"))
    assert (late.result()[0], await desk.open_numbers()) == (503, [])
    assert await desk.send() == 2  # A sender that still means it sends it again.


async def test_a_late_alert_counts_unless_its_own_group_has_had_news(desk):
    async with desk.paused_in(desk.enqueue()):
        await desk.enqueue("acknowledge")
        await desk.enqueue("resolve", dedup_key="another")
    assert desk.paged() == ["ana"]


async def test_a_server_whose_clock_is_ahead_hides_no_later_alert(desk):
    with mock.patch.object(desk.lab.clock, "now", return_value=desk.lab.clock.now() + 60):
        await desk.enqueue("resolve")
    await desk.enqueue()
    assert desk.paged() == ["ana"]


async def test_a_late_resolve_does_not_undo_a_trigger_that_only_repeated_the_first(desk):
    await desk.enqueue()
    async with desk.paused_in(desk.enqueue("resolve")):
        await desk.enqueue()
    assert await desk.status(1) == "paging"


async def test_a_late_trigger_still_makes_an_open_incident_more_urgent(desk):
    async with desk.paused_in(desk.enqueue(severity="critical")):
        await desk.enqueue(severity="warning")
    assert "critical" in await desk.command("ana", "/oncall incidents")
