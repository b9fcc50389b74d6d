import textwrap

import pytest

from robotlab_email.reading import LAST_LINE
from tests.email.reading.samples import HEADERS, WROTE, read
from tests.email.reading.test_answer import LEGAL, as_html

ORIGINAL = (
    "Ship build 41 to prod?\n\nThe café's plan is at https://wiki.test/plan and ben@acme.test has "
    'read it.\n> 3 hosts, no downtime\n\nReply "approve", or "reject" and a reason.'
)


def replies(quoted):
    """A yes above this text, as different programs quote it."""
    wrapped = "\n".join(textwrap.fill(row, 72) for row in quoted.split("\n"))
    headers = HEADERS.replace("Build 41", "Ship build 41 to prod?\n[rl-abcdefghijklmnop]")
    return [
        read(f"Yes\n\n{WROTE}\n{textwrap.indent(wrapped, '> ')}"),
        read(f"Yes\n\n{headers}\n\n{quoted}"),
        read(html=f"Yes<blockquote type=cite>{as_html(WROTE)}{as_html(quoted)}</blockquote>"),
    ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Ship", "Ship"),
        ("Ship", "Varning: externt meddelande\n\nShip"),
        (LAST_LINE, f"{LAST_LINE}\n\n{LEGAL}"),
        (LAST_LINE, ""),
        ("https://wiki.test/plan", "https://safe.test/?u=wiki"),
        ("ben@acme.test", "ben@acme.test<mailto:ben@acme.test>"),
        ("é", "?"),
        ('Reply "approve"', "*Reply “approve”*"),
        ("> 3 hosts, no downtime\n", ""),
        ("Ship build 41 to prod?\n", ""),
    ],
)
def test_what_programs_and_trimming_do_to_a_quote_is_no_edit(old, new):
    for mail in replies(f"{ORIGINAL}\n\n{LAST_LINE}".replace(old, new)):
        assert mail.answer_to(ORIGINAL) == "Yes"


@pytest.mark.parametrize("typed", ["eu-west", "no", "reject", "👎", "仅限测试"])
@pytest.mark.parametrize("gap", [" ", "\n"])
@pytest.mark.parametrize("after", ["build", "prod?", "downtime", "reason."])
def test_words_typed_anywhere_in_the_quote_stay(typed, gap, after):
    edited = ORIGINAL.replace(after, f"{after}{gap}{typed}")
    for mail in (*replies(f"{edited}\n\n{LAST_LINE}"), *replies(edited)):
        assert typed in mail.answer_to(ORIGINAL)


def test_a_list_that_lost_its_numbers_is_no_edit():
    html = "Yes<blockquote type=cite>Shall I do this?<ol><li>Stop<li>Start</ol></blockquote>"
    assert read(html=html).answer_to("Shall I do this?\n1. Stop\n2. Start") == "Yes"


def test_striking_out_is_an_edit():
    html = "Yes<blockquote type=cite>Ship build 41 to <s>prod</s>?</blockquote>"
    assert "~prod~" in read(html=html).answer_to(ORIGINAL)
