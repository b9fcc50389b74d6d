"""One-tap answers: `mailto:` links that fill in a mail, whose subject says which was tapped."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from robotlab.answers import is_acknowledgement, is_answer, is_verdict
from robotlab.connector import Button, Card
from robotlab_email import tokens
from robotlab_email.reading.answer import SEND_AS_IT_IS


@dataclass(frozen=True, kw_only=True)
class Tap:
    #: The name of our mail that has the link.
    mail: str
    label: str
    subject: str
    #: The button that it presses. With no question, it says its label as a reply would.
    question: str | None = None
    value: str = ""
    #: It picks one of the bot's own choices, and not for a page, which nothing may delay.
    is_choice: bool = False
    takes_a_page: bool = False

    @property
    def code(self) -> str:
        digest = hashlib.sha256(ascii((self.mail, self.value, self.label)).encode())
        return digest.hexdigest()[: tokens.CODE_LENGTH]

    def url(self, address: str, token: str) -> str:
        """RFC 6068: a space is "%20", and a line ends in CRLF."""
        subject = tokens.tagged(self.subject, f"{token}-{self.code}")
        body = f"{self.label}\r\n\r\n{SEND_AS_IT_IS}\r\n"
        return f"mailto:{quote(address, '@')}?subject={quote(subject, '')}&body={quote(body, '')}"


def saying(mail: str, *labels: str) -> list[Tap]:
    return [Tap(mail=mail, label=label, subject=label) for label in labels]


def pressing(mail: str, card: Card, *, is_page: bool) -> list[Tap]:
    """A button that opens a form has no link, since a reply does that job."""
    labels = {
        button.value: tokens.one_line(button.label, 60)
        for button in card.buttons
        if not button.prompt
    }
    is_choice = not (is_page or any(map(is_answer, labels.values())))
    return [
        Tap(
            mail=mail,
            label=label,
            subject=f"{label} {card.label}",
            question=card.question,
            value=value,
            is_choice=is_choice,
            takes_a_page=is_page and is_acknowledgement(label) and not is_verdict(label),
        )
        for value, label in labels.items()
    ]


def running(mail: str, buttons: Sequence[Button]) -> list[Tap]:
    """For the buttons of a mail that is no question."""
    labels = {button.value: tokens.one_line(button.label, 60) for button in buttons}
    return [
        Tap(mail=mail, label=label, subject=label, question=mail, value=value)
        for value, label in labels.items()
    ]
