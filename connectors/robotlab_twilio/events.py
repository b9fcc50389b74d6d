"""Twilio's texts and statuses as events, the same whether they are pushed to us or read back."""

from robotlab.connector import OPT_OUT_WORDS, BounceEvent, MessageEvent, Place, Sender
from robotlab_twilio.api import explain

#: Twilio acts on a text that is one of these words, and answers it itself.
#: "Yes" opts in too, but may be meant for us, and must not be met with silence.
_TWILIOS_WORDS = OPT_OUT_WORDS | {"start", "unstop", "help", "info"}

_ENDINGS = {
    "undelivered": "The carrier did not deliver it.",
    "failed": "It did not get through.",
    "canceled": "It was cancelled.",
    "busy": "The line was busy, or the call was declined.",
    "no-answer": "Nobody picked up.",
    # Voicemail picks up too. The platform disregards this if a key has been pressed.
    "completed": "The call was picked up, but no key was pressed.",
}


def text_event(sid: str, number: str, body: str, at: float | None = None) -> MessageEvent | None:
    if body.strip().lower() in _TWILIOS_WORDS:
        return None
    place = Place(number, direct=True)
    return MessageEvent(id=sid, ref=sid, sender=Sender(number), place=place, text=body, at=at)


def bounce_event(delivery: str, sid: str, status: str, error_code: object) -> BounceEvent | None:
    """Only a final status says anything, so the order in which they come does not matter."""
    if status not in _ENDINGS:
        return None
    reason = f"{_ENDINGS[status]} {explain(error_code)}".strip()
    return BounceEvent(id=f"{sid} ended", delivery=delivery, reason=reason)
