"""Uploads and downloads files.

An upload carries no metadata of ours, and Slack shares it some time after saying yes. So its ids
are saved before it is shared, and it is done only once Slack says that the file is in the thread.
"""

import asyncio
import json
from functools import partial

from robotlab import File, RobotLabError
from robotlab.connector import FilesRefused, Host, Outgoing, Place, TryLater
from robotlab_slack.api import Api, Json
from robotlab_slack.errors import NoAnswer, Rejected

#: The real seconds between looks at a file that is being shared, during one attempt.
PAUSES = (0.5, 1, 2, 4, 8)
#: An upload that has not appeared after this many seconds is made again.
_SHARED_WITHIN = 60
_MOST_UPLOADS = 3
_NO_SCOPE = (
    "The Slack app lacks the scope {}. Update it from `robotlab slack manifest`, "
    "which has that scope once a bot has files=True."
)


class Uploader:
    def __init__(self, api: Api, host: Host) -> None:
        self._api, self._host = api, host

    async def share(self, message: Outgoing, place: Place) -> None:
        """Put a message's files in its thread, unless they are there."""
        try:
            await self._share(message, place)
        except Rejected as error:
            lacks_scope = error.code == "missing_scope"
            raise FilesRefused(
                _NO_SCOPE.format("files:write") if lacks_scope else str(error)
            ) from None

    async def _share(self, message: Outgoing, place: Place) -> None:
        key, digests = f"files:{message.id}", [file.digest for file in message.files]
        earlier, uploads = await self._host.load(key), 1
        if earlier and earlier["digests"] == digests:
            shared = await self._is_shared(earlier["ids"][0], message)
            if shared or (shared is None and earlier["accepted"]):
                return
            if shared is False and self._host.clock.now() < earlier["at"] + _SHARED_WITHIN:
                raise _not_yet()
            if (uploads := earlier["uploads"] + 1) > _MOST_UPLOADS:
                raise FilesRefused("Slack took the files, and never showed them.")
        ids = [await self._upload(file, message) for file in message.files]
        state = {"ids": ids, "digests": digests, "uploads": uploads, "at": self._host.clock.now()}
        await self._host.save(key, state | {"accepted": False})
        titled = [{"id": id, "title": f.name} for id, f in zip(ids, message.files, strict=True)]
        try:
            await self._api.write(
                "files.completeUploadExternal",
                message.urgency,
                files=json.dumps(titled),
                channel_id=place.channel,
                thread_ts=place.thread,
            )
        except TryLater:  # It is known to have had no effect.
            await self._host.save(key, earlier)
            raise
        await self._host.save(key, state | {"accepted": True})
        # Later messages wait for this, or they would overtake the files.
        for pause in (0, *PAUSES):
            await asyncio.sleep(pause)
            if await self._is_shared(ids[0], message) is not False:
                return
        raise _not_yet()

    async def _upload(self, file: File, message: Outgoing) -> str:
        """Nobody sees it until it is shared, so this is harmless to repeat."""
        ticket = await self._api.read(
            "files.getUploadURLExternal", message.urgency, filename=file.name, length=file.size
        )
        await self._api.upload(ticket["upload_url"], await file.read())
        return str(ticket["file_id"])

    async def _is_shared(self, file: str, message: Outgoing) -> bool | None:
        """None if we may not look."""
        try:
            info = await self._api.read("files.info", message.urgency, file=file)
        except Rejected as error:
            return {"file_not_found": False, "file_deleted": True}.get(error.code)
        return bool(info["file"].get("shares"))


def _not_yet() -> NoAnswer:
    return NoAnswer("Slack has yet to show the files that were uploaded.")


def files_in(message: Json, api: Api) -> list[File]:
    """A file from another organisation comes with little more than its id."""
    return [
        File.remote(
            one.get("name") or one.get("title") or "file",
            one.get("size") or 0,
            one.get("mimetype"),
            partial(_download, api, one["id"]),
        )
        for one in message.get("files") or ()
        if one.get("mode") != "tombstone"
    ]


async def _download(api: Api, file: str) -> bytes:
    """Asking first gives a clear error for a missing scope, which a download does not."""
    try:
        info = (await api.read("files.info", file=file))["file"]
    except Rejected as error:
        if error.code == "missing_scope":
            raise RobotLabError(_NO_SCOPE.format("files:read")) from None
        raise
    if info.get("is_external") or not (url := info.get("url_private_download")):
        raise RobotLabError("Slack has only a link to it. Upload the file itself.")
    content_type, data = await api.download(url, File.MAX_SIZE + 1)
    if content_type == "text/html" and len(data) != info.get("size"):
        raise RobotLabError("Slack gave a sign-in page in its place.")
    return data
