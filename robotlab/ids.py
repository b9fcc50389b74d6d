"""Identifiers that are safe to show and easy to type."""

import os

_ALPHABET = b"0123456789abcdefghjkmnpqrstvwxyz"
_BY_BYTE = _ALPHABET * 8


def new_id(prefix: str, length: int = 12) -> str:
    """The prefix and `length` random characters, of five bits each."""
    return prefix + os.urandom(length).translate(_BY_BYTE).decode()
