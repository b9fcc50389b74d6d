import pytest

from robotlab_email.reading import read_mail
from robotlab_email.reading.answer import SEND_AS_IT_IS, fingerprint
from tests.email.reading.samples import (
    QUOTE,
    approves,
    as_html,
    compose,
    is_answer,
    read,
    reply_in,
    said,
)

LEGAL = (
    "This message and its attachments are confidential and meant only for the\n"
    "addressee. If it reached you in error, please notify the sender and delete it.\n"
    "Any other use is prohibited."
)
CLOSINGS = [
    "Thanks",
    "Ana",
    "-ana",
    "/AS",
    "Thanks,\nAna",
    "Cheers, Ana",
    "Thanks & regards,\n\nAna Silva",
    "Mit freundlichen Grüßen / Best regards\nDr. Ana Silva",
    "-- \nAna Silva\nAcme",
    "Ana Silva\nSenior SRE, Globex Corp\n+1 (555) 010-0199\nana@acme.test",
    "Ana Silva\nSite reliability engineer\nAcme",
    "Ana Silva\nSRE\nSan Francisco, CA 94105",
    "Ana Silva\nSRE\nHauptstraße 5\n80331 München",
    "Ana Silva (she/her)\nm: +44 7700 900123 | www.acme.test",
    "Ana Silva | Head of Platform | Acme",
    "Kind regards,\n\n*Ana Silva*\nStaff Engineer\n\nAcme Ltd\n"
    "1 Mill Road, Leeds LS1 4AB\n[image: logo]",
    "Ana Silva\nOn-call Lead, Payments\nTel: +49 30 123456\n\nMühlweg 5, 10115 Berlin",
    "Sent from my iPhone",
    "Sent from my Verizon, Samsung Galaxy smartphone",
    "Sent from my Android device with K-9 Mail. Please excuse my brevity.",
    "Get Outlook for iOS<https://aka.test/x>",
    "Von meinem iPad gesendet",
    "Envoyé de mon iPhone",
    "Отправлено с iPhone",
    "发自我的iPhone",
    "Thanks,\nAna\n\nSent from my iPhone",
]
FOOTERS = [
    LEGAL,
    "Classification: Internal",
    "I work Monday to Thursday.",
    "External email: use caution with links and attachments.",
    "Widget Wrangler",
]
CONDITIONS = [
    "only staging",
    "For The QA Team",
    "Test Team",
    "Andes",
    "Blue Pool",
    "Frankfurt",
    "Ana Decides",
    "Ask Release Manager",
    "EU, US",
    "12000 hosts",
    "1234567",
    "10.20.30.40",
    "ben@acme.test",
    "Sent from my iPhone Frankfurt",
    "Not prod",
    "Staging Only",
    "NOT THE DATABASE",
    "PS not before 5",
    "P.S. Use The Old Image",
    "- but only staging\n- not prod",
    "after the backup",
    "eu-west",
    "Nur Testsystem",
    "seulement en recette",
    "本番以外",
    "ยกเว้นฐานข้อมูล",
    "Tomorrow",
    "Friday 17:00",
    "50%",
    "2025-03-04",
    "👎",
    "N",
    "Ana will do it",
    "Ana must sign off first",
    "Call Ben on +1 555 010 0199",
    "Thanks, but wait",
    "Best to wait",
    "Sent from my iPhone so I could not check it",
    "Sent from my iPhone, no",
    "Keep this confidential and do not disclose it to the customer.",
    "See https://wiki.test/freeze",
    "Ping Ben ben@acme.test",
    "Drain The Nodes",
    "Security Team Signs Off",
    "Dry Run",
    "Notify Security",
    "Ping Security Team",
    "Only send the mail to the intended recipient list, since the rest is confidential.",
]


@pytest.mark.parametrize("closing", CLOSINGS)
def test_a_name_a_title_and_contact_details_need_no_asking(closing):
    for body in (
        f"Yes\n\n{closing}",
        f"Yes\n\n{QUOTE}\n\n{closing}",
        f"Hi,\n\n{QUOTE}\n\nYes\n\n{closing}",
    ):
        assert said(read(body)) == said(read(html=as_html(body))) == "Yes"
    assert approves(said(read(f"Yes\n{closing}\n\n{QUOTE}")))


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_stays_wherever_it_is(condition):
    bodies = [f"Yes\n{condition}\n{QUOTE}", f"Yes\n\n{QUOTE}\n\n{condition}"]
    for closing in CLOSINGS:
        first, _, rest = closing.partition("\n")
        bodies += [f"Yes\n\n{condition}\n{closing}", f"Yes\n\n{first}\n{condition}\n{rest}"]
    texts = {body: said(read(body)) for body in bodies}
    assert [body for body in bodies if condition not in texts[body] or approves(texts[body])] == []


