"""All that is new in a reply, sorted into the answer and whatever else came with it.

Dropping a line can turn "yes, but" into "yes". So a line is dropped only if it is a courtesy, the
writer's name, title or contact details, or words that the writer has called a footer.
"""

import hashlib
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby, takewhile

from robotlab import File
from robotlab.answers import (
    is_acknowledgement,
    is_courtesy,
    leaves_a_page,
    read_yes_or_no,
)
from robotlab_email.reading import signatures, subjects
from robotlab_email.reading.edits import edits_in
from robotlab_email.reading.lines import PICTURE
from robotlab_email.reading.mail import Mail
from robotlab_email.reading.quotes import single_spaced
from robotlab_email.reading.signatures import Names
from robotlab_email.reading.words import LINK, any_of, letters, telling

#: Below the answer in a mail that one of our links has filled in.
SEND_AS_IT_IS = "[Send this as it is. To say more, write above this line.]"

_PARTIAL = "A part of the quoted mail was changed or deleted."
_MOST_ROWS = 300
_LONGEST_ROW = 8_000
_OUR_LINE = re.compile(r"\s+".join(map(re.escape, SEND_AS_IT_IS.split())))
_RULE = re.compile(r"[-_=—–─*~]{2,}+|[—–]")
_LOGO = re.compile(r"\[(?:cid:|image: )[^\[\]]*+\]|<image\d++\.\w++>")
_CALLED_A_LOGO = re.compile("logo|signature|icon", re.IGNORECASE)
# What is in a picture's line when nobody has named or described it.
_UNNAMED = re.compile(
    r"#\w{8}\]|cid:\S++|outlook-\w++|[\W\d_]|picture|image|img|inline|png|jpe?g|gif"
    r"|linkedin|twitter|facebook|instagram|youtube|github"
)
_URL = re.compile(r"https?://([\w.-]*+)\S*+")
_BANNER = re.compile(
    rf"\W*+(?:caution|warning|attention|achtung|{subjects.EXTERNAL})\b"
    rf"(?=.*(?:\b{subjects.EXTERNAL}\b|mail)).*\b(?:links?|attachments?|anh[aä]nge)\b",
    re.IGNORECASE,
)
# Any text answers a free-text question. These words get its writer asked, and drop nothing.
_SMALL_PRINT = re.compile(
    any_of(
        "intended recipient, intended solely, intended only, addressee, notify the sender, "
        "and confidential, is confidential, are confidential, for viruses, before printing, "
        "often get email, originated from outside, to unsubscribe, classification:, vertraulich, "
        "confidentiel, confidencial"
    ),
    re.IGNORECASE,
)

