"""The seam between the platform and a chat or mail service.

A connector translates, and decides nothing. It turns the service's events into ours and
hands them to `Host.accept`, and it draws `Outgoing` messages in the service's form.
"""

from robotlab.backoff import backoff
from robotlab.clock import Clock
from robotlab.connector.base import Assumption, Connector, Health
from robotlab.connector.capabilities import Capabilities
from robotlab.connector.directory import Account, Listing, UserGroup
from robotlab.connector.events import (
    ActionEvent,
    AppMessage,
    BounceEvent,
    CommandEvent,
    DeleteEvent,
    DirectoryEvent,
    Event,
    MessageEvent,
    Place,
    ReactionEvent,
    Sender,
)
from robotlab.connector.forms import FORM, Form, FormField
from robotlab.connector.host import CommandInfo, Host, Parameter, command_in
from robotlab.connector.messages import (
    Button,
    Card,
    FilesRefused,
    Outgoing,
    Sent,
    Throttled,
    TryLater,
    Undeliverable,
)
from robotlab.connector.phones import ACKNOWLEDGE, OPT_OUT_WORDS, Ring, phone_number
from robotlab.errors import describe
from robotlab.times.marks import split_times
from robotlab.urgency import Urgency

__all__ = [
    "ACKNOWLEDGE",
    "FORM",
    "OPT_OUT_WORDS",
    "Account",
    "ActionEvent",
    "AppMessage",
    "Assumption",
    "BounceEvent",
    "Button",
    "Capabilities",
    "Card",
    "Clock",
    "CommandEvent",
    "CommandInfo",
    "Connector",
    "DeleteEvent",
    "DirectoryEvent",
    "Event",
    "FilesRefused",
    "Form",
    "FormField",
    "Health",
    "Host",
    "Listing",
    "MessageEvent",
    "Outgoing",
    "Parameter",
    "Place",
    "ReactionEvent",
    "Ring",
    "Sender",
    "Sent",
    "Throttled",
    "TryLater",
    "Undeliverable",
    "Urgency",
    "UserGroup",
    "backoff",
    "command_in",
    "describe",
    "phone_number",
    "split_times",
]
