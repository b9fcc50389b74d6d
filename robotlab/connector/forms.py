"""A form, as one person is to see it. Every part is plain text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from robotlab.connector.layout import clip_utf16

#: The `Button.value` that opens a question's form, and the `ActionEvent.value` that submits it.
FORM = "form"


@dataclass(frozen=True, kw_only=True)
class FormField:
    name: str
    label: str
    #: What to write in it.
    hint: str = ""
    required: bool = True
    choices: Sequence[str] = ()
    #: It takes several values, one on each line.
    many: bool = False
    multiline: bool = False
    #: Only the console asks for one.
    secret: bool = False
    #: It takes what `tx.read_period` reads. The console adds date pickers, which write that.
    is_period: bool = False
    #: What the person has entered so far, or else the default.
    value: str = ""
    error: str = ""
    #: It has yet to be submitted, for the first time or since its error.
    pending: bool = True

    @property
    def items(self) -> list[str]:
        """Its values. Many are one on each line, or else between commas."""
        parts = [self.value]
        if self.many and self.value not in self.choices:
            parts = self.value.splitlines() if "\n" in self.value else self.value.split(",")
        return [part.strip() for part in parts if part.strip()]

    @property
    def selected(self) -> list[str]:
        return [choice for choice in self.choices if choice in self.items]

    def fits_a_menu(self, most: int, longest: int) -> bool:
        """Whether a menu can show each choice whole, and lose no good value that was typed."""
        return (
            0 < len(self.choices) <= most
            and all(one.strip() and clip_utf16(one, longest) == one for one in self.choices)
            and bool(self.error or set(self.items) <= set(self.choices))
        )


@dataclass(frozen=True, kw_only=True)
class Form:
    title: str
    fields: Sequence[FormField]
    #: What is wrong with the values together, and with no one field.
    error: str = ""
    #: If it asks for a command's arguments: the name with which to send them as a `CommandEvent`.
    command: str = ""

    @property
    def errors(self) -> Mapping[str, str]:
        """By field. The form's own error has the name ""."""
        found = {"": self.error} | {field.name: field.error for field in self.fields}
        return {name: error for name, error in found.items() if error}

    @property
    def complaint(self) -> str:
        """All of its errors, each on a line that names its field."""
        lines = (f"{name}: {error}" if name else error for name, error in self.errors.items())
        return "\n".join(lines)