IsAnswer = Callable[[str], bool]


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What we know before we read a reply."""

    #: Our own From, and the name under which the writer is listed.
    bot: str
    person: str = ""
    #: The subject and the texts of the mails that it may be a reply to.
    subject: str
    originals: Sequence[str] = ()
    #: The `fingerprint` of each of the writer's footers.
    footers: Collection[str] = ()
    is_answer: IsAnswer
    #: The text that a link filled in, if the mail was made by one.
    filled_in: str | None = None
    #: That link picks a choice, and the question can wait for its writer to be asked.
    is_choice: bool = False
    #: A page is open in the thread.
    is_paged: bool = False


@dataclass
class Reply:
    #: The rows above the signature, and the others that are new in the body.
    message: list[str] = field(default_factory=list)
    besides: list[str] = field(default_factory=list)
    #: What is new in the subject, and in the quote above our text.
    outside: list[str] = field(default_factory=list)
    #: What could not be read, each as a sentence.
    unread: list[str] = field(default_factory=list)
    quotes_a_part: bool = False
    #: The small pictures in the text that are neither logos nor part of a footer.
    pictures: list[File] = field(default_factory=list)

    @property
    def obstacles(self) -> list[str]:
        return [*self.unread, *[_PARTIAL] * self.quotes_a_part]

    @property
    def text(self) -> str:
        """What it says in a conversation."""
        return _joined([*self.message, "", *self.besides, "", *map("[{}]".format, self.unread)])

    @property
    def whole(self) -> str:
        """What it says to a question. With anything unknown in it, this is never a plain yes."""
        return _joined([self.text, "", *self.outside, "", f"[{_PARTIAL}]" * self.quotes_a_part])

    def apart_from(self, is_answer: IsAnswer | None) -> tuple[str, list[str]]:
        """The answer, and each other paragraph. With None, the answer is the whole message."""
        rows = [*self.message, "", *self.besides, "", *self.outside]
        if is_answer is None:
            return _joined(self.message), _paragraphs(rows[len(self.message) :])
        head = rows[:_MOST_ROWS]
        chosen = [row for row in head if row and is_answer(row)]
        rest = ["" if row in chosen or _is_filler(row) else row for row in head]
        return _joined(chosen), _paragraphs(rest + rows[_MOST_ROWS:])


def fingerprint(text: str) -> str:
    """The same however the text is wrapped, and whatever its links are rewritten to."""
    return hashlib.sha256(b"".join(map(_essence, text.split("\n")))).hexdigest()


def _essence(row: str) -> bytes:
    plain = _URL.sub(r"\1", LINK.sub("", row)) if len(row) < _LONGEST_ROW else ""
    return (letters(plain) or row).encode()


def read_reply(mail: Mail, subject: str, expected: Expected) -> Reply:
    """`subject` is the mail's own, without our tag."""
    writer = Names.of(" ".join([expected.person, *mail.header("from")[:1]]))
    bot = Names.of(expected.bot)
    rows = list(mail.lines.rows)
    if (tapped := expected.filled_in) is not None:
        heeds_all = expected.is_choice or bool(read_yes_or_no(tapped))
        rows = _as_filled_in(rows, tapped, writer, heeds_all)
    reply = _sorted(_unknown(rows, expected.footers), writer, bot, expected.is_answer)
    kept = "\n".join([*reply.message, *reply.besides])
    pictures = zip(mail.picture_words, mail.pictures, strict=True)
    reply.pictures = [picture for words, picture in pictures if words in kept]

    names = writer.own | bot.own
    edits = edits_in(mail.lines, expected.originals, f"{expected.subject} {mail.subject}", names)
    within, above = (_unknown(rows, expected.footers) for rows in (edits.within, edits.above))
    reply.besides += ["", *(row and f"> {row}" for row in within)]
    added = _unknown([subjects.added_to(expected.subject, subject)], expected.footers)
    if not reply.message:  # They answered in the subject.
        reply.message, added = single_spaced(added), []
    reply.outside = [*added, "", *(row and f"> {row}" for row in above)]
    said = _joined(reply.message)
    if expected.is_paged and is_acknowledgement(said) and not read_yes_or_no(said):
        # A page must not go on for the sake of a footer that we have never seen.
        reply.besides, reply.outside = _cautions(reply.besides), _cautions(reply.outside)

    reply.unread = [f"The attachment {name[:100]} was not read." for name in mail.files[:10]]
    reply.quotes_a_part = edits.is_partial
    if mail.reaction:  # With a "not" in it, this would take back an earlier yes.
        reply.unread.append("That was a reaction. An answer is written in words.")
    return reply


def _as_filled_in(rows: list[str], answer: str, writer: Names, heeds_all: bool) -> list[str]:
    """Around a yes or a choice, every word is read as in any reply.

    Below any other answer, only a word of caution is heeded from the signature on, so that a
    button or the word "footer" works under a signature that we have never seen.
    """
    above, *below = _OUR_LINE.split("\n".join(rows[:_MOST_ROWS]), maxsplit=1)
    beside, *under = "".join(below).split("\n")
    kept = _paragraphs(above.split("\n"))
    if heeds_all:
        rows = [*"\n\n".join([*kept, beside.strip()]).split("\n"), *under, *rows[_MOST_ROWS:]]
    else:
        kept = [one for one in kept if answer in one or not _is_banner(one)]
        typed = list(takewhile(lambda row: not _is_of_a_signature(row.strip(), writer), under))
        kept += [one for one in _paragraphs(typed) if not (_is_legal(one) or _is_banner(one))]
        kept += filter(_is_a_caution, _paragraphs(under[len(typed) :]))
        rows = "\n\n".join([*kept, beside.strip()]).split("\n")
    return rows if answer in rows else [answer, "", *rows]


def _cautions(rows: Sequence[str]) -> list[str]:
    kept = filter(_is_a_caution, _paragraphs(rows[:_MOST_ROWS]))
    return [*"\n\n".join(kept).split("\n"), *rows[_MOST_ROWS:]]


def _is_a_caution(text: str) -> bool:
    return (telling(text) or leaves_a_page(text)) and not (_is_legal(text) or _is_banner(text))


def _is_of_a_signature(row: str, writer: Names) -> bool:
    return row == "--" or signatures.is_signing(row, writer) or signatures.is_tagline(row)


def _unknown(rows: Sequence[str], footers: Collection[str]) -> list[str]:
    """The rows, with each run that is one of the footers left blank."""
    rows, essences = list(rows), [_essence(row) for row in rows[:_MOST_ROWS] if footers]
    for start in range(len(essences)):
        digest = hashlib.sha256()
        for at in takewhile(rows.__getitem__, range(start, len(essences))):
            digest.update(essences[at])
            if digest.hexdigest() in footers:
                rows[start : at + 1] = [""] * (at + 1 - start)
    return single_spaced(rows)


