"""The mail that the connector would send for a message."""

from robotlab_email import layout
from robotlab_email.settings import EmailSettings
from robotlab_email.threads import Thread
from tests.email.post import Letter
from tests.email.recording import ANA

TOKEN = "abcdefgh234567ab"

SERVER = {"host": "mail.example.com"}

SETTINGS = EmailSettings(address="bot@example.com", smtp=SERVER, imap=SERVER)


def letter_for(message):
    subject = layout.excerpt(message.text)
    thread = Thread(token=TOKEN, address=ANA, subject=subject, began_at=0, tried={"d1": 0})
    return Letter("", ANA, layout.compose(SETTINGS, thread, "d1", layout.body_of(message), []))
