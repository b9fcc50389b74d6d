"""Mail addresses, in the one form in which they are compared."""

import re
from contextlib import suppress
from email.errors import ObsoleteHeaderDefect, UndecodableBytesDefect
from email.policy import default

_PLAIN = re.compile(r"[a-z0-9!#$%&'*+/=?^_`{|}~.-]{1,64}@[a-z0-9_-]+(?:\.[a-z0-9_-]+)*")
_NAME_THEN_ADDRESS = re.compile(r"[^@<>]*<([^<>@]+@[^<>@]+)>")
#: The parser's cost grows faster than its input.
_LONGEST_HEADER = 1_000


def normalize(typed: str) -> str:
    """An address however it was pasted: bare, after a name, or as a mailto: link."""
    if address := only_address([typed.strip().removeprefix("mailto:")]):
        return address
    raise ValueError(
        f'"{typed}" is not one mail address such as "ana@example.com", '
        'with only ASCII before the "@".'
    )


def only_address(values: list[str]) -> str | None:
    """The address in these header values, unless there is any doubt that it is the only one."""
    if len(values) != 1 or len(values[0]) > _LONGEST_HEADER:
        return None
    # Sloppy software leaves a name such as "Doe, Jo" unquoted. With one "@" there is no doubt.
    match = _NAME_THEN_ADDRESS.fullmatch(values[0].strip())
    local, _, domain = (match[1].strip() if match else _parse(values[0])).rpartition("@")
    with suppress(UnicodeError):
        address = f"{local}@{domain.encode('idna').decode()}"
        if address.isascii() and _PLAIN.fullmatch(address := address.lower()):
            return address
    return None


def domain_of(address: str) -> str:
    return address.rpartition("@")[2]


def _parse(value: str) -> str:
    with suppress(Exception):  # the standard parser raises all sorts of errors on malformed input
        header = default.header_factory("from", value)
        (only,) = header.addresses
        harmless = (ObsoleteHeaderDefect, UndecodableBytesDefect)
        if all(isinstance(defect, harmless) for defect in header.defects):
            return str(only.addr_spec)
    return ""
