"""Short ways to make messages."""

from robotlab.connector import Place
from tests.discord.standin import OPS
from tests.slack import recording
from tests.slack.recording import APPROVE, REJECT, card

__all__ = ["APPROVE", "REJECT", "card", "outgoing"]


def outgoing(text="Hello", **fields):
    return recording.outgoing(text, **{"place": Place(OPS)} | fields)
