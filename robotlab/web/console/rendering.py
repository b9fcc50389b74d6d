"""Templates, static files, and the headers that every response carries."""

import hashlib
import re
from datetime import UTC, datetime, tzinfo
from importlib import resources
from typing import Any
from urllib.parse import quote

import jinja2
from aiohttp import web
from jinja2.runtime import Context

from robotlab.durations import format_duration
from robotlab.files import File, label
from robotlab.questions.kinds import kind_of
from robotlab.questions.model import QuestionState
from robotlab.times.marks import localize
from robotlab.web.console import charts, graph
from robotlab.web.console.form_inputs import has_menu, input_of
from robotlab.web.console.views import address, field_of

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_TYPES = {
    "console.css": "text/css",
    "console.js": "text/javascript",
    "drafts.js": "text/javascript",
    "pickers.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}
_STATIC = {name: (resources.files(__package__) / "static" / name).read_bytes() for name in _TYPES}
#: A later time would be past the end of the calendar in some zone.
_LAST_DAY = datetime(9999, 12, 31, tzinfo=UTC).timestamp()
#: One that was cut short would lead to the wrong place.
_ENDS_A_LINE = re.compile(r"(?<!\S)(https?://\S*[^\s…).,])$", re.MULTILINE)
_TONES = {
    "good": ("done", "approved", "answered", "acknowledged", "online"),
    "busy": ("running", "sent", "provisional"),
    "warning": ("waiting", "open", "away", "expired", "urgent", "queued"),
    "bad": ("failed", "interrupted", "rejected", "undeliverable", "held", "page", "retrying"),
}


def render(template: str, **values: Any) -> bytes:
    page = _environment.get_template(template).render(values)
    return localize(page, values.get("zone", UTC)).encode(errors="replace")


def html(body: bytes, status: int = 200) -> web.Response:
    return web.Response(
        body=body, status=status, content_type="text/html", charset="utf-8", headers=HEADERS
    )


def attachment(file: File) -> web.Response:
    """Anyone may have written it, so no browser is to show it or run it, whatever its type."""
    headers = HEADERS | {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}",
        "Content-Security-Policy": "default-src 'none'; sandbox",
    }
    return web.Response(body=file.data, content_type="application/octet-stream", headers=headers)


def redirect(to: str) -> web.Response:
    return web.Response(status=303, headers=HEADERS | {"Location": to})


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


async def static_file(request: web.Request) -> web.Response:
    if (name := request.match_info["name"]) not in _STATIC:
        return web.Response(status=404, headers=HEADERS)
    # Pages ask for it with its digest, so a new version has a new address.
    headers = HEADERS | {"Cache-Control": "max-age=31536000, immutable"}
    return web.Response(
        body=_STATIC[name], content_type=_TYPES[name], charset="utf-8", headers=headers
    )


def local_time(at: float, zone: tzinfo) -> datetime:
    return datetime.fromtimestamp(min(at, _LAST_DAY), zone)


@jinja2.pass_context
def _local(context: Context, at: float) -> datetime:
    return local_time(at, context["zone"])


def _with_links(question: QuestionState) -> list[tuple[str, str]]:
    """Its detail, as pieces of text that an address may follow. Only a page's are links."""
    pieces = (
        _ENDS_A_LINE.split(question.detail) if question.priority == "page" else [question.detail]
    )
    return list(zip(pieces[::2], [*pieces[1::2], ""], strict=True))


def _tone(status: str) -> str:
    return next((tone for tone, statuses in _TONES.items() if status in statuses), "plain")


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("robotlab.web.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters |= {
    "local": _local,
    "tone": _tone,
    "duration": format_duration,
    "file_label": label,
    "kind": lambda value: type(value).__name__,
}
_environment.globals |= {
    "address": address,
    "field_of": field_of,
    "has_menu": has_menu,
    "input_of": input_of,
    "kind_of": kind_of,
    "with_links": _with_links,
    "charts": charts,
    "box_height": graph.HEIGHT,
    "static": {name: f"/console/static/{name}?{digest(data)}" for name, data in _STATIC.items()},
}
