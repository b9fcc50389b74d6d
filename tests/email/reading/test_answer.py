from html import escape

import pytest

from robotlab.people import answers
from robotlab.people.questions import Ask
from robotlab_email.reading import LAST_LINE
from tests.email.reading.samples import HEADERS, QUOTE, read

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
    "Best,\nAnnie",
    "Mit freundlichen Grüßen / Best regards\nDr. Ana Silva",
    "С уважением,\nАна",
    "-- \nAna Silva",
    "-- \nAna Silva\nAcme",
    "--\nAna Silva\nWidget Wrangler\nGlobex\nwww.globex.test",
    "Ana Silva\nSenior SRE, Acme Corp\n+1 (555) 010-0199\nana@acme.test",
    "Ana Silva\nSite reliability engineer\nAcme",
    "Ana Silva\nSRE\nSan Francisco, CA 94105",
    "Ana Silva\nSRE\nHauptstraße 5\n80331 München",
    "Ana Silva\n株式会社サンプル 開発部\nTEL: 03-1234-5678",
    "Ana Silva\nSRE\nDelivering excellence since 1987",
    "-- \nAna Silva\nPGP: 0xDEADBEEF\nWe're hiring! https://acme.test/jobs",
    "Ana\n\nAcme Ltd is registered in England, no. 0123456. Registered office: 1 Mill Road.",
    "Ana Silva (she/her)\nGlobex\nm: +44 7700 900123 | www.acme.test",
    "Ana Silva | Head of Platform | Acme",
    "Kind regards,\n\n*Ana Silva*\nStaff Engineer\n\nAcme Ltd\n"
    "1 Mill Road, Leeds LS1 4AB\n[image: logo]",
    "Ana Silva\nOn-call Lead, Payments\nTel: +49 30 123456\n\nMühlweg 5, 10115 Berlin",
    "CONFIDENTIALITY NOTICE: This email and its files are confidential.",
    "Sent from my iPhone",
    "Sent from my Verizon, Samsung Galaxy smartphone",
    "Sent from my Android device with K-9 Mail. Please excuse my brevity.",
    "Sent from my phone, please excuse typos",
    "Sent from Mail for Windows 10",
    "Sent with Proton Mail secure email.",
    "Get Outlook for iOS<https://aka.test/x>",
    "Von meinem iPad gesendet",
    "Envoyé de mon iPhone",
    "Enviado do meu iPhone",
    "Отправлено с iPhone",
    "发自我的iPhone",
    "iPhoneから送信",
    LEGAL,
    "CONFIDENTIALITY NOTICE: " + LEGAL,
    f"Regards,\nAna\n\n________\nDisclaimer\n\n{LEGAL}\n\n{LEGAL}",
    "Diese E-Mail enthält vertrauliche Informationen. Wenn Sie nicht der richtige Adressat\n"
    "sind, informieren Sie bitte den Absender.",
    "Ana\n\nPlease consider the environment before printing this email.",
    "-- \nThis email has been checked for viruses by Avast antivirus software.\nwww.avast.com",
    f"Thanks,\nAna\n\nSent from my iPhone\n\n{LEGAL}",
    f"{LEGAL} Please note that we monitor traffic.",
    "Thanks,\nBea Silva",
    "Regards,\nBen Ortiz\nSenior SRE",
    "Ana Silva\nSRE\nAcme Digital\nLeeds, UK",
    "Ana Silva | Staff SRE\nBook a meeting<https://cal.test/ana>",
    "Ana Silva\nSRE\nWe're hiring!",
    "Ana Silva\n\nAcme GmbH\nGeschäftsführer: Max Muster\nSitz der Gesellschaft: Berlin",
    "Ana\nMy working hours may not be your working hours.",
    "Yahoo Mail: Search, Organize, Conquer",
    '-- \nYou received this message because you are subscribed to the Google Groups "ops" group.\n'
    "To unsubscribe from this group, send an email to ops+unsubscribe@acme.test.",
]
CONDITIONS = [
    "only staging",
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


def as_html(text):
    return "".join(f"<div>{escape(row) or '<br>'}</div>" for row in text.split("\n"))


def approves(mail):
    reading = answers.read(Ask(text="Ship?", form="approval", steps=[]), mail.answer)
    return reading is not None and reading.value is True


@pytest.mark.parametrize("closing", CLOSINGS)
def test_a_closing_goes(closing):
    for body in (
        f"Yes\n\n{closing}",
        f"Yes\n{closing}\n\n{QUOTE}",
        f"Yes\n\n{QUOTE}\n\n{closing}",
        f"Hi,\n\n{QUOTE}\n\nYes\n\n{closing}",
    ):
        assert read(body).answer == read(html=as_html(body)).answer == "Yes"
        assert approves(read(body))


@pytest.mark.parametrize("condition", CONDITIONS)
def test_a_condition_stays_wherever_it_is(condition):
    bodies = [f"Yes\n{condition}\n{QUOTE}", f"Yes\n\n{QUOTE}\n\n{condition}"]
    for closing in CLOSINGS:
        bodies += [
            f"Yes\n\n{condition}\n\n{closing}",
            f"Yes\n{condition}\n{closing}",
            f"Yes\n\n{closing}\n\n{condition}",
            f"Yes\n\n{closing}\n{condition}",
        ]
    lost = [body for body in bodies if condition not in read(body).answer]
    assert lost == []
    assert not any(approves(read(body)) for body in bodies[:6])


@pytest.mark.parametrize(
    "body",
    [
        "Hi,\n\nYes",
        "Hello Release Bot,\nYes",
        "Hi team!\nYes",
        "Good morning,\n\nYes",
        "Hi Ben, Yes",
        "Hi, Yes",
        "Release Bot,\n\nYes",
        "Bonjour,\n\nYes",
        "Yes - Ana",
        "Yes, thanks, Ana",
        "Sent from my iPhone\n\n" + QUOTE + "\n\nYes",
        "CAUTION: This email originated from outside of the organization.\n\nHi,\nYes",
    ],
)
def test_an_opening_or_a_signing_on_the_same_line_goes(body):
    assert read(body).answer == "Yes"


@pytest.mark.parametrize("opening", ["Hi, not prod", "Hey wait,", "Hi, Frankfurt", "Hello No"])
def test_words_after_a_greeting_stay(opening):
    assert opening.split()[-1] in read(f"{opening}\nYes").answer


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
        "Send it to:\n\nAna Silva\n1 Mill Road",
        "Try him\n\nBen Ortiz\nben@acme.test",
        "See the ticket\n\nhttps://tickets.test/41",
    ],
)
def test_free_text_is_whole(text):
    assert read(f"{text}\n\n{QUOTE}").answer == text


