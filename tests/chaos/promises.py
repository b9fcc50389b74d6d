"""What the checker holds the bot to."""

from dataclasses import dataclass

LOST = "no acknowledged command or answer is lost"
TWO_OUTCOMES = "no question has two outcomes"
NO_QUORUM = "no gate opens without its quorum"
UNREAD = "no gate opens on a thread that has not been read"
EFFECT_TWICE = "no effect happens twice"
DOUBLED = "no prompt is doubled"
DEADLINE = "every deadline fires"
ONE_RUN = "a schedule's time or a webhook's delivery starts one run"
ALTERED = "values and files arrive as they were given"
RUNG = "each rung of a ladder rings once"
OWN_PAGE = "a key, a code or a tap counts for its own page only"
RINGING = "ringing stops"
RELOAD = "a reload puts the edit in force"

#: Seconds within which the bot would have stored the result of a send, had nothing happened.
TIME_TO_RECORD = 5
#: The upsets after which a sender may still be alive, and finish what another has taken over.
OVERTAKING = ("pause", "database outage")


@dataclass(frozen=True)
class Fault:
    promise: str
    what: str
    #: It is something that has not happened yet, and so is a fault only at the end.
    is_owed: bool = False


def was_in_doubt(first, second, upsets, kinds):
    """Whether an upset of one of these kinds came as the first of two like sends was made."""
    return any(
        upset.began <= min(second.at, first.at + TIME_TO_RECORD)
        and first.at <= upset.ended + (TIME_TO_RECORD if upset.kind in OVERTAKING else 1)
        for upset in upsets
        if upset.kind in kinds
    )
