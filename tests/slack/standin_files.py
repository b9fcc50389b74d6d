"""The stand-in's files: the three steps of an upload, and downloads."""

import json
import mimetypes
from dataclasses import dataclass

from aiohttp import web

from tests.slack.standin_blocks import SlackError
from tests.slack.standin_workspace import BOT_USER, Message


@dataclass
class Upload:
    name: str
    length: int
    data: bytes | None = None
    completed: bool = False
    message: Message | None = None


class FileMethods:
    """The part of `WebApi` that is about files."""

    def _files_getuploadurlexternal(self, args):
        if not args.get("filename") or int(args.get("length", 0)) < 1:
            raise SlackError("invalid_arguments")
        file = self._slack.new_id("F")
        self._slack.uploads[file] = Upload(args["filename"], int(args["length"]))
        return {"file_id": file, "upload_url": f"{self._slack.url}/upload/{file}"}

    def _files_completeuploadexternal(self, args):
        slack, thread = self._slack, args.get("thread_ts")
        ids = [one["id"] for one in json.loads(args["files"])]
        uploads = [slack.uploads.get(one) for one in ids]
        if not all(one and one.data and not one.completed for one in uploads):
            raise SlackError("file_not_found")
        channel = self._channel({"channel": args["channel_id"]}, writing=True)
        if thread and self._message(channel, thread, "thread_not_found").thread_ts:
            raise SlackError("invalid_arguments", errors=["thread_ts must be a parent's ts"])

        def share():
            extra = {"files": [self.file_json(one) for one in ids]}
            message = Message(channel.id, slack.new_ts(), BOT_USER, "", thread, extra=extra)
            slack.messages.append(message)
            for upload in uploads:
                upload.message = message
            slack.on_shown(message)

        for upload in uploads:
            upload.completed = True
        if slack.shares_at_once:
            share()
        else:
            slack.pending_shares.append(share)
        return {"files": [{"id": one} for one in ids]}

    def _files_info(self, args):
        upload = self._slack.uploads.get(args.get("file"))
        if not (upload and upload.completed):
            raise SlackError("file_not_found")
        shown = upload.message
        shares = {"public": {shown.channel: [{"ts": shown.ts}]}} if shown else {}
        return {"file": self.file_json(args["file"]) | {"shares": shares}}

    def file_json(self, file):
        upload = self._slack.uploads[file]
        return {
            "id": file,
            "name": upload.name,
            "size": upload.length,
            "mimetype": mimetypes.guess_type(upload.name)[0] or "application/octet-stream",
            "url_private_download": f"{self._slack.url}/download/{file}",
        }

    def add_file(self, name, data):
        """As a person's client uploads one. Returns its entry for a message's `files`."""
        file = self._slack.new_id("F")
        self._slack.uploads[file] = Upload(name, len(data), data, completed=True)
        return self.file_json(file)

    async def handle_upload(self, request):
        upload, data = self._slack.uploads[request.match_info["file"]], await request.content.read()
        if len(data) != upload.length:
            self._slack.violations.append(f"{upload.name} is not of the length that was stated")
            return web.Response(status=400)
        upload.data = data
        return web.Response(text=f"OK - {len(data)}")

    async def handle_download(self, request):
        token = self._slack.settings["bot_token"]
        is_ours = request.headers.get("Authorization") == f"Bearer {token}"
        if not is_ours or "files:read" not in self._slack.scopes:
            return web.Response(text="<html>Sign in</html>", content_type="text/html")
        return web.Response(body=self._slack.uploads[request.match_info["file"]].data)
