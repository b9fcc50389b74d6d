"""Text that software adds to a person's mail: phone taglines, legal footers and banners."""

import re

from robotlab_email.reading.words import any_of, capitalised, listed, telling, words

LINK = re.compile(r"<(?:https?|mailto|tel):[^<>]*+>|[(\[]https?:[^\s()\[\]]*+[)\]]")
RULE = re.compile(r"[-_=—–─*~]{2,}+|[—–]")
_DEVICE = re.compile(
    any_of(
        "iphone, ipad, ipod, ios, android, blackberry, galaxy, samsung, huawei, xiaomi, xperia, "
        "pixel, nokia, htc, windows, outlook, gmail, yahoo, aol, proton, bluemail, typeapp, k-9, "
        "thunderbird, spark, sparrow, superhuman, airmail, mailspring, polymail, gmx, web.de, "
        "mail.ru, apple watch, phone, mobile, tablet, handy, móvil, celular, телефона, 手机, 邮箱"
    ),
    re.IGNORECASE,
)
_SENT = re.compile(
    r"\b"
    + any_of(
        "sent, gesendet, versendet, envoyé, enviado, enviada, inviato, verzonden, verstuurd, "
        "sendt, skickat, lähetetty, wysłane, wysłano, odesláno, trimis, küldve, gönderildi, "
        "отправлено, надіслано, στάλθηκε, נשלח, أرسلت, gửi, dikirim"
    )
    + r"\b|发自|來自|来自|傳送|送信|보냄|보냈습니다",
    re.IGNORECASE,
)
# "Get Outlook for iOS": the product's names stay the same in every language.
_APP_ADVERT = re.compile(
    r"(?:\S+ ){0,3}(?:Outlook|BlueMail|TypeApp) \S{1,5} (?:iOS|Android|Mac)(?: \S+)?"
    r"|(?:获取|取得) ?Outlook for (?:iOS|Android)|Yahoo Mail: \w+, \w+, \w+"
)
_TAGLINE_WORDS = listed(
    "from, my, a, an, the, with, via, using, on, for, and, app, mail, email, device, secure, "
    "wireless, network, smart, cell, von, meinem, meiner, mit, für, der, diese, nachricht, wurde, "
    "gerät, de, mon, ma, depuis, à, partir, pour, avec, appareil, desde, mi, para, do, meu, no, "
    "dispositivo, da, dal, mio, per, vanaf, vanuit, van, mijn, met, voor, fra, min, från, til, "
    "för, z, ze, mojego, mého, s, iz, с, из, моего, для, з, мого, από, το, μου, từ, của, tôi, "
    "dari, saya"
)
_APOLOGY = re.compile(
    r"(?:please |so )?(?:excuse|forgive|pardon|sorry for|apologies for) (?:my |any |the )?"
    r"(?:brevity|typos)(?: (?:and|or) (?:any )?(?:brevity|typos))?\.?\Z",
    re.IGNORECASE,
)
# Short notices, each a whole sentence.
_NOTICE = re.compile(
    r"(?:please )?(?:consider|think (?:of|about)) the environment before printing"
    r"(?: this(?: e-?mail| message)?)?"
    r"|this (?:e-?mail|message) (?:has been|was) (?:checked|scanned) for viruses"
    r"(?: and \w+ content)?(?: by [^,;]{1,50})?(?:, and is believed to be clean)?"
    r"|virus-free|(?:https?://|www\.)\S*(?:avast|avg)\S*"
    r"|(?:caution|warning|external(?: e-?mail)?)\W{1,3}this (?:e-?mail|message) "
    r"(?:originated|came|was sent) from (?:outside|an external) [^,;]{1,40}"
    r"|do not click (?:on )?(?:any )?links or open (?:any )?attachments unless you [^,;]{1,80}"
    r"|you don.t often get e-?mail from \S+|learn why this is important(?: at \S+)?"
    r"|external(?: e-?mail| sender)?"
    r"|you received this message because you are subscribed to [^,;]{1,100}"
    r"|to unsubscribe from this (?:group|list)[a-z ,]{0,60} \S+@\S+"
    r"|to view this discussion(?: on the web)?,? visit \S+"
    r"|my working (?:hours|day) may (?:not be|differ from) your(?:s| working (?:hours|day))"
    r"|please (?:do not|don.t) feel (?:obliged|obligated|pressured) to (?:reply|respond) outside "
    r"(?:of )?your (?:own |normal |usual )?work(?:ing)? (?:hours|schedule|day)"
    r"|we(?:.re| are) hiring",
    re.IGNORECASE,
)
_LEGAL_HEADING = re.compile(
    r"\W*+(?:(?:legal|e-?mail|confidentiality|privacy|important) "
    r"(?:notice|note|disclaimer|statement)"
    r"|disclaimer|confidential(?:ity)?)\W*+",
    re.IGNORECASE,
)
# Phrases that lawyers use and colleagues seldom do. "Reliability" is not "liability".
_FORMAL = re.compile(
    r"(?<![a-z])"
    + any_of(
        "confidential, confidenti, confidenci, privileg, intended recipient, intended solely, "
        "intended only, intended for the, sole use, addressee, in error, by mistake, prohibited, "
        "unauthori, notify the sender, contact the sender, liability, disclos, dissemination, "
        "views or opinions, those of the author, registered in, registered office, company number, "
        "vertraulich, irrtümlich, adressat, nicht gestattet, unbefugt, rechtlich geschützt, "
        "destinata, par erreur, interdit, por error, prohibid, por engano, proibid, riservat, "
        "per errore, vietat, vertrouwelijk, geadresseerde, konfidenti, fortrolig, poufn, "
        "конфиденциальн, адресат, по ошибке, 机密, 保密, 收件人, 機密, 誤って"
    ),
    re.IGNORECASE,
)
# Colleagues do use these, so they are not enough to make a sentence part of a footer.
_EVERYDAY = re.compile("confiden|disclos|vertraulich|by mistake", re.IGNORECASE)
_ABOUT_MAIL = re.compile(
    any_of(
        "mail, message, communication, transmission, attachment, recipient, sender, virus, "
        "nachricht, absender, courriel, expéditeur, mensaje, correo, remitente, mensagem, "
        "messaggio, mittente, bericht, meddelande, wiadomoś, сообщени, письм, 邮件, メール, "
        "registered, delete it, forward it, destroy, copies, copying, "
        "may contain, thank you"
    ),
    re.IGNORECASE,
)
# What else a footer goes on to say.
_SMALL_PRINT = re.compile(
    any_of(
        "we monitor, we may monitor, may be monitored, privacy policy, privacy notice, "
        "personal data, errors or omissions, legally binding, binding contract, legal advice, "
        "accepts no, accept no, regulated by, unlawful, datenschutz"
    ),
    re.IGNORECASE,
)
# A footer tells a stranger what to do. It has no "I", and says nothing of the job in hand.
_PERSONAL = re.compile(
    r"\b(?:I|(?i:p\.?s|but only|yes|approved|staging|prod|deploy\w*|wait))\b"
    r"|(?:\A|[.!] )(?i:only(?! the)|but|hold|skip|keep|first|make sure)\b"
)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b\w\.)(?<![Nn]o\.)(?<!Inc\.)(?<!Ltd\.)\s++|(?<=。)")
_LONGEST_FOOTER = 4000
_MOST_ROWS = 60


