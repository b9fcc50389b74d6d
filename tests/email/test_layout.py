from hypothesis import example, given
from hypothesis import strategies as st

from robotlab_email import layout, read_mail, tokens
from robotlab_email.settings import EmailSettings
from robotlab_email.threads import Thread
from tests.email.post import Letter
from tests.email.recording import ANA, question

TOKEN = "abcdefgh234567ab"
SERVER = {"host": "mail.example.com"}
SETTINGS = EmailSettings(address="bot@example.com", smtp=SERVER, imap=SERVER)


def letter_for(message):
    subject = layout.excerpt(message.text)
    thread = Thread(token=TOKEN, address=ANA, subject=subject, began_at=0, tried={"d1": 0})
    return Letter("", ANA, layout.compose(SETTINGS, thread, "d1", layout.body_of(message), []))


USUAL_HEADERS = letter_for(question("Hi")).message.keys()


@given(st.text(st.characters(), max_size=300))
@example("Hi\r\nBcc: eve@example.com\u2028Cc: eve@example.com")
@example("=?utf-8?q?Hi=0ABcc:_eve@example.com?=")
@example("About [rl-bbbbbbbbbbbbbbbb] and [rl-[rl-cccccccccccccccc]dddddddddddddddd]")
@example("\ud800" + "é" * 300)
def test_no_text_makes_a_header_or_disturbs_the_token(text):
    letter = letter_for(question(text))
    assert letter.message.keys() == USUAL_HEADERS
    assert letter.subject.split() == f"{layout.excerpt(text)} [rl-{TOKEN}]".split()
    assert tokens.carried_by(read_mail(letter.raw)) == [TOKEN]
    assert letter.raw.isascii()
    assert max(map(len, letter.raw.splitlines())) <= 998


def test_what_is_decided_on_is_shown_exactly():
    detail = "\n  indented\t\n.\nFrom here  \n" + "x" * 2000 + "\n</pre><script>é"
    letter = letter_for(question(detail=detail))
    assert detail in letter.text
    assert "<script>" not in letter.html