@pytest.mark.parametrize("footer", FOOTERS)
@pytest.mark.parametrize(
    "layout",
    [
        "{0}\n\nYes\n\nAna",
        "Yes\n{0}",
        "Yes\n\nAna\nSRE\n{0}\n+1 555 010 0199",
        "Yes\n{1}\n\n--\n{0}",
    ],
)
def test_other_words_are_shown_and_go_only_once_they_are_known_as_a_footer(footer, layout):
    answer, words = reply_in(read(layout.format(footer, QUOTE))).apart_from(is_answer)
    assert (answer, words) == ("Yes", [footer])
    known = [fingerprint(footer)]
    rewrapped = footer.replace("\n", " ").replace(" ", "\n", 1)
    assert said(read(layout.format(rewrapped, QUOTE)), footers=known) == "Yes"
    for changed in (
        f"{footer} eu-west",
        f"eu-west\n{footer}",
        f"?\n{footer}",
        footer.partition(" ")[2],
    ):
        assert not approves(said(read(layout.format(changed, QUOTE)), footers=known))


@pytest.mark.parametrize(
    "body",
    ["Hi,\n\nYes", "Hello Release Bot,\nYes", "Hi Bot, Yes", "Yes - Ana", "Yes, thanks, Ana"],
)
def test_an_opening_or_a_signing_on_the_same_line_goes(body):
    assert said(read(body)) == "Yes"


@pytest.mark.parametrize("opening", ["Hi, not prod", "Hey wait,", "Hi, Frankfurt", "Hello No"])
def test_words_after_a_greeting_stay(opening):
    assert opening.split()[-1] in said(read(f"{opening}\nYes"))


@pytest.mark.parametrize(
    "text",
    [
        "It broke at noon.\n\nWe rolled back.\n\nThe cause is a full disk.",
        "Thanks.\n\nThat worked.\n\n    indented = True",
        "Ana",
        "Ana Silva",
        "Ben\nAna",
        "Thanks!",
        "Hello",
        "poor\ngood",
        "Send it to:\n\nAna Silva\n1 Mill Road",
        "Try him\n\nBen Ortiz\nben@acme.test",
        "See the ticket\n\nhttps://tickets.test/41",
    ],
)
def test_free_text_is_whole(text):
    assert reply_in(read(f"{text}\n\n{QUOTE}")).apart_from(None) == (text, [])


@pytest.mark.parametrize(
    ("sender", "signature"),
    [
        ("ana@acme.test", "Ana Silva\nSenior Engineer"),
        ("asilva@acme.test", "Ana Silva"),
        ('"Núñez, José" <jn@acme.test>', "Jose"),
        ("Ana Silva <ana@bluepool.test>", "Ana Silva\nSRE\nBlue Pool"),
    ],
)
def test_a_name_and_a_company_are_known_by_the_from_header(sender, signature):
    assert said(read(f"Yes\n\n{signature}", From=sender)) == "Yes"


@pytest.mark.parametrize("sender", ["ana@acme.eu", "ana@eu.acme.com"])
def test_not_every_part_of_a_domain_is_a_company(sender):
    assert said(read("Yes\n\nAna\nEU", From=sender)) == "Yes\n\nEU"


@pytest.mark.parametrize(
    ("subject", "added"),
    [
        ("AW: RE: Build  41", ""),
        ("[EXTERNAL] Re: [Ext] Build 41 (External Sender)", ""),
        ("EXTERNAL: Re: Build 41", ""),
        ("", ""),
        ("Re: Build 41 - staging only", "staging only"),
        ("REJECTED - Re: Build 41", "REJECTED"),
        ("[ON HOLD] Re: Build 41", "[ON HOLD]"),
        ("Re: Build 41 [external users]", "[external users]"),
        ("Only after the 18:00 freeze", "Only after the 18:00 freeze"),
        ("Re: Build 42", "Build 42"),
        ("Re: Build 41?", "?"),
    ],
)
def test_what_is_added_to_the_subject_is_part_of_the_reply(subject, added):
    text = said(read("Yes", Subject=subject))
    assert text == f"Yes\n\n{added}".strip()
    assert approves(text) == (not added)


def with_picture(html, size=100, name="image.png"):
    message = compose(html=html)
    message.add_related(b"x" * size, "image", "png", cid="<p@1>", filename=name)
    return said(read_mail(message.as_bytes()))


