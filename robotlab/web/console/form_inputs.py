"""A form's fields as the inputs of a page."""

from collections.abc import Iterable, Mapping

from robotlab import limits
from robotlab.connector import FormField
from robotlab.web.console.views import SECRET


def input_of(field: FormField) -> str:
    """A failed request gives back the inputs whose names begin with "text"."""
    return f"{SECRET if field.secret else 'text.'}{field.name}"


def has_menu(field: FormField) -> bool:
    return field.fits_a_menu(limits.CHOICES, limits.FIELD_LENGTH)


def entered_in(sent: Mapping[str, str], fields: Iterable[FormField]) -> dict[str, str]:
    def value_of(field: FormField) -> str:
        name = input_of(field)
        ticked = (text for key, text in sent.items() if key.startswith(f"{name}."))
        return sent.get(name) or "".join(f"{text}\n" for text in ticked)

    return {field.name: value_of(field) for field in fields}
