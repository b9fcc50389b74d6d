"""The [oncall] table."""

import hashlib
import hmac
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import BaseModel, Field, model_validator

from robotlab import UsageError
from robotlab_oncall.assistant.settings import Assistant, Summary
from robotlab_oncall.fields import (
    Moment,
    Named,
    Seconds,
    Secret,
    SecretUrl,
    SomeTexts,
    Texts,
    Zone,
    find,
)
from robotlab_oncall.scheduling.schedules import Schedule
from robotlab_oncall.scheduling.walltime import exact_instant

_UTC = ZoneInfo("UTC")


class Step(BaseModel):
    to: SomeTexts
    wait: Seconds = 5 * 60
    #: Page only one of `to`: the next for each incident, and for each pass.
    round_robin: bool = False


class Policy(BaseModel):
    steps: Annotated[list[Step], Field(min_length=1, max_length=50)]
    #: Extra passes through the steps.
    repeat: Annotated[int, Field(ge=0, le=20)] = 0
    fallback_room: str | None = None
    ack_timeout: Seconds = 60 * 60
    #: A schedule. While it has nobody on call, paging does not begin.
    hold_for: str | None = None
    #: How old an incident must be before it pages, so that a blip wakes nobody.
    delay: Seconds | None = None

    @property
    def audience(self) -> list[str]:
        return list(dict.fromkeys(name for step in self.steps for name in step.to))


class Route(BaseModel):
    #: Each label, with the values that will do.
    match: Annotated[dict[str, SomeTexts], Field(min_length=1)]
    policy: str
    room: str | None = None

    def fits(self, labels: Mapping[str, str]) -> bool:
        return all(
            labels.get(label, "").casefold() in map(str.casefold, values)
            for label, values in self.match.items()
        )


class InboundHeartbeat(BaseModel):
    every: Annotated[Seconds, Field(ge=10)]
    #: How late it may be. By default a tenth of `every`, from a minute to an hour.
    grace: Seconds | None = None
    severity: str = "critical"

    @property
    def leeway(self) -> float:
        return self.grace or min(max(self.every / 10, 60), 3600)

    @property
    def limit(self) -> float:
        """The seconds of silence after which it pages."""
        return self.every + self.leeway


class Service(BaseModel):
    policy: str
    #: Without one, it can be paged from chat only.
    key: Secret | None = None
    room: str | None = None
    routes: list[Route] = []
    #: Senders commonly repeat every 12 or 24 hours, and always a little later than that.
    stale_after: Seconds = 25 * 60 * 60
    heartbeats: Named[InboundHeartbeat] = {}

    @model_validator(mode="after")
    def _can_be_called(self) -> Self:
        if self.heartbeats and not self.key:
            raise ValueError("heartbeats are sent with their service's `key`. Give it one")
        return self


class Maintenance(BaseModel):
    services: SomeTexts
    start: Moment
    end: Moment
    #: For times that have no offset.
    timezone: Zone | None = None
    reason: str = ""

    @model_validator(mode="after")
    def _settle_times(self) -> Self:
        if not (self.timezone or (self.start.tzinfo and self.end.tzinfo)):
            raise ValueError('give its `timezone`, or times with an offset such as "Z"')
        zone = self.timezone or _UTC
        self.start, self.end = exact_instant(self.start, zone), exact_instant(self.end, zone)
        if self.end <= self.start:
            raise ValueError("it must end after it starts")
        return self


class Callout(BaseModel):
    url: SecretUrl
    #: Makes it an Events API v2 service. Otherwise it is a plain webhook.
    routing_key: Secret | None = None
    token: Secret | None = None


class Heartbeat(BaseModel):
    url: SecretUrl
    every: Annotated[Seconds, Field(ge=1)] = 60


class Settings(BaseModel):
    #: Where incidents get their threads, unless a service or a route says otherwise.
    room: str | None = None
    #: Who may act on any incident, besides the people in its policy.
    responders: Texts = []
    snooze: Annotated[list[Seconds], Field(min_length=1, max_length=5)] = [60 * 60]
    #: Alerts that may be waiting for the database before more are refused.
    max_pending: Annotated[int, Field(ge=1)] = 500
    schedules: Named[Schedule] = {}
    policies: Named[Policy] = {}
    services: Named[Service] = {}
    maintenance: list[Maintenance] = []
    callouts: Named[Callout] = {}
    heartbeat: Heartbeat | None = None
    assistant: Assistant | None = None
    summary: Summary | None = None

    @cached_property
    def robot(self) -> Assistant | None:
        return self.assistant or (self.summary.as_assistant() if self.summary else None)

    @model_validator(mode="after")
    def _one_robot(self) -> Self:
        if self.assistant and self.summary:
            raise ValueError("the assistant's findings take a summary's place. Remove summary")
        return self

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        for name, service in self.services.items():
            service.policy = _named_in(f"services.{name}", "policy", service.policy, self.policies)
            for route in service.routes:
                key = f"services.{name}.routes"
                route.policy = _named_in(key, "policy", route.policy, self.policies)
        for name, policy in self.policies.items():
            if policy.hold_for is not None:
                key = f"policies.{name}.hold_for"
                policy.hold_for = _named_in(key, "schedule", policy.hold_for, self.schedules)
        for window in self.maintenance:
            named = (_named_in("maintenance", "service", s, self.services) for s in window.services)
            window.services = list(named)
        owners: dict[bytes, str] = {}
        for name, digest in self._digests.items():
            if (owner := owners.setdefault(digest, name)) != name:
                raise ValueError(f"the services {owner} and {name} have the same key. Change one")
        return self

    def zone_of(self, schedule: str) -> ZoneInfo:
        """A stored request may outlive its schedule."""
        return self.schedules[schedule].timezone if schedule in self.schedules else _UTC

    def zone_of_policy(self, policy: Policy) -> ZoneInfo:
        """That of the first schedule which it pages."""
        paged = (name.partition(":") for name in policy.audience)
        return self.zone_of(next((name for kind, _, name in paged if kind == "oncall"), ""))

    def zone_of_service(self, service: str) -> ZoneInfo:
        found = self.services.get(service)
        return self.zone_of_policy(self.policies[found.policy]) if found else _UTC

    def service_with(self, key: str) -> str | None:
        """Takes the same time however much of a key is right."""
        offered = _digest(key)
        found = [name for name, ours in self._digests.items() if hmac.compare_digest(ours, offered)]
        return found[0] if found else None

    @cached_property
    def _digests(self) -> dict[str, bytes]:
        keys = {name: service.key for name, service in self.services.items()}
        return {name: _digest(key.get_secret_value()) for name, key in keys.items() if key}


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.strip().encode(errors="replace")).digest()


def _named_in(key: str, kind: str, name: str, table: Mapping[str, object]) -> str:
    try:
        return find(kind, name, table)
    except UsageError as error:
        raise ValueError(f"{key}: {error}".removesuffix(".")) from None
