"""What a connector that wakes people is given, besides what every connector is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from robotlab.connector.messages import Button

#: The rungs that go to a person's `phone`. Any other is named as its connector.
SMS, CALL = "sms", "call"
#: The value of a ring's first choice, which is always safe for a bare tap.
ACKNOWLEDGE = "1"
#: A text that is one of these words opts its sender out of all texts.
OPT_OUT_WORDS = frozenset(
    {"stop", "stopall", "unsubscribe", "end", "quit", "revoke", "optout", "cancel"}
)


@dataclass(frozen=True, kw_only=True)
class Ring:
    """What makes a message a text, a call or an alarm. Every part is plain text.

    Report a key or a tap as an `ActionEvent` whose `question` is the message's `id`, and a bare tap
    with the value `ACKNOWLEDGE`. Report a text as a `MessageEvent`, and reply with what `accept`
    returns. Report each undelivered text and each call's end as a `BounceEvent`. Build callbacks
    from `Host.public_url`. `update` is called only to stop the ringing.
    """

    #: One of the connector's `Capabilities.rungs`.
    rung: str
    #: Their values are "1" to "9", the keys of a call.
    choices: Sequence["Button"]
    #: How to answer by text message. Its codes are never used again for this person.
    hint: str = ""
    #: Where the console shows it, if that has a public address.
    url: str = ""
    #: How many questions it stands for.
    count: int = 1
    #: For `update`: nobody needs waking any more, so stop ringing.
    is_over: bool = False


def phone_number(text: str) -> str:
    """A number in the international form, E.164. Raises `ValueError` with the remedy."""
    # The (0) of "+44 (0)20" is dialled only at home. A contact list adds marks of direction.
    digits = re.sub(r"\(0\)|[\s().\-/\u2010-\u2015\u202a-\u202e]", "", text)
    if not re.fullmatch(r"\+[1-9][0-9]{6,14}", digits):
        raise ValueError(
            f'expected a number with "+" and its country code, like "+4915112345678", not {text!r}.'
        )
    return digits