def _sorted(rows: list[str], writer: Names, bot: Names, is_answer: IsAnswer) -> Reply:
    reply, signed = Reply(), False
    rows, rest = _without_greeting(rows[:_MOST_ROWS], bot, is_answer), rows[_MOST_ROWS:]
    for at, written in enumerate(rows):
        row = written.strip()
        above = rows[at - 1].strip() if at else ""
        if signatures.is_tagline(row) or _is_logo(row, writer, signed):
            written = ""
        elif signed:
            known = signatures.is_signing(row, writer) or signatures.is_detail(row, writer, above)
            written = "" if (known and not is_answer(row)) or _is_filler(row) else written
        elif _starts_signature(rows, at, writer, is_answer):
            signed, written = True, ""
        elif (shorter := _without_signing(written, writer)) != written:
            reply.message.append(shorter)
            signed, written = True, ""
        (reply.besides if signed else reply.message).append(written)
    _move_small_print(reply)
    (reply.besides if signed else reply.message).extend(rest)
    # "good" may end a list, so only a courtesy that stands apart or leads to a name is dropped.
    message = reply.message = single_spaced(reply.message)
    while (
        1 < len(message) < _MOST_ROWS
        and _is_filler(message[-1])
        and (signed or not all(message[-2:]))
    ):
        message.pop()
    return reply


def _starts_signature(rows: list[str], at: int, writer: Names, is_answer: IsAnswer) -> bool:
    row, below = rows[at].strip(), next((row.strip() for row in rows[at + 1 :] if row), "")
    above = next((row.strip() for row in reversed(rows[:at]) if row), "")
    if not row or row == "--":
        return bool(row)
    # With nothing before or right after it, "Ana" is what they had to say. So it is in a list.
    alike = above.startswith("- ") or (above.isalpha() and above.istitle() and row.isalpha())
    is_item = alike and rows[at - 1] and not (is_answer(above) or is_courtesy(above))
    if (not above and not any(rows[at + 1 : at + 2])) or above.endswith((":", "：")) or is_item:
        return False
    expected = signatures.is_detail(below, writer) or (above[-1:] == "," and is_courtesy(above))
    return signatures.is_signing(row, writer) or (expected and writer.may_be(row))


def _without_greeting(rows: list[str], bot: Names, is_answer: IsAnswer) -> list[str]:
    first = "".join(rows[:1])
    if rows[1:] and first[-1] in ",!:，" and is_courtesy(first.rstrip(":"), bot.own):
        return single_spaced(rows[1:])
    greeting, _, rest = first.partition(", ")
    return [rest, *rows[1:]] if is_answer(rest) and is_courtesy(greeting, bot.own) else rows


def _without_signing(row: str, writer: Names) -> str:
    """The row less a signing at its end, as in "Yes. Thanks, Ana" or "Yes - Ana"."""
    for gap in re.finditer(r"(?<=[.,!]) ++(?=\S)| [-–—]++ ?", row if len(row) < 200 else ""):
        rest = row[gap.end() :]
        # "Ben, Ana" is a list.
        if signatures.is_signing(rest, writer) and (gap[0].strip() or not writer.match(rest)):
            return row[: gap.start()].rstrip(",")
    return row


def _move_small_print(reply: Reply) -> None:
    """Pictures too are something besides the message."""
    message = []
    for _, run in groupby(reply.message, key=lambda row: (bool(row), PICTURE in row)):
        rows = list(run)
        text = " ".join(rows)
        if PICTURE in text or _is_banner(text) or _SMALL_PRINT.search(text, 0, _LONGEST_ROW):
            reply.besides += ["", *rows]
        else:
            message += rows
    reply.message = message


def _is_banner(text: str) -> bool:
    return len(text) < 400 and bool(_BANNER.match(text.replace("\n", " ")))


def _is_legal(text: str) -> bool:
    about_mail = len(text) > 150 and re.search(r"(?i)\bthis (?:e-?mail|message|communic)", text)
    return bool(about_mail or _SMALL_PRINT.search(text.replace("\n", " ")))


def _is_logo(row: str, writer: Names, signed: bool) -> bool:
    """A picture's name and description are words too, and may say that it is something else."""
    row = LINK.sub("", row).strip()
    if not (row.startswith(PICTURE) or _LOGO.fullmatch(row)) or telling(row):
        return False
    name = _UNNAMED.sub("", row.lower())
    return bool(_CALLED_A_LOGO.search(row)) or (signed and (not name or writer.is_employer(name)))


def _is_filler(row: str) -> bool:
    polite = len(row) < 80 and is_courtesy(re.sub(" [&/] ", ", ", row))
    return polite or bool(_RULE.fullmatch(row.strip()))


def _paragraphs(rows: Sequence[str]) -> list[str]:
    return ["\n".join(run) for filled, run in groupby(rows, key=bool) if filled]


def _joined(rows: Sequence[str]) -> str:
    return "\n".join(single_spaced(rows)).replace(PICTURE, "").strip()
