"""Posts, updates and finds messages. Each part's metadata says what it is a part of."""

import asyncio
import hashlib
import json
from dataclasses import replace

from robotlab.connector import Host, Outgoing, Place, Sent, TryLater, Undeliverable, Urgency
from robotlab.connector.parts import Part, PartsPoster, SentParts
from robotlab_slack import layout
from robotlab_slack.addresses import place_of
from robotlab_slack.api import Api, Json
from robotlab_slack.directory import Directory, Identity
from robotlab_slack.errors import Rejected
from robotlab_slack.files import Uploader

_METADATA_TYPE = "robotlab_message"
#: How far our clock may be ahead of Slack's. Signed requests allow as much.
_CLOCK_SKEW = 300
#: A post to someone who has been deactivated succeeds. Only opening their conversation fails.
_REOPEN_AFTER = 86_400


class Poster(PartsPoster[Json]):
    def __init__(self, api: Api, directory: Directory, me: Identity, host: Host) -> None:
        super().__init__(host)
        self._api = api
        self._directory = directory
        self._me = me
        self._uploader = Uploader(api, host)

    async def send(self, message: Outgoing) -> Sent:
        sent = await self.sent_so_far(message)
        asked_for, unseen_by = sent.place.channel, await self._unseen_by(message, sent.place)
        sent.kept |= bool(message.files)  # Their upload may fail, and the text must not go twice.
        await self.send_parts(message, sent)
        if message.files:
            await self._uploader.share(message, sent.place)
        if sent.place.channel != asked_for:
            unseen_by = await self._unseen_by(message, sent.place)
        return _result(sent, unseen_by)

    async def send_ephemeral(self, message: Outgoing) -> None:
        place = await self.place_for(message)
        for body in await self.draw(message, place):
            await self._api.write(
                "chat.postEphemeral",
                message.urgency,
                **body,
                channel=place.channel,
                thread_ts=place.thread,
                user=message.person,
                parse="none",
            )

    async def update(self, message: Outgoing, ref: str) -> str:
        channel, thread, first = ref.split(":")
        return _ref(await self.update_parts(message, Place(channel, thread), Part(channel, first)))

    async def find(self, message: Outgoing) -> Sent | None:
        sent = await self.find_whole(message)
        if message.files:  # Sending goes on from what was found, and sees to them.
            return None
        return _result(sent, await self._unseen_by(message, sent.place)) if sent else None

    async def place_for(self, message: Outgoing) -> Place:
        if message.place is not None:
            return message.place
        if message.person is None:
            raise Undeliverable("The message names neither a Slack channel nor a person.")
        return Place(await self._direct_channel(message.person, message.urgency))

    async def draw(self, message: Outgoing, place: Place) -> list[Json]:
        # Long Markdown can take a second to parse, and acknowledgements must not wait for it.
        return await asyncio.to_thread(layout.draw, message)

    def digest(self, body: Json) -> str:
        return hashlib.sha256(json.dumps(body).encode()).hexdigest()[:16]

    async def post_part(self, message: Outgoing, sent: SentParts, body: Json) -> None:
        posted = await self._api.write(
            "chat.postMessage",
            message.urgency,
            **self._content(message, len(sent.parts), body),
            channel=sent.place.channel,
            thread_ts=sent.place.thread,
            unfurl_links=False,
            unfurl_media=False,
        )
        # A post takes a channel's name too, but updates and events have only its id.
        sent.place = replace(sent.place, channel=posted["channel"])
        sent.add(Part(posted["channel"], posted["ts"], self.digest(body)))

    async def edit_part(self, message: Outgoing, part: Part, number: int, body: Json) -> None:
        content = self._content(message, number, body)
        await self._api.write(
            "chat.update", message.urgency, **content, channel=part.channel, ts=part.id
        )

    async def delete_part(self, message: Outgoing, part: Part) -> None:
        try:
            await self._api.write("chat.delete", message.urgency, channel=part.channel, ts=part.id)
        except Rejected as error:
            if error.code != "message_not_found":
                raise

    async def find_parts(self, message: Outgoing, sent: SentParts, bodies: list[Json]) -> None:
        if sent.place.thread is None:
            sent.place = replace(
                sent.place, channel=await self._directory.id_of(sent.place.channel)
            )
            for first in (await self._search(message, sent.place, "conversations.history"))[:1]:
                sent.add(first)
        if sent.place.thread is not None:
            sent.parts = await self._search(message, sent.place, "conversations.replies")

    def _content(self, message: Outgoing, number: int, body: Json) -> Json:
        payload = {"id": message.id, "part": number, "digest": self.digest(body)}
        metadata = {"event_type": _METADATA_TYPE, "event_payload": payload}
        return {**body, "metadata": metadata, "parse": "none"}

    async def _search(self, message: Outgoing, place: Place, method: str) -> list[Part]:
        found = {}
        async for posted in self._api.read_all(
            method,
            "messages",
            message.urgency,
            channel=place.channel,
            ts=place.thread,
            oldest=f"{max(0.0, message.created_at - _CLOCK_SKEW):.6f}",
            include_all_metadata="true",
        ):
            payload = posted.get("metadata", {}).get("event_payload", {})
            if posted.get("bot_id") == self._me.bot and payload.get("id") == message.id:
                found[int(payload["part"])] = Part(place.channel, posted["ts"], payload["digest"])
        return [found[number] for number in sorted(found)] if 0 in found else []

    async def _direct_channel(self, person: str, urgency: Urgency) -> str:
        key, now = f"dm:{self._me.user}:{person}", self.host.clock.now()
        stored = await self.host.load(key)
        if stored and now - stored["opened_at"] < _REOPEN_AFTER:
            return str(stored["channel"])
        try:
            opened = await self._api.read("conversations.open", urgency, users=person)
        except TryLater:
            if stored and urgency == Urgency.PAGE:
                return str(stored["channel"])
            raise
        channel = str(opened["channel"]["id"])
        await self.host.save(key, {"channel": channel, "opened_at": now})
        return channel

    async def _unseen_by(self, message: Outgoing, place: Place) -> tuple[str, ...]:
        if message.place is None:
            return tuple(person for person in message.mentions if person != message.person)
        return tuple(await self._directory.absent(place.channel, message.mentions))


def _ref(sent: SentParts) -> str:
    return f"{sent.place.channel}:{sent.place.thread}:{sent.parts[0].id}"


def _result(sent: SentParts, unseen_by: tuple[str, ...]) -> Sent:
    # The time is the last part's: only then has all of it been shown.
    place = place_of(sent.place.channel, sent.place.thread)
    return Sent(place, _ref(sent), float(sent.parts[-1].id), unseen_by)
