"""What a bot's page in the web console is made of. It is data, so it cannot hold markup."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date, datetime
from typing import Literal, get_args

from robotlab.bot.transactions import Transaction
from robotlab.connector import FormField
from robotlab.messages import Action

Tone = Literal["plain", "good", "busy", "warning", "bad"]


@dataclass(frozen=True)
class Visit:
    """Who is looking at a page, and at which part of it."""

    user: str
    is_admin: bool = False
    #: The `item` of the `Link` that led here.
    item: str | None = None
    #: The `more` of the part whose next page is wanted.
    after: str | None = None


@dataclass(frozen=True)
class Link:
    """To a bot's `page` (and an `item` on it), to a `run`, or to a `url`.

    It stays text if the reader may not see the run, or the url is not http, https or "/console/…".
    """

    text: str
    _: KW_ONLY
    page: str | None = None
    item: str | None = None
    run: str | None = None
    url: str | None = None

    def __post_init__(self) -> None:
        if [self.page, self.run, self.url].count(None) != 2:
            raise ValueError("A Link leads to one place. Give it one of page=, run= and url=.")


@dataclass(frozen=True)
class Badge:
    """A status: a word, in a colour."""

    text: str
    tone: Tone = "plain"

    def __post_init__(self) -> None:
        _check_tone(self.tone)


@dataclass(frozen=True)
class CommandForm:
    """An `Action` that first asks for more of its command's arguments. With none, it is a button.

    It is left out for a reader whom the command's `allow` excludes. When it is sent, the page is
    made again, and it acts only if that still has it, with the same label, arguments and `version`.
    If the command begins with a `bot.transaction`, that looks once more, and raises `Refused`.
    """

    action: Action
    #: Each is an argument's name, or a field with your own label, hint, choices or first value.
    fields: Sequence[str | FormField] = ()
    _: KW_ONLY
    #: Whatever else the reader must have seen for the action to be right.
    version: str | int = ""
    primary: bool = False


#: A list is shown as its pieces, one after another. A datetime is shown in the reader's zone.
Cell = str | int | float | datetime | Link | Badge | Action | CommandForm | Sequence["Cell"] | None


@dataclass(frozen=True)
class Heading:
    """The top of a page, and the title of its tab."""

    title: str
    facts: Sequence[Cell] = ()
    _: KW_ONLY
    actions: Sequence[Action | CommandForm] = ()
    #: Other views of the page. The one for the visit's `item` is marked.
    tabs: Sequence[Link] = ()


@dataclass(frozen=True)
class Text:
    """Its line breaks are kept."""

    title: str
    text: Cell
    _: KW_ONLY
    caption: Cell = None


@dataclass(frozen=True)
class Figures:
    """A row of tiles, each a label, a large value and a note."""

    tiles: Sequence[tuple[Cell, Cell, Cell]]


@dataclass(frozen=True)
class Table:
    """With no `columns`, each row is a label and a value."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    _: KW_ONLY
    caption: Cell = None
    #: What to say in place of no rows.
    empty: str = "Nothing here."
    #: If there are further rows: what the page will be given as `Visit.after` to show them.
    more: str | None = None

    def __post_init__(self) -> None:
        width = len(self.columns) or 2
        if any(len(row) != width for row in self.rows):
            raise ValueError(f"Each row of the table {self.title!r} needs {width} cells.")


@dataclass(frozen=True)
class Chart:
    """Each bar is a label and a value, and perhaps the text to show for that value."""

    title: str
    bars: Sequence[tuple[str, float] | tuple[str, float, str]]
    _: KW_ONLY
    #: Columns from left to right, as for days.
    upright: bool = False
    caption: Cell = None
    empty: str = "Nothing here."

    def __post_init__(self) -> None:
        if not all(0 <= bar[1] < float("inf") for bar in self.bars):
            raise ValueError(f"Each value of the chart {self.title!r} must be 0 or more.")


@dataclass(frozen=True)
class Span:
    """One with a `note` is striped, so that it stands out without its colour too."""

    start: datetime
    end: datetime
    text: str
    tone: Tone = "plain"
    note: str = ""

    def __post_init__(self) -> None:
        _check_tone(self.tone)
        if None in (self.start.utcoffset(), self.end.utcoffset()):
            raise ValueError(f"The span {self.text!r} needs times with a zone, as tx.now has.")


@dataclass(frozen=True)
class Timeline:
    """Named lanes of spans, drawn week by week from the day `start`, in the reader's zone."""

    title: str
    lanes: Mapping[str, Sequence[Span]]
    _: KW_ONLY
    start: date
    weeks: int = 4
    caption: Cell = None
    more: str | None = None


Part = Heading | Text | Figures | Table | Chart | Timeline
#: The parts in an inner list stand side by side, where there is room.
Parts = Sequence[Part | Sequence[Part]]


@dataclass(frozen=True)
class Page:
    bot: str
    name: str
    title: str
    allow: list[str]
    parts: Callable[[Transaction, Visit], Parts]
    is_live: bool
    linked_by: str | None


def _check_tone(tone: str) -> None:
    if tone not in get_args(Tone):
        raise ValueError(f"A tone is one of {', '.join(get_args(Tone))}, not {tone!r}.")