def is_tagline(row: str) -> bool:
    """Whether the row says only what it was sent from: "Sent from my iPhone"."""
    row = LINK.sub("", row).strip(" -–—_*()[]") if len(row) < 400 else ""
    if _APP_ADVERT.fullmatch(row):
        return not telling(row)
    if not _SENT.search(row) or not _DEVICE.search(row):
        return bool(_APOLOGY.match(row))
    found = words(_SENT.sub(" ", _APOLOGY.sub("", row)))
    # "no" is listed for Portuguese, and counts only between other words of the tagline.
    if "no" in (word.lower() for word in found[:1] + found[-1:]):
        return False
    rest = [word for word in found if word.lower() not in _TAGLINE_WORDS]
    named = all(capitalised(word) or _DEVICE.search(word) for word in rest)
    return named and len(rest) <= 7 and not telling(" ".join(rest)) and _ends_in_product(row)


def _ends_in_product(row: str) -> bool:
    """Whatever follows a full stop or a dash could be the writer's, unless it is the apology."""
    _, *more = re.split(r"[.;:!] | [-–—] ", _APOLOGY.sub("", row).strip(" .,-–—"))
    return all(_DEVICE.search(piece) for piece in more)


def is_notice(paragraph: str) -> bool:
    """Whether all of it is a stock notice, such as a virus scanner's or a gateway's."""
    if len(paragraph) > 600:
        return False
    sentences = [sentence.strip(" .!*_[]") for sentence in _sentences(LINK.sub("", paragraph))]
    return any(sentences) and all(_NOTICE.fullmatch(sentence) for sentence in sentences if sentence)


def without_footers(rows: list[str]) -> list[str]:
    """The rows less the legal footers and notices at their end."""
    end = len(rows)
    while end and len(rows) - end < _MOST_ROWS * 2:
        row = rows[end - 1].strip()
        heading = end < len(rows) and _is_legal_heading(row)
        if not row or heading or RULE.fullmatch(row):
            end -= 1
            continue
        start = end
        while start and rows[start - 1] and end - start < _MOST_ROWS:
            start -= 1
        found = _footer_start([row.strip() for row in rows[start:end]])
        if found is None:
            break
        end = start + found
    return rows[:end]


def _footer_start(rows: list[str]) -> int | None:
    """The row at which a footer starts in this paragraph, if one runs to the paragraph's end."""
    for at in range(max(len(rows) - 6, 0), len(rows)):
        if is_notice(" ".join(rows[at:])):
            return at
    for at, row in enumerate(rows):
        # The first formal phrase may come after a wrap, but then the row is long and names mail.
        if _FORMAL.search(row) or _LEGAL_HEADING.fullmatch(row) or _opens_footer(row):
            return at if _is_legal(rows[at:]) else None
    return None


def _is_legal_heading(row: str) -> bool:
    return bool(_LEGAL_HEADING.fullmatch(row))


def _opens_footer(row: str) -> bool:
    return len(row) >= 55 and row[-1] not in ".!?" and bool(_ABOUT_MAIL.search(row[:60]))


def _is_legal(rows: list[str]) -> bool:
    text = " ".join(row for row in rows if not _is_legal_heading(row) and row.strip("-_=*"))
    if not 50 <= len(text) <= _LONGEST_FOOTER or _PERSONAL.search(text):
        return False
    sentences = [sentence for sentence in _sentences(text) if sentence.strip()]
    headed = _is_legal_heading(rows[0].partition(":")[0])
    return (
        len({phrase.lower() for phrase in _FORMAL.findall(text)}) + headed >= 2
        and bool(_ABOUT_MAIL.search(sentences[0]) and _FORMAL.search(sentences[0]))
        and all(
            _ABOUT_MAIL.search(each)
            or _SMALL_PRINT.search(each)
            or _FORMAL.search(_EVERYDAY.sub("", each))
            for each in sentences
        )
    )


def _sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(text)
