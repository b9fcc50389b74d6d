"""What senders post, and the one form in which the rest of the bot takes it."""

import hashlib
import json
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from robotlab_oncall.wording import one_line

Body = TypeVar("Body", bound=BaseModel)

#: Least urgent first. Any other word, or none, counts as "error".
_SEVERITIES = (
    "info informational notice debug none p5 sev5",
    "low minor p4 sev4",
    "warning warn medium moderate average p3 sev3",
    "error high major p2 sev2",
    "critical crit fatal disaster emergency urgent page p1 sev1",
    "p0 sev0",
)
_RANKS = {word: rank for rank, words in enumerate(_SEVERITIES) for word in words.split()}
_LINE = 200
_EVENT_LABELS = ("source", "severity", "component", "group", "class")
_LINKS = {
    "generatorURL": "generatorURL",
    "panelURL": "panel",
    "dashboardURL": "dashboard",
    "imageURL": "image",
    "silenceURL": "silence",
}

#: Labels, each with its text.
Fields = list[tuple[str, str]]


@dataclass(frozen=True)
class Alert:
    id: str
    labels: dict[str, str]
    summary: str = ""
    firing: bool = True
    #: In Unix seconds, or 0 if the sender did not say.
    starts: float = 0
    ends: float = 0
    #: What a page may show besides its line: annotations or details, values and links.
    notes: Fields = field(default_factory=list)
    #: All that its sender said of it.
    body: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def digest(self) -> str:
        """Some senders stamp each repeat with the time, which does not make it news."""
        return digest(repr(self.body | {"timestamp": None}))

    @property
    def severity(self) -> str:
        return one_line(self.labels.get("severity", ""), 20).lower()

    @property
    def rank(self) -> int:
        word = self.labels.get("severity", "").lower().replace("-", "").replace(" ", "")
        return _RANKS.get(word, _RANKS["error"])

    @property
    def title(self) -> str:
        parts = dict.fromkeys(filter(None, [self.labels.get("alertname"), self.summary]))
        return one_line(": ".join(parts), _LINE) or "An alert with no name"

    @property
    def line(self) -> str:
        labels = " ".join(f"{k}={v}" for k, v in self.labels.items() if k != "alertname")
        return one_line(f"{self.title} ({labels})" if labels else self.title, 2 * _LINE)


@dataclass(frozen=True)
class Report:
    """A sender's news of one group of alerts."""

    source: Literal["alertmanager", "grafana", "events", "heartbeat", "test"]
    group: str
    action: Literal["update", "acknowledge", "resolve"] = "update"
    alerts: list[Alert] = field(default_factory=list)
    #: How many more alerts the group has than are listed.
    unlisted: int = 0
    #: Tells two installations apart that use one key.
    sender: str = ""
    #: What a webhook says beside its alerts, such as Grafana's message.
    notification: Alert | None = None

    @cached_property
    def digest(self) -> str:
        """The same for two reports that say the same of the same alerts."""
        alerts = [(alert.id, alert.digest) for alert in self.alerts]
        return digest(repr((self.action, self.unlisted, self.sender, alerts)))

    @property
    def size(self) -> int:
        """How many of its alerts may be firing."""
        return sum(alert.firing for alert in self.alerts) + self.unlisted


class Malformed(ValueError):
    """Each argument names one field, and its fault. None quotes a value."""


def _lower(word: Any) -> Any:
    return word.strip().lower() if isinstance(word, str) else word


def _text(value: Any) -> str:
    if isinstance(value, str) or value is None:
        return value or ""
    return json.dumps(value, ensure_ascii=False)


#: A value of an unusual type is no reason to page nobody.
_Text = Annotated[str, BeforeValidator(_text)]


class _Body(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="allow")

    def as_sent(self, *but: str) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_unset=True, exclude=set(but))


class _WebhookAlert(_Body):
    status: Annotated[Literal["firing", "resolved"], BeforeValidator(_lower)]
    labels: dict[str, _Text]
    annotations: dict[str, Any] | None = None
    fingerprint: str | None = None
    startsAt: str | None = None
    endsAt: str | None = None

    def read(self) -> Alert:
        about, body = self.annotations or {}, self.as_sent()
        # Grafana keeps notes to itself under names like "__orgId__".
        notes = [(name, about[name]) for name in about if name != "summary" and name[:2] != "__"]
        if isinstance(values := body.get("values"), dict):
            values = ", ".join(f"{name}={_text(value)}" for name, value in values.items())
        notes.append(("values", values or body.get("valueString")))
        notes += [(label, body.get(name)) for name, label in _LINKS.items()]
        return Alert(
            id=digest(self.fingerprint or json.dumps(self.labels, sort_keys=True)),
            labels=self.labels,
            summary=_text(about.get("summary")),
            firing=self.status == "firing",
            starts=_timestamp(self.startsAt),
            ends=0 if self.status == "firing" else _timestamp(self.endsAt),
            notes=_filled(notes),
            body=body,
        )


