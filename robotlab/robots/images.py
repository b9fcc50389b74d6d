"""Images that go to a model with a message. They are never stored in its history."""

import base64
from collections.abc import Sequence

from robotlab.errors import FileUnavailable
from robotlab.files import File
from robotlab.robots.turn import Message

#: A provider refuses the whole request if an image is not of the type that it is said to be.
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif", b"RIFF": "webp"}


class WithImages(str):
    """A message that is plain text to hooks and to the journal."""

    images: Sequence[File] = ()


async def attach(messages: list[Message], images: Sequence[File]) -> list[Message]:
    """Add the images to the user's last message, each after its name."""
    last = max((n for n, one in enumerate(messages) if one["role"] == "user"), default=None)
    if not images or last is None:
        return messages
    content = messages[last]["content"]
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
    for image in images:
        if url := await _data_url(image):
            parts.append({"type": "text", "text": f"The image {image.name!r}:"})
            parts.append({"type": "image_url", "image_url": {"url": url}})
        else:
            parts.append({"type": "text", "text": f"The image {image.name!r} is unreadable."})
    return [*messages[:last], {**messages[last], "content": parts}, *messages[last + 1 :]]


async def _data_url(image: File) -> str | None:
    try:
        data = await image.read()
    except FileUnavailable:
        return None
    kind = next((kind for start, kind in _SIGNATURES.items() if data.startswith(start)), None)
    return kind and f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
