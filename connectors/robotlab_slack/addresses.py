"""Slack's identifiers."""

import re

from robotlab.connector import Place

MEMBER_ID = re.compile(r"[UW][A-Z0-9]{1,30}")


def member_id(address: str) -> str:
    """A member id, however it was pasted: bare, after "@", or as a mention."""
    bare = address.strip().removeprefix("<").removesuffix(">").removeprefix("@").partition("|")[0]
    # Only that digit tells an id in lower case from a name such as "ursula" or "will2".
    if bare[1:2].isdigit():
        bare = bare.upper()
    if not MEMBER_ID.fullmatch(bare):
        raise ValueError(
            f'"{address}" is not a Slack member id such as "U0123ABCD". '
            'Open the person\'s profile in Slack and choose "Copy member ID".'
        )
    return bare


def place_of(channel: str, thread: str | None = None) -> Place:
    return Place(channel, thread, direct=channel.startswith("D"))
