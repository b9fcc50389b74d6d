"""News for a schedule's whole team."""

import logging

from robotlab import Transaction
from robotlab_oncall.definition import exists, settings
from robotlab_oncall.scheduling import running

log = logging.getLogger("robotlab.oncall")


def tell_team(tx: Transaction, schedule: str, text: str, *, urgent: bool = False) -> None:
    """In its room, or else in that of the incidents, or else directly."""
    if room := settings().schedules[schedule].room or settings().room:
        tx.post(room, text, urgent=urgent)
    elif people := (
        list(filter(exists, running.members(tx.records, schedule))) or settings().responders
    ):
        tx.tell(people, text, urgent=urgent)
    else:
        log.warning("%s", text)
