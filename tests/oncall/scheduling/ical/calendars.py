"""Calendars as text, and a server that has one."""

from contextlib import asynccontextmanager

from aiohttp import web

from robotlab.web.server import Server

SECRET = "private-8c1f0e7a"


def event(title, start, end=None, *lines, uid=None):
    """A time is "20270104T090000Z", or has its parameters: ";VALUE=DATE:20270104"."""
    times = [
        name + (value if value.startswith(";") else f":{value}")
        for name, value in (("DTSTART", start), ("DTEND", end))
        if value
    ]
    head = [f"UID:{uid or title + start[-16:]}", f"SUMMARY:{title}"]
    return "\r\n".join(["BEGIN:VEVENT", *head, *times, *lines, "END:VEVENT"])


def calendar(*parts):
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *parts, "END:VCALENDAR", ""]).encode()


def berlin(time):
    return f";TZID=Europe/Berlin:{time}"


def day(date):
    return f";VALUE=DATE:{date}"


FORTNIGHTLY = [
    event(
        "ana", berlin("20270104T090000"), berlin("20270111T090000"), "RRULE:FREQ=WEEKLY;INTERVAL=2"
    ),
    event(
        "@Ben", berlin("20270111T090000"), berlin("20270118T090000"), "RRULE:FREQ=WEEKLY;INTERVAL=2"
    ),
]


class Feed:
    def __init__(self, body):
        self.body, self.status, self.wait = body, 200, None

    async def handle(self, request):
        if self.wait:
            await self.wait()
        return web.Response(body=self.body, status=self.status)


@asynccontextmanager
async def feed_of(*events):
    feed = Feed(calendar(*events))
    async with Server(("127.0.0.1", 0), [web.get(f"/{SECRET}/basic.ics", feed.handle)]) as server:
        feed.url = f"{server.url}/{SECRET}/basic.ics"
        yield feed
