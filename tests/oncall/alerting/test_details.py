"""What a page shows of its alerts, and where the rest is."""

import json
import re

import pytest

from robotlab_oncall import bot
from tests.oncall.desk import alert, event, webhook

LONG_URL = "https://grafana.example/explore?left=" + "%7Babc" * 250
THE_REST = "For all of it: /oncall incident 1"


def page_of(desk):
    return desk.lab.direct("ana").messages[-1].card.detail


async def everything(desk):
    """Follows the page's pointer if it has one, and each one after it."""
    start = "" if THE_REST in page_of(desk) else " from 1"
    replies = [await desk.command("ana", f"/oncall incident 1{start}")]
    while more := re.search("For more: (.+)$", replies[-1]):
        replies.append(await desk.command("ana", more[1]))
    return "\n".join(replies)


@pytest.mark.parametrize(
    "payload", [{}, {"source": ""}, {"source": None, "severity": None}, {"component": ["db"]}]
)
async def test_an_event_with_little_more_than_a_summary_pages(desk, payload):
    body = event() | {"payload": {"summary": "Backup is down"} | payload}
    assert (await desk.post("/v2/enqueue", body))[0] == 202
    assert desk.paged() == ["ana"]
    assert "None" not in page_of(desk)


async def test_a_page_from_grafana_has_its_error_values_and_links(desk):
    about = {"owner": "payments", "Error": "datasource timed out", "__orgId__": "1"}
    extra = {"values": {"B": 4.5, "C": None}, "panelURL": LONG_URL, "ruleUID": "rule-7"}
    body = webhook(alert() | {"annotations": about} | extra, message="From our template")
    await desk.post("/alerts/grafana", body)
    assert page_of(desk).splitlines()[1:] == [
        "Error: datasource timed out",
        "values: B=4.5, C=",
        "owner: payments",
        f"panel: {LONG_URL}",
    ]
    whole = await everything(desk)
    assert "ruleUID: rule-7" in whole and "message: From our template" in whole


async def test_an_events_links_keep_their_labels_and_nested_details_are_json(desk):
    links = [{"href": f"https://wiki.example/{n}", "text": f"Guide {n}"} for n in range(5)]
    body = event(custom_details={"disk": {"full": True, "mounts": ["/é"]}, "free": 0})
    await desk.post(
        "/v2/enqueue", body | {"links": links, "client": "Kuma", "client_url": LONG_URL}
    )
    assert page_of(desk).splitlines()[1:] == [
        'disk: {"full": true, "mounts": ["/é"]}',
        "free: 0",
        *(f"Guide {n}: https://wiki.example/{n}" for n in range(5)),
        f"Kuma: {LONG_URL}",
    ]


async def test_each_alert_has_its_own_description_and_runbook(desk):
    def described(host):
        about = {"description": f"{host} is slow", "runbook_url": f"https://wiki.example/{host}"}
        return alert(host) | {"annotations": about}

    await desk.send(described("web1"))
    await desk.ops.click("ana", "Acknowledge")
    await desk.send(described("web1"), described("web2"))
    assert page_of(desk).splitlines()[-3:] == [
        "About instance=web2:",
        "web2 is slow",
        "https://wiki.example/web2",
    ]


async def test_what_is_too_long_for_a_page_is_kept_and_no_link_is_cut(desk):
    trace, huge_url = "frame " * 160 + LONG_URL + " the end", LONG_URL * 2
    body = event(summary=f"Disk full: {LONG_URL}", custom_details={"trace": trace})
    await desk.post("/v2/enqueue", body | {"client_url": huge_url})
    assert THE_REST in page_of(desk) and "https://" not in page_of(desk)
    await desk.lab.restart()
    whole = await everything(desk)
    assert trace in whole and huge_url in whole


async def test_every_alert_of_a_large_group_can_be_read(desk):
    texts = [f"Host {n} " + "is slow " * 50 + "today" for n in range(40)]
    await desk.send(
        *(alert(f"w{n}") | {"annotations": {"message": t}} for n, t in enumerate(texts))
    )
    assert THE_REST in page_of(desk) and len(page_of(desk)) < 5000
    whole = await everything(desk)
    assert all(text in whole for text in texts)


async def test_a_repeat_that_says_something_else_is_kept_beside_the_first(desk):
    await desk.enqueue(custom_details={"used": "91%"})
    await desk.enqueue(custom_details={"used": "99%"})
    whole = await everything(desk)
    assert "used: 91%" in whole and "used (latest): 99%" in whole
    assert desk.paged() == ["ana"]


async def test_values_of_any_shape_are_kept(desk):
    deep = json.loads("[" * 150 + "]" * 150)
    odd = {"values": [1], "panelURL": 7, "annotations": {"deep": deep, "nan": float("nan")}}
    await desk.send(alert(paged=True, team=None) | odd)
    assert "paged=true" in page_of(desk) and "annotations.nan: NaN" in await everything(desk)


async def test_the_whole_of_a_long_page_from_a_person_is_kept(desk):
    text = "word " * 1000 + "last"
    await desk.command("ben", f"/page checkout {text}")
    assert THE_REST in page_of(desk)
    assert text in await everything(desk)


async def test_an_incident_from_before_alerts_were_kept_whole_goes_on(desk):
    def as_first_stored(tx):
        for key, value in tx.records.list().items():
            if key.startswith("alert/"):
                tx.records.delete(key)
            elif key.startswith(("incident/", "group/")):
                newer = ("archived", "is_abridged")
                tx.records.put(key, {k: v for k, v in value.items() if k not in newer})

    first = alert() | {"annotations": {"description": "p99 is 4 s"}}
    await desk.send(first)
    await bot.transaction(as_first_stored)
    assert "p99 is 4 s" in await desk.command("ana", "/oncall incident 1")
    assert await desk.send(first, alert("web2")) == 1
    assert "labels.instance: web2" in await everything(desk)
