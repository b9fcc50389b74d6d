"""The form that is offered for a command which lacks a required argument."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from pydantic.fields import FieldInfo

from robotlab import limits
from robotlab.bot.arguments import Arguments
from robotlab.connector import Form, FormField
from robotlab.errors import UsageError
from robotlab.people.form_models import REQUIRED, form_field, has_parts
from robotlab.questions.form_lines import as_typed


class WrongArguments(UsageError):
    def __init__(self, mistake: str, usage: str, form: Form | None) -> None:
        super().__init__(f"{mistake} Usage: {usage}".strip())
        self.mistake, self.form = mistake, form


def without_usage(error: Exception) -> str:
    """For someone who has filled in a form, and typed no command."""
    return error.mistake if isinstance(error, WrongArguments) else str(error)


def form_for(
    command: str,
    arguments: Arguments,
    given: Mapping[str, Any],
    mistake: str,
    convert: Callable[[str, Any], object],
    by_name: bool,
) -> Form | None:
    """Arguments that came `by_name` are from a form, which is shown again whatever is wrong."""
    kinds = [arguments.type_of(one.name) for one in arguments.parameters]
    if any(map(has_parts, kinds)):  # Only a program gives those.
        return None
    fields = [_field(arguments, one.name, given, convert, by_name) for one in arguments.parameters]
    is_incomplete = any(field.required and field.name not in given for field in fields)
    if arguments.secrets or not (is_incomplete or by_name):
        return None
    if not 0 < len(fields) <= limits.FORM_FIELDS:
        return None
    if any(len(field.value) > limits.FIELD_LENGTH for field in fields):
        return None
    is_explained = is_incomplete or any(field.error for field in fields)
    return Form(
        title=f"/{command}", fields=fields, error="" if is_explained else mistake, command=command
    )


def whole_form(
    command: str,
    arguments: Arguments,
    given: Mapping[str, Any] | None,
    convert: Callable[[str, Any], object],
) -> Form:
    """Blank, or as it was sent. A secret is never given back."""
    fields = []
    for name in (one.name for one in arguments.parameters):
        if name in arguments.secrets:
            required = name not in arguments.defaults
            error = REQUIRED if required and given is not None and name not in given else ""
            label = name.replace("_", " ").capitalize()
            hint = "a secret, so enter it again" if name in (given or ()) else "it is never shown"
            field = FormField(name=name, label=label, hint=hint, required=required, secret=True)
            fields.append(replace(field, error=error))
        elif not has_parts(arguments.type_of(name)):
            fields.append(_field(arguments, name, given or {}, convert, given is not None))
    return Form(title=f"/{command}", fields=fields, command=command)


def _field(
    arguments: Arguments,
    name: str,
    given: Mapping[str, Any],
    convert: Callable[[str, Any], object],
    by_name: bool,
) -> FormField:
    default = arguments.defaults.get(name, ...)
    field = form_field(name, FieldInfo.from_annotated_attribute(arguments.type_of(name), default))
    # An argument that is left empty takes its default, so that is a hint and not a value.
    hint = "; ".join(filter(None, [field.hint, field.value and f"default {field.value}"]))
    typed = given.get(name, "")
    value = as_typed({name: typed if isinstance(typed, bool) else str(typed)})[name]
    error = REQUIRED if by_name and field.required and name not in given else ""
    if name in given:
        try:
            convert(name, typed)
        except UsageError as mistake:
            error = str(mistake)
    return replace(field, hint=hint, value=value, error=error)
