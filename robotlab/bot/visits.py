"""Someone's visit to a bot's page: what it shows them, and what pressing a button there does."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Literal, Self

from robotlab.bot.pages import Chart, CommandForm, Page, Parts, Table, Visit
from robotlab.bot.transactions import Transaction
from robotlab.bot.triggers.commands import SlashCommand
from robotlab.connector import Form, FormField
from robotlab.errors import Refused, UsageError
from robotlab.messages import Action
from robotlab.names import suggest
from robotlab.people.form_models import REQUIRED
from robotlab.questions.model import ANYONE
from robotlab.replay.run_scope import RunScope
from robotlab.services import operations, policy
from robotlab.services.policy import Actor
from robotlab.services.views import progress
from robotlab.services.views.runs import RunInfo
from robotlab.store.records import Run
from robotlab.store.unit_of_work import UnitOfWork

CORRECT_IT = "Nothing was started. Correct what is marked, and send the form again."
#: Those attributes of the parts that are not themselves shown.
_SETTINGS = ("tone", "page", "item", "run", "url", "more", "upright", "weeks", "empty")
_OUT_OF_DATE = "Nothing was done, because the page had changed. This is how things stand now."


@dataclass(frozen=True)
class Offer:
    """An action, as it is offered to one reader."""

    #: It is the same for as long as pressing it would mean the same.
    key: str
    page: str
    visit: Visit
    action: Action
    command: SlashCommand
    form: Form
    primary: bool

    def filled_in(self, uow: UnitOfWork, entered: Mapping[str, str]) -> Form:
        """With what was typed, and what is wrong with that. A secret is never given back."""
        errors = self.command.form(uow, self._arguments(entered)).errors
        checked = []
        for field in self.form.fields:
            typed = replace(field, value=entered.get(field.name, ""))
            error = errors.get(field.name, "")
            if field.required and not typed.items:
                error = REQUIRED
            elif field.choices and not set(typed.items) <= set(field.choices):
                error = "That is not one of the choices."
            checked.append(replace(typed, error=error, value="" if field.secret else typed.value))
        return replace(self.form, fields=checked)

    def start(self, uow: UnitOfWork, entered: Mapping[str, str]) -> str:
        if self.filled_in(uow, entered).errors:
            raise UsageError(CORRECT_IT)
        by, arguments = Actor(self.visit.user), self._arguments(entered)
        run = uow.require(Run, operations.start(uow, by, self.command.name, arguments))
        run.pressed = {"page": self.page, "visit": vars(self.visit), "key": self.key}
        uow.tx.put(run)
        return run.id

    def _arguments(self, entered: Mapping[str, str]) -> dict[str, Any]:
        typed = {field.name: entered.get(field.name, "") for field in self.form.fields}
        return self.action.arguments | {name: text for name, text in typed.items() if text.strip()}


@dataclass(frozen=True)
class Opened:
    parts: Parts
    #: For each `Action` and `CommandForm` among them that the reader may use.
    offers: Mapping[int, Offer]

    @classmethod
    def of(cls, uow: UnitOfWork, page: Page, visit: Visit) -> Self:
        parts = list(page.parts(Transaction(uow, page.bot), visit))
        actions = (one for one in pieces(parts) if isinstance(one, Action | CommandForm))
        made = {id(one): _offer(uow, page, visit, one) for one in actions}
        return cls(parts, {key: offer for key, offer in made.items() if offer})

    def offer_for(self, shown: Action | CommandForm) -> Offer | None:
        return self.offers.get(id(shown))

    def offer(self, key: str) -> Offer:
        for offer in self.offers.values():
            if offer.key == key:
                return offer
        raise Refused(_OUT_OF_DATE)


def pages_of(uow: UnitOfWork, user: str) -> dict[str, Page]:
    """Those that someone may open, by name."""
    is_admin = policy.is_admin(uow, Actor(user))
    return {
        page.name: page
        for page in uow.registry.all(Page)
        if is_admin or ANYONE in page.allow or user in uow.directory.resolve(page.allow, uow.now)
    }


def press_to_check(scope: RunScope) -> dict[str, Any] | None:
    """The press that started a run which has yet to do anything. Its own deeds change the page."""
    if pressed := scope.run.pressed:
        others = (one for one in scope.journal.entries.values() if one.path != scope.path)
        return pressed if all(one.kind in ("graph", "read", "value") for one in others) else None
    return None


def check_still_offered(uow: UnitOfWork, pressed: Mapping[str, Any]) -> None:
    """A command runs in a later commit than the press, and anything may have come between."""
    visit = Visit(**pressed["visit"])
    if (page := pages_of(uow, visit.user).get(pressed["page"])) is None:
        raise Refused(_OUT_OF_DATE)
    Opened.of(uow, page, visit).offer(pressed["key"])


def outcome(uow: UnitOfWork, run: RunInfo) -> tuple[Literal["open", "done", "refused"], str]:
    """How a command that was started from a page stands, and what to tell whoever started it."""
    said = "\n".join(text for _, text in progress.replies(uow, run)[-3:])
    if run.is_open:
        return "open", said or f"{run.title} has started."
    if run.status != "done":
        return "refused", f"{run.title} {run.status}. {run.reason}"
    return "refused" if progress.was_declined(uow, run) else "done", said or f"{run.title} is done."


def pieces(value: Any) -> Iterator[Any]:
    """All that is shown of some parts, depth first."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        for inner in value:
            yield from pieces(inner)
        return
    yield value
    if isinstance(value, Mapping):
        yield from pieces(list(value.items()))
    elif is_dataclass(value) and not isinstance(value, CommandForm):
        shown = (field.name for field in fields(value) if field.name not in _SETTINGS)
        yield from pieces([getattr(value, name) for name in shown])
        if isinstance(value, Table | Chart) and not (
            value.rows if isinstance(value, Table) else value.bars
        ):
            yield value.empty


def _offer(uow: UnitOfWork, page: Page, visit: Visit, shown: Action | CommandForm) -> Offer | None:
    """Raises `LookupError` for a mistake of the page's author, which no reader can mend."""
    wanted = shown if isinstance(shown, CommandForm) else CommandForm(shown)
    action, commands = wanted.action, uow.registry.named(SlashCommand)
    if (command := commands.get(action.command)) is None:
        raise LookupError(f"{action} names no command. {suggest(action.command, commands)}")
    if not command.allows(uow, visit.user):
        return None
    own = {field.name: field for field in command.form(uow).fields} if wanted.fields else {}
    asked: list[FormField] = []
    for field in wanted.fields:
        if (name := field if isinstance(field, str) else field.name) not in own:
            raise LookupError(f"{command.label} has no argument {name!r}. {suggest(name, own)}")
        asked.append(
            own[name] if isinstance(field, str) else replace(field, secret=own[name].secret)
        )
    terms: list[object] = [action.label, action.command, action.arguments, wanted.version]
    terms += [(field.name, field.value) for field in asked]
    key = hashlib.sha256(ascii(terms).encode()).hexdigest()[:20]
    form = Form(title=action.label, fields=asked)
    return Offer(key, page.name, visit, action, command, form, wanted.primary)
