"""Whether a request is Twilio's."""

import base64
import hmac
from collections.abc import Iterable
from urllib.parse import urlsplit

#: As an address's fragment, it has Twilio try again if we are restarting, or could not commit.
RETRIES = "#rc=3&rp=ct,rt,5xx"


def is_signed(signature: str, token: str, url: str, form: Iterable[tuple[str, str]]) -> bool:
    """`url` is the one that Twilio was given, and not the one that a proxy passed on."""
    fields = "".join(name + value for name, value in sorted(set(form)))
    given = signature.encode(errors="replace")
    return any(hmac.compare_digest(given, _sign(token, one + fields)) for one in _spellings(url))


def _sign(token: str, text: str) -> bytes:
    return base64.b64encode(hmac.digest(token.encode(), text.encode(errors="replace"), "sha1"))


def _spellings(url: str) -> list[str]:
    """Twilio signs the port for some kinds of request, and drops it for others.

    Users report that it signs no fragment, but it does not say so.
    """
    parts = urlsplit(url)
    port = parts.port or (443 if parts.scheme == "https" else 80)
    host = parts.netloc.removesuffix(f":{port}")
    urls = [url.replace(parts.netloc, netloc, 1) for netloc in (host, f"{host}:{port}")]
    return [*urls, *(one + RETRIES for one in urls)]
