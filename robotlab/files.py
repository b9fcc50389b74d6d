"""A file that is sent or received. Rows and the journal hold only its `Attachment`."""

import codecs
import hashlib
import mimetypes
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, Self, TypedDict

from robotlab import limits
from robotlab.errors import FileUnavailable, UsageError

_LONGEST_NAME = 150
_ANY_BYTES = "application/octet-stream"
#: Control characters, lone surrogates, and what would make "fdp.exe" read as "exe.pdf".
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTENT_TYPE = re.compile(r"(?!multipart/)[a-z0-9][a-z0-9.+_-]{0,99}/[a-z0-9][a-z0-9.+_-]{0,99}")


class Attachment(TypedDict):
    """A file without its bytes, as JSON."""

    name: str
    size: int
    content_type: str
    #: The SHA-256 under which the bytes are stored. It is empty if they are not.
    digest: str
    #: Why they are not.
    problem: str


class File:
    """A name and its content. Text is encoded as UTF-8."""

    #: In bytes. A larger one is neither sent nor taken.
    MAX_SIZE = limits.FILE_SIZE

    def __init__(self, name: str, data: bytes | str, content_type: str | None = None) -> None:
        if not isinstance(name, str) or not isinstance(data, bytes | bytearray | memoryview | str):
            raise UsageError(
                'A File takes a name, and bytes or text: File("deploy.log", path.read_bytes()).'
            )
        self.name = _plain_name(name)
        given = (content_type or "").partition(";")[0].strip().lower()
        usual = "text/plain" if isinstance(data, str) else _ANY_BYTES
        self.content_type = (
            given
            if _CONTENT_TYPE.fullmatch(given) and given != _ANY_BYTES
            else _type_by_name(self.name) or usual
        )
        content = data.encode(errors="replace") if isinstance(data, str) else bytes(data)
        #: In bytes.
        self.size = len(content)
        #: Why it cannot be read, if it was received and could not be kept.
        self.problem = ""
        #: None if the bytes are elsewhere.
        self.data: bytes | None = content
        self._fetch: Callable[[], Awaitable[bytes]] | None = None

    @classmethod
    def remote(
        cls, name: str, size: int, content_type: str | None, fetch: Callable[[], Awaitable[bytes]]
    ) -> Self:
        """For a connector: one that is fetched only if a bot is to get it."""
        file = cls(name, b"", content_type)
        file.size, file.data, file._fetch = size, None, fetch
        return file

    @classmethod
    def unavailable(cls, name: str, size: int, content_type: str | None, problem: str) -> Self:
        """For a connector: one that cannot be had. `problem` is a sentence that says why."""
        file = cls(name, b"", content_type)
        file.size, file.data, file.problem = size, None, problem
        return file

    @classmethod
    def stored(cls, attachment: Attachment, load: Callable[[Attachment], Awaitable[bytes]]) -> Self:
        name, size, content_type = (
            attachment["name"],
            attachment["size"],
            attachment["content_type"],
        )
        file = cls.remote(name, size, content_type, lambda: load(attachment))
        file.digest, file.problem = attachment["digest"], attachment["problem"]
        return file

    async def read(self) -> bytes:
        """Raises `FileUnavailable` if it has a `problem`."""
        if self.data is not None:
            return self.data
        if self.problem or self._fetch is None:
            raise FileUnavailable(f"{self.name} cannot be read. {self.problem}")
        return await self._fetch()

    async def read_text(self, errors: str = "strict") -> str:
        """As UTF-8, or as the UTF-16 that Windows writes. `errors` is as for `bytes.decode`."""
        data = await self.read()
        is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return data.decode("utf-16" if is_wide else "utf-8-sig", errors)

    def past_limit(self, before: Sequence["File"]) -> str:
        """Why it cannot join the files `before` it in one message, or nothing."""
        if self.size > limits.FILE_SIZE:
            return f"The limit for a file is {limits.FILE_SIZE // 10**6} MB."
        if len(before) >= limits.FILES_PER_MESSAGE:
            return f"The limit is {limits.FILES_PER_MESSAGE} files in one message."
        if self.size + sum(one.size for one in before) > limits.FILES_SIZE:
            return f"The limit for all the files of one message is {limits.FILES_SIZE // 10**6} MB."
        return ""

    @cached_property
    def digest(self) -> str:
        return "" if self.data is None else hashlib.sha256(self.data).hexdigest()

    @property
    def attachment(self) -> Attachment:
        return Attachment(
            name=self.name,
            size=self.size,
            content_type=self.content_type,
            digest=self.digest,
            problem=self.problem,
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, File) and self.attachment == other.attachment

    def __hash__(self) -> int:
        return hash((self.name, self.digest))

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # It never changes, and its way of fetching may hold a connection.

    def __str__(self) -> str:
        return label(self.attachment)

    def __repr__(self) -> str:
        return f"<File {self}>"


def label(file: Attachment) -> str:
    """Such as "deploy.log (12 kB)"."""
    size = file["size"]
    if size < 1000:
        return f"{file['name']} ({size} byte{'' if size == 1 else 's'})"
    shown = f"{size / 1000:.0f} kB" if size < 999_500 else f"{size / 10**6:.1f} MB"
    return f"{file['name']} ({shown})"


def is_showable(file: File) -> bool:
    """Whether it is an image that models take."""
    is_image = file.content_type in ("image/png", "image/jpeg", "image/gif", "image/webp")
    return is_image and not file.problem and file.size <= limits.IMAGE_SIZE


def checked(files: Iterable[File]) -> list[File]:
    """What a bot gave as `files=`. Raises `UsageError` if no message could hold them."""
    found = list(files) if isinstance(files, Iterable) and not isinstance(files, bytes) else [files]
    readable: list[File] = []
    for file in found:
        if not isinstance(file, File):
            raise UsageError('files= takes a list such as [File("deploy.log", data)].')
        if not file.problem:
            if why := file.past_limit(readable):
                raise UsageError(f"{file} cannot be sent. {why} Send less, or link to it.")
            readable.append(file)
    return found


def _plain_name(name: str) -> str:
    """With no folder, so that it is safe to save under. A long one keeps its extension."""
    name = _UNPRINTABLE.sub("_", re.split(r"[/\\]", name)[-1]).strip()
    if len(name.encode()) > _LONGEST_NAME:
        stem = name.encode()[: _LONGEST_NAME - 50].decode(errors="ignore")
        name = f"{stem}…{name[-10:]}"
    return name if name.strip(".") else "file"


def _type_by_name(name: str) -> str | None:
    content_type, compression = mimetypes.guess_type(name)
    return (
        None if compression else content_type or ("text/plain" if name.endswith(".log") else None)
    )
