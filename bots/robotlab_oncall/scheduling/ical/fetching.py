"""Gets a calendar's events, without holding up the event loop. No message has its address."""

import asyncio
import json
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import aiohttp

from robotlab import UsageError

MOST_BYTES = 10 * 1024 * 1024
#: For the download, and again for expanding. Together they fit in the time that a check gets.
SECONDS = 20
_TOO_LARGE = f"it is larger than {MOST_BYTES >> 20} MiB"


class Broken(UsageError):
    """Its message completes "The calendar can't be read: "."""


async def fetch(source: str) -> bytes:
    if "://" not in source:
        return await asyncio.to_thread(_read_file, Path(source))
    if (parts := urlsplit(source)).hostname == "unset.invalid":  # See `Bot.cli`.
        raise Broken(f"the variable {parts.path[1:]} is not set")
    try:
        async with (
            asyncio.timeout(SECONDS),
            aiohttp.ClientSession(trust_env=True) as session,
            session.get(source) as response,
        ):
            if response.status != 200:
                raise Broken(f"its server answers with HTTP {response.status}")
            data = bytearray()
            async for chunk in response.content.iter_any():
                data += chunk
                if len(data) > MOST_BYTES:
                    raise Broken(_TOO_LARGE)
            return bytes(data)
    except TimeoutError:
        raise Broken(f"its server did not send it in {SECONDS} seconds") from None
    except (aiohttp.ClientError, UnicodeError) as error:
        raise Broken(f"the download failed ({type(error).__name__})") from None


def _read_file(path: Path) -> bytes:
    try:
        if not path.is_file():
            raise Broken("`ical` names no file, and does not start with https:// or webcal://")
        if path.stat().st_size > MOST_BYTES:
            raise Broken(_TOO_LARGE)
        return path.read_bytes()
    except OSError as error:
        raise Broken(f"its file can't be opened ({error.strerror})") from None


async def expand(
    data: bytes, zone: ZoneInfo, span: tuple[int, int]
) -> tuple[list[Any] | None, list[tuple[int, str]]]:
    """As `expanding.expand`, with each occurrence as a list."""
    program = Path(__file__).with_name("expanding.py")
    arguments = map(str, ("-P", program, zone.key, *span, SECONDS + 5))
    process = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        output, _ = await asyncio.wait_for(process.communicate(data), SECONDS)
    except TimeoutError:
        raise Broken(
            f"it takes over {SECONDS} seconds to work out. Look for a rule that repeats very "
            "often, or never"
        ) from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise Broken(f"the process that reads it ended with status {process.returncode}")
    result = json.loads(output)
    if "problem" in result:
        raise Broken(result["problem"])
    return result["occurrences"], result["left_out"]
