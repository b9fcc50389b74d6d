"""What a page's function is given, and what it returns. It runs within one transaction."""

import hashlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import urlencode

from robotlab.questions.model import QuestionState
from robotlab.services import policy, starting
from robotlab.services.policy import Actor
from robotlab.services.views import questions, runs
from robotlab.services.views.runs import RunInfo
from robotlab.store.database import Database
from robotlab.store.unit_of_work import UnitOfWork

#: How the name of an input begins whose value must be neither stored nor shown.
SECRET = "secret."


class NotFound(Exception):
    """Also for what the viewer may not see, so that the two cannot be told apart."""


@dataclass(frozen=True)
class View:
    template: str
    title: str
    #: The address of the menu's item that this comes under.
    section: str
    values: Mapping[str, Any] = field(default_factory=dict)
    #: What has just been done, or why it was not.
    notice: str = ""
    status: int = 200
    #: The colour of a notice that is no refusal.
    tone: str = "good"
    #: The question whose answer has just been counted, so that its draft can go.
    answered: str = ""
    #: It is kept up to date in the browser.
    is_live: bool = True


@dataclass(frozen=True)
class Redirect:
    to: str


@dataclass(frozen=True)
class Later:
    """The response has to wait, as to hear whether the answer to a question stands."""

    wait: Callable[[Database], Awaitable[None]]
    then: Callable[["Viewer"], View | Redirect]


@dataclass(frozen=True)
class Viewer:
    """A signed-in person and their request."""

    uow: UnitOfWork
    name: str
    path: str
    #: The variable parts of the path, and the query.
    params: Mapping[str, str]

    @property
    def actor(self) -> Actor:
        return Actor(self.name)

    @cached_property
    def is_admin(self) -> bool:
        return policy.is_admin(self.uow, self.actor)

    def once(self, form: Mapping[str, str], work: Callable[[], str]) -> str:
        """The id that `work` returns. A form that is sent twice gets it again, and does nothing.

        Each page that is served has its own value for the input "once". If `work` raises or returns
        nothing, the form may be sent again.
        """
        sent = sorted(item for item in form.items() if not item[0].startswith(SECRET))
        key = "web " + hashlib.sha256(ascii([self.name, self.path, sent]).encode()).hexdigest()
        if earlier := starting.started_with(self.uow, key):
            return earlier[0]
        if (made := work()) and form.get("once"):
            starting.remember(self.uow, key, made)
        return made

    def visible_run(self, run_id: str) -> RunInfo | None:
        return runs.visible(self.uow, self.actor, run_id)

    def visible_question(self, question_id: str) -> QuestionState | None:
        return questions.visible(self.uow, self.actor, question_id)


def field_of(button: str) -> str:
    """The name of the form's field whose text a button sends."""
    return f"text-{button}" if button.startswith("choice-") else "text"


def typed_in(form: Mapping[str, str]) -> dict[str, str]:
    """Those of such fields that hold something."""
    return {name: text for name, text in form.items() if name.startswith("text") and text.strip()}


def address(path: str, **query: object) -> str:
    given = {key: value for key, value in query.items() if value}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path
