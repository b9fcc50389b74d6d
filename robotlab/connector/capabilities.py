"""What a service can do. The platform makes up for the rest."""

from dataclasses import dataclass
from typing import Literal

from robotlab.errors import UsageError

_SMALLEST_SIZE_LIMIT = 160


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    #: Without edits, `update` is never called, and a question's outcome is a message of its own.
    #: Tallies are left out, and a robot's reply is sent when it is whole.
    edits: bool = True
    #: False if `update` can only close a question. A bot's edit is then a further message.
    edits_text: bool = True
    #: False if `update` shows the new text as a further line, which no later message may overtake.
    edits_in_place: bool = True
    #: Without threads, people are asked directly, and are told to name the question. In a
    #: shared channel, only a button or `/robotlab answer` answers.
    threads: bool = True
    #: Without buttons, a card has none, and its hint numbers the answers in a direct conversation.
    buttons: bool = True
    #: With forms, a form's card has the button `FORM`. Without, it asks for `name: value` lines.
    forms: bool = False
    #: It opens the form of a `CommandEvent` itself. Otherwise a question asks for what is missing.
    command_forms: bool = False
    #: It draws `Outgoing.buttons`. Otherwise the text says what to type in place of each.
    actions: bool = False
    #: Without files, a message names its files and says where they can be had.
    files: bool = False
    #: With files, a text of more characters than this goes as a file, under its first lines.
    long_text: int | None = None
    #: It draws times in the service's date markup, finding them with `split_times`. Otherwise
    #: they come as plain text: in the reader's zone if there is one reader, and else in UTC.
    times: bool = False
    #: A `complete` history leaves out no message that is still there, so one that it lacks has
    #: been deleted.
    history: Literal["none", "partial", "complete"] = "partial"
    #: The most characters in one message, its card included. A longer one is sent as several, with
    #: the card last. The card counts as its fields, and 20 for its label and line breaks.
    size_limit: int | None = None
    #: With any, it is a phone: it is sent nothing but rings, and the fields above do not apply.
    #: They are "sms" and "call", or its own name. Declare them on the class.
    rungs: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.size_limit is not None and self.size_limit < _SMALLEST_SIZE_LIMIT:
            raise UsageError(
                f"No question fits a size_limit of {self.size_limit}. Give {_SMALLEST_SIZE_LIMIT} "
                "or more, or give none and split messages in the connector."
            )
