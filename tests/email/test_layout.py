from hypothesis import example, given
from hypothesis import strategies as st

from robotlab_email import layout, read_mail, tokens
from tests.email.composing import TOKEN, letter_for
from tests.email.recording import question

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
