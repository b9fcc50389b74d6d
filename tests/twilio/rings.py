"""Short ways to make a connector, and what it is given to send."""

from robotlab.connector import Button, Outgoing, Ring, Urgency
from robotlab.ids import new_id
from robotlab_twilio import TwilioConnector

ANA, BEN, STRANGER = "+15550100001", "+15550100002", "+15550109999"
HINT = "Reply 101 to acknowledge, 102 to resolve."
CHOICES = [Button("Acknowledge", "1"), Button("Resolve", "2")]


def connector_for(twilio, **changes):
    table = TwilioConnector.settings_model.model_validate(twilio.settings | changes)
    return TwilioConnector.from_settings(table)


def ring(clock, rung, text="Disk full", **more):
    return Outgoing(
        id=new_id("d"),
        thread_id="t1",
        place=None,
        person=ANA,
        text=text,
        urgency=Urgency.PAGE,
        ring=Ring(**{"rung": rung, "choices": CHOICES, "hint": HINT} | more),
        created_at=clock.now(),
    )