def test_a_picture_is_a_logo_only_if_it_is_small_and_in_the_signature():
    image = '<img src="cid:p@1">'
    assert with_picture(f"Yes<p>Ana Silva</p>{image}") == "Yes"
    assert with_picture(f"Yes{image}", name="logo.png") == "Yes"
    assert "image.png" in with_picture(f"Yes{image}<p>Ana Silva</p>")
    assert "image.png" in with_picture(f"Yes<p>Ana Silva</p>{image}", size=100_001)


@pytest.mark.parametrize("name", ["Screenshot 2025-03-03.png", "eu-west.png", "not the logo.png"])
def test_a_picture_below_the_name_is_no_logo_if_it_is_called_something_else(name):
    assert name in with_picture('Yes<p>Ana Silva</p><img src="cid:p@1">', name=name)
    assert name in said(read(f"Yes\n\nAna Silva\n[image: {name}]"))


@pytest.mark.parametrize("name", ["image001.png", "Outlook-x1k2.png", "acme.jpg", "LinkedIn"])
def test_a_logo_may_have_a_program_s_name_for_it_or_the_company_s(name):
    assert with_picture('Yes<p>Ana Silva</p><img src="cid:p@1">', name=name) == "Yes"


@pytest.mark.parametrize(
    ("kind", "name", "content", "named"),
    [
        ("text/plain", "conditions.txt", b"not prod", "conditions.txt"),
        ("image/png", "plan.png", b"x", "plan.png"),
        ("application/ms-tnef", "winmail.dat", b"x", None),
        ("application/ms-tnef", "winmail.dat", b"\2\x10\x80\1\0\6\0\0\0a.pdf\0", "a.pdf"),
        ("application/pkcs7-signature", "smime.p7s", b"x", None),
    ],
)
def test_an_attachment_is_named_unless_a_program_added_it(kind, name, content, named):
    message = compose("Yes")
    message.add_attachment(content, *kind.split("/"), filename=name)
    text = said(read_mail(message.as_bytes()))
    assert text == (f"Yes\n\n[The attachment {named} was not read.]" if named else "Yes")


@pytest.mark.parametrize(
    ("body", "counts"),
    [
        ("", True),
        (f"Approve\n\n{SEND_AS_IT_IS}\n\n-- \nAnnie\nWidget Wrangler\n\n{LEGAL}", False),
        (f"Approve\n\n{SEND_AS_IT_IS}\n\nAna\nFor the Frankfurt hosts", False),
        (f"Approve\n\n{SEND_AS_IT_IS}\n\n{LEGAL}\nFrankfurt", False),
        (f"Approve\n\n{SEND_AS_IT_IS}\n\nSent from my iPhone\nFrankfurt", False),
        (f"Approve\n\n{SEND_AS_IT_IS}\n\nSent from my iPhone", True),
        (f"Approve\n\n{SEND_AS_IT_IS}\n\n-- \nAna Silva\nSenior SRE", True),
        (f"Approve\n\n{SEND_AS_IT_IS}\nFrankfurt", False),
        (f"Approve\n\n{SEND_AS_IT_IS}\n\nFor The QA Team\n\nAna", False),
        (f"Approve\n\n{SEND_AS_IT_IS}".replace(" this line", "\nthis line"), True),
        (f"Warning: mail the links to Frankfurt.\n\nApprove\n\n{SEND_AS_IT_IS}", False),
        (f"Frankfurt\nApprove\n\n{SEND_AS_IT_IS}", False),
        (f"{FOOTERS[3]}\nFrankfurt\nApprove\n\n{SEND_AS_IT_IS}", False),
        (f"Approve\n\n{SEND_AS_IT_IS} Frankfurt", False),
        (f"No\n\n{SEND_AS_IT_IS}", False),
        (f"Approve\n\n{SEND_AS_IT_IS}\nbut only staging\n\nAna", False),
    ],
)
def test_a_mail_that_a_link_filled_in_counts_unless_something_was_typed(body, counts):
    text = said(read(body), filled_in="Approve")
    assert text == "Approve" if counts else not approves(text)


@pytest.mark.parametrize("label", ["Acknowledge", "Undo", "footer"])
@pytest.mark.parametrize("below", ["-- \nAnnie\nWidget Wrangler", LEGAL, FOOTERS[1]])
def test_a_tap_that_is_no_yes_counts_above_an_unknown_signature(label, below):
    assert said(read(f"{label}\n\n{SEND_AS_IT_IS}\n\n{below}"), filled_in=label) == label
