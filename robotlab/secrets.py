"""Finding this process's credentials, and masking secrets in what is logged, stored or shown."""

import json
import os
import re
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "**********"
#: Anything shorter would be found inside ordinary words.
SHORTEST = 6
_SECRET_VARIABLE = re.compile(r"(TOKEN|SECRET|PASSWORD|KEY)$", re.IGNORECASE)
#: With the marks around it, so that a password such as "postgres" is masked only in its place.
_URL_PASSWORD = re.compile(r"://[^\s/:@]*(:[^\s/]+@)")


def credentials_in(settings: Any) -> set[str]:
    """The `SecretStr` fields of these models, however nested, and the environment's secrets."""
    from_environment = [v for name, v in os.environ.items() if _SECRET_VARIABLE.search(name)]
    # As in DATABASE_URL, whose name does not give it away. An error often repeats the address.
    from_environment += _URL_PASSWORD.findall("\n".join(os.environ.values()))
    secrets = {secret.strip() for secret in (*from_environment, *secrets_in(settings))}
    return {secret for secret in secrets if len(secret) >= SHORTEST}


def scrub(value: Any, secrets: Iterable[str]) -> Any:
    """Mask the secrets wherever a text, or a text inside JSON data, repeats them."""
    forms = set()
    for secret in filter(None, secrets):
        quoted = (repr(secret), json.dumps(secret), json.dumps(secret, ensure_ascii=False))
        raw = secret.encode(errors="replace")
        forms |= {quote(raw), quote(raw, safe=""), quote_plus(raw)}
        forms |= {secret, *(form[1:-1] for form in quoted)}
        forms.update(_in_base64(raw) if len(secret) >= SHORTEST else ())
    longest_first = sorted(forms, key=len, reverse=True)

    def walk(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: walk(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return [walk(inner) for inner in item]
        if isinstance(item, str):
            for form in longest_first:
                item = item.replace(form, MASK)
        return item

    return walk(value) if forms else value


def _in_base64(raw: bytes) -> Iterator[str]:
    """The characters that depend on these bytes alone, wherever they stand, as in Basic auth."""
    for before in range(3):
        start, end = (before * 4 + 2) // 3, (before + len(raw)) * 4 // 3
        for encode in (b64encode, urlsafe_b64encode):
            yield encode(bytes(before) + raw)[start:end].decode()


def secrets_in(value: Any) -> Iterator[str]:
    """The text of each `SecretStr` within it."""
    from pydantic import BaseModel, SecretStr  # Making a robot must not wait for it to load.

    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict):
        yield from secrets_in(list(dict(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from secrets_in(item)
