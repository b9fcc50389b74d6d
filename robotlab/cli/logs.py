"""Plain logs on standard error, with credentials masked whoever logged them."""

import logging
import os
import re
import time
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, SecretStr

from robotlab.people.lines import printable
from robotlab.robots.masking import scrub

_SECRET_VARIABLE = re.compile(r"(TOKEN|SECRET|PASSWORD|KEY)$", re.IGNORECASE)
# Anything shorter would be found inside ordinary words.
_SHORTEST_SECRET = 6


def start(settings: Any = (), handler: logging.Handler | None = None) -> None:
    """`settings` holds the models, however nested, whose `SecretStr` fields are masked."""
    from_environment = (v for name, v in os.environ.items() if _SECRET_VARIABLE.search(name))
    secrets = {secret.strip() for secret in (*from_environment, *_secrets_in(settings))}
    handler = handler or logging.StreamHandler()
    handler.setFormatter(_Formatter([s for s in secrets if len(s) >= _SHORTEST_SECRET]))
    # Libraries stay at WARNING: below it, some log whole requests.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("robotlab").setLevel(logging.INFO)
    logging.captureWarnings(True)


class _Formatter(logging.Formatter):
    converter = staticmethod(time.gmtime)

    def __init__(self, secrets: list[str]) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that a line break in a user's text can't pass for a new record.
        return printable(scrub(super().format(record), self._secrets)).replace("\n", "\n  ")


def _secrets_in(value: Any) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict):
        yield from _secrets_in(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _secrets_in(item)
