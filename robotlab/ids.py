"""Identifiers that are safe to show and easy to type."""

import secrets

_ALPHABET = "0123456789abcdefghjkmnpqrstvwxyz"


def new_id(prefix: str, length: int = 12) -> str:
    """The prefix and `length` random characters, of five bits each."""
    bits = secrets.randbits(5 * length)
    return prefix + "".join([_ALPHABET[bits >> shift & 31] for shift in range(0, 5 * length, 5)])
