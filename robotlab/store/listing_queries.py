"""The searches behind what people look at. `after` is the id of the last row of the page before.

They narrow the rows down. Whether someone may see one is for `services.policy` to say.
"""

from typing import Protocol, TypeVar

from robotlab.questions.model import QuestionState
from robotlab.store.records import AuditEvent, Run

R = TypeVar("R")
Names = tuple[str, ...]


class ListingQueries(Protocol):
    def list_runs(
        self,
        person: str | None,
        not_forms: Names,
        statuses: Names | None,
        after: str | None = None,
        limit: int | None = None,
        command: str | None = None,
        not_commands: Names = (),
        requester: str | None = None,
        patterns: tuple[Names, ...] = (),
    ) -> list[Run]:
        """Newest first. A person's are those they started or were asked in, `not_forms` aside.

        A run's id, title and reason, with A to Z in lower case, must match one of each group of
        `patterns`. Those are for LIKE, with "/" as the escape.
        """

    def list_runs_started_by(self, person: str, statuses: Names, limit: int) -> list[Run]:
        """Newest first."""

    def list_runs_in_thread(self, thread: str) -> list[Run]:
        """Those that have posted there."""

    def list_open_questions(
        self, after: str | None = None, limit: int | None = None
    ) -> list[QuestionState]: ...

    def list_questions_put_to(
        self, person: str, after: str | None = None, limit: int | None = None
    ) -> list[QuestionState]:
        """The open ones whose recipient is this person or "anyone", in the order they were put."""

    def list_urgent_put_to(self, person: str, limit: int) -> list[QuestionState]:
        """The open pages, and then the urgent ones, each in the order they were put."""

    def list_broadcasts(
        self,
        person: str | None,
        not_forms: Names,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[QuestionState]:
        """Newest first. A person's are from them, to them, or of their runs, as in `list_runs`."""

    def list_latest(self, kind: type[R], status: str, limit: int) -> list[R]:
        """Newest first."""

    def list_audit(self, at: float, order: int, limit: int) -> list[AuditEvent]:
        """Those that come after this time and order."""

    def sum_usage(self, first_day: str) -> list[tuple[str, str, int, int, int, int, float]]:
        """For each command and model, the sums of the further fields of `ModelUsage`."""

    def count_with_status(self, kind: type, status: str) -> int: ...

    def count_messages(self, connector: str, statuses: Names) -> int: ...

    def oldest_new_message_at(self, connector: str, statuses: Names) -> float | None:
        """An update of an old message is not an old message, so it is left out."""

    def earliest_timer_at(self) -> float | None: ...
