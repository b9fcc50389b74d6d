"""The sample replies, from the bytes of our question to what the platform makes of the reply."""

import pytest

from robotlab.questions import answers
from robotlab.questions.model import Ask
from robotlab_email import read_mail, tokens
from robotlab_email.reading.answer import Expected, fingerprint, read_reply
from tests.email import clients, samples
from tests.email.composing import letter_for
from tests.email.reading.samples import is_answer
from tests.email.recording import question

APPROVAL = Ask(text="Ship A?", form="approval", steps=[])


def reply_to(sample, footers=()):
    client, text, change = (*sample, {})[:3]
    letter = letter_for(question("Ship A?"))
    letter.whole_text = letter.whole_text.replace(*change.get("quote", ("", "")), 1)
    message = clients.reply_to(letter, "Ana Silva <ana@example.com>", text, client)
    message.replace_header("Subject", change.get("subject", "{}").format(message["Subject"]))
    if "file" in change:
        message.add_attachment(b"x", "application", "octet-stream", filename=change["file"])
    mail = read_mail(message.as_bytes())
    known = Expected(
        bot="RobotLab <bot@example.com>",
        subject="Ship A?",
        originals=[letter.text],
        footers=footers,
        is_answer=is_answer,
    )
    return read_reply(mail, tokens.untagged(mail.subject), known)


def verdict(reply):
    reading = answers.read(APPROVAL, reply.whole, "ana")
    return reading and reading.value


@pytest.mark.parametrize(
    ("replies", "right"),
    [(samples.PLAIN_YES, True), (samples.PLAIN_NO, False), (samples.QUALIFIED, None)],
    ids=["yes", "no", "qualified"],
)
def test_each_is_read_as_it_was_meant(replies, right):
    assert [sample for sample in replies if verdict(reply_to(sample)) is not right] == []


@pytest.mark.parametrize("sample", samples.WITH_A_FOOTER)
def test_a_footer_stops_a_yes_until_it_is_known(sample):
    reply = reply_to(sample)
    assert verdict(reply) is None
    _, words = reply.apart_from(is_answer)
    assert verdict(reply_to(sample, [fingerprint(text) for text in words])) is True