class Webhook(_Body):
    """Alertmanager's and Grafana's. Their top-level status can be wrong, so it is not read."""

    groupKey: Annotated[str, Field(min_length=1)]
    alerts: Annotated[list[_WebhookAlert], Field(min_length=1, fail_fast=True)]
    truncatedAlerts: Annotated[int, Field(ge=0, le=10**9)] | None = None
    externalURL: str | None = None

    def read(self, source: Literal["alertmanager", "grafana"]) -> Report:
        sender = digest(self.externalURL or "")
        return Report(
            source,
            self.groupKey,
            alerts=[alert.read() for alert in self.alerts],
            unlisted=self.truncatedAlerts or 0,
            sender=sender,
            notification=Alert(
                f"from {sender}", {}, "The notification", body=self.as_sent("alerts")
            ),
        )


class _EventPayload(_Body):
    summary: Annotated[str, Field(min_length=1)]
    # PagerDuty's documentation requires these two, but senders such as Uptime Kuma leave them out.
    source: _Text = ""
    severity: Annotated[
        Literal["critical", "error", "warning", "info", ""] | None, BeforeValidator(_lower)
    ] = None
    component: _Text = ""
    group: _Text = ""
    kind: Annotated[_Text, Field(alias="class")] = ""
    custom_details: Any = None


class Event(_Body):
    """One of the PagerDuty Events API v2."""

    routing_key: Annotated[str, Field(min_length=1)]
    event_action: Annotated[Literal["trigger", "acknowledge", "resolve"], BeforeValidator(_lower)]
    dedup_key: Annotated[str, Field(max_length=255)] | None = None
    payload: _EventPayload | None = None

    @model_validator(mode="before")
    @classmethod
    def _only_a_trigger_has_a_payload(cls, body: Any) -> Any:
        if isinstance(body, dict) and _lower(body.get("event_action")) != "trigger":
            return body | {"payload": None}
        return body

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.event_action == "trigger" and self.payload is None:
            raise ValueError("payload: a trigger needs one")
        if self.event_action != "trigger" and not self.dedup_key:
            raise ValueError(f"dedup_key: it is needed to {self.event_action}")
        return self

    def read(self) -> Report:
        group = self.dedup_key or uuid.uuid4().hex
        if self.event_action != "trigger":
            return Report("events", group, self.event_action)
        assert self.payload
        body, details = self.payload.as_sent(), self.payload.custom_details
        labels = {name: body[name] for name in _EVENT_LABELS if body.get(name)}
        rest = self.as_sent("routing_key", "payload")
        body |= {f"event.{name}" if name in body else name: value for name, value in rest.items()}
        notes = list(details.items()) if isinstance(details, dict) else [("", details)]
        for link in (one for name in ("links", "images") for one in _listed(rest.get(name))):
            named = link if isinstance(link, dict) else {"href": link}
            label = _text(named.get("text") or named.get("alt"))
            notes += [(label, named.get("href")), (label, named.get("src"))]
        notes.append((_text(rest.get("client")), rest.get("client_url")))
        # Alertmanager sends a whole group as one event. Only its count shows that it has grown.
        firing = str(details.get("num_firing", "")) if isinstance(details, dict) else ""
        unlisted = max(int(firing) - 1, 0) if firing.isdecimal() and len(firing) < 10 else 0
        alert = Alert("event", labels, self.payload.summary, notes=_filled(notes), body=body)
        return Report("events", group, alerts=[alert], unlisted=unlisted)


def parse(model: type[Body], body: bytes | bytearray) -> Body:
    try:
        return model.model_validate_json(body.decode("utf-8-sig", errors="replace"))
    except ValidationError as invalid:
        raise Malformed(*map(_explain, invalid.errors()[:10])) from None


def fields_of(body: dict[str, Any]) -> Fields:
    """The parts of a table or a list each get a line. Whatever lies deeper is JSON."""
    found: list[tuple[str, Any]] = []
    for name, value in body.items():
        prefix = one_line(name, 30)
        if isinstance(value, dict):
            found += [(f"{prefix}.{inner}", part) for inner, part in value.items()]
        elif name in ("links", "images"):
            for number, link in enumerate(_listed(value), 1):
                found += fields_of({f"{name}.{number}": link})
        else:
            found.append((name, value))
    return _filled(found)


def _filled(pairs: list[tuple[str, Any]]) -> Fields:
    return [(label, text) for label, value in pairs if (text := _text(value).strip())]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def digest(text: str) -> str:
    """A key of a fixed length, for text of any length."""
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


def _explain(error: Any) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
    return f"{one_line(path[1:], _LINE) or 'body'}: {error['msg']}"


def _timestamp(text: str | None) -> float:
    """A time that cannot be read is no reason to refuse an alert. The year 1 means "none"."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text or "")
        return max(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp(), 0)
    return 0