def test_a_signature_is_known_without_a_display_name():
    body = "Yes\n\nAna Silva\nSenior Engineer\n+1 555 010 0199"
    assert read(body, From="as7@acme.test").answer == "Yes"


def test_a_name_is_known_in_any_order_and_without_accents():
    assert read("Yes\n\nJose", From='"Núñez, José" <jn@acme.test>').answer == "Yes"


@pytest.mark.parametrize("closing", ["Thanks\nEurope", "--\nFrankfurt", "Ana\nEurope"])
def test_a_lone_word_is_not_taken_for_a_name_or_a_company(closing):
    assert read(f"Yes\n\n{closing}").answer == f"Yes\n\n{closing}"


@pytest.mark.parametrize(
    "condition",
    ["Blue Pool", "Frankfurt", "Asia", "Async Start", "Ana Decides", "EU, US", "Вечером"],
)
def test_a_condition_in_title_case_is_not_taken_for_a_name_or_a_company(condition):
    above = [
        "Thanks, ",
        *(closing + gap for closing in ["Thanks,", "--"] for gap in ("\n", "\n\n")),
    ]
    above += [closing + gap for closing in CLOSINGS for gap in ("\n", "\n\n")]
    bodies = [f"Yes\n\n{closing}{condition}" for closing in above]
    bodies += [
        f"Yes\n\n{typed}\n{condition}\n{signature}"
        for typed in ("Thanks,", "Ana", "Thanks,\nAna", "Ana\nSRE")
        for signature in ("Ana Silva\nSRE", "--\nSRE", "\nAcme Ltd", "Sent from my iPhone")
    ]
    assert [body for body in bodies if condition not in read(body).answer] == []


def test_a_company_is_known_by_the_senders_domain():
    body = "Yes\n\nAna Silva\nSRE\nBlue Pool"
    assert read(body, From="Ana Silva <ana@bluepool.test>").answer == "Yes"


@pytest.mark.parametrize(
    "quote",
    [
        f"{HEADERS}\n\nShip?\n\n{LAST_LINE}",
        f"{HEADERS}\n\nShip?\n\n*{LAST_LINE}*",
        f"{HEADERS}\n\nShip? [end of\nmessage]",
        f"{QUOTE}\n> {LAST_LINE}",
        f"{QUOTE}\n> [end\n> of message]",
    ],
)
def test_what_is_typed_at_the_very_end_of_a_quote_stays(quote):
    assert read(f"Yes\n\n{quote}").answer == "Yes"
    for gap in (" ", "\n", "\n\n", "\n>\n> "):
        assert "eu-west" in read(f"Yes\n\n{quote}{gap}eu-west").answer
    footer = LEGAL.replace("\n", "\n> ")
    assert read(f"Yes\n\n{quote}\n>\n> {footer}").answer == "Yes"
    assert not approves(read(f"{quote}\n> Yes"))


@pytest.mark.parametrize(
    "typed",
    [
        "From: 17:00 on 3 March 2025\nTo: 18:00\nDate: Monday",
        "On 3 March 2025 at 17:00, Ben wrote:\nthe small cluster",
    ],
)
def test_text_that_looks_like_the_start_of_a_quote_stays(typed):
    assert typed.split("\n")[-1] in read(f"Yes\n\n{typed}\n\n{QUOTE}\n> {LAST_LINE}").answer


def test_a_job_title_does_not_open_a_legal_footer():
    body = f"Yes\n\nAna\nSite Reliability Engineer\nmail Ben about it\n{LEGAL}"
    assert "mail Ben" in read(body).answer


def test_the_text_keeps_what_the_answer_drops():
    body = "Hi,\n\nYes\n\nThanks,\nAna"
    assert read(f"{body}\n\n{QUOTE}").text == body
