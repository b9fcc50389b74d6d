"""What a line of a greeting, a sign-off or a signature looks like."""

import re
import unicodedata
from dataclasses import dataclass

from robotlab_email.reading.footers import LINK
from robotlab_email.reading.words import any_of, capitalised, folded, listed, telling, words

_GREETING = re.compile(
    any_of(
        "hi, hello, hey, hiya, dear, greetings, good morning, good afternoon, good evening, "
        "hallo, guten tag, guten morgen, moin, servus, liebe, lieber, sehr geehrte, sehr geehrter, "
        "bonjour, bonsoir, salut, hola, buenos días, buenas tardes, buenas, olá, oi, bom dia, "
        "boa tarde, ciao, buongiorno, salve, hoi, beste, hej, hei, moi, cześć, dzień dobry, ahoj, "
        "dobrý den, merhaba, привет, здравствуйте, добрый день, 你好, 您好, こんにちは, 안녕하세요"
    )
    + r"(?!\w)[ ,]*+([^,!:.，！—–]{0,40}?)(?:[,!:.，！—–]++| - |\Z)\s*+",
    re.IGNORECASE,
)
_EVERYONE = listed("all, team, there, everyone, folks, bot, robot, zusammen, à, tous, a, todos")
_SIGN_OFF = re.compile(
    "(?:"
    + any_of(
        "thanks, thank you, many thanks, thanks a lot, thanks again, thanks so much, thx, ty, "
        "thank you very much, thanks in advance, regards, best, best regards, kind regards, "
        "warm regards, warmest regards, kindest regards, with regards, with kind regards, "
        "with best regards, with thanks, best wishes, all the best, rgds, br, kr, cheers, "
        "sincerely, yours, yours sincerely, sincerely yours, yours truly, yours faithfully, "
        "respectfully, warmly, take care, talk soon, have a nice day, have a good day, "
        "have a great day, have a good weekend, danke, vielen dank, gruß, gruss, grüße, "
        "viele grüße, beste grüße, liebe grüße, schöne grüße, freundliche grüße, mfg, vg, lg, "
        "mit freundlichen grüßen, mit freundlichen grüssen, merci, cordialement, cdlt, "
        "bien cordialement, bien à vous, bonne journée, gracias, saludos, un saludo, "
        "saludos cordiales, atentamente, obrigado, obrigada, abraço, abraços, atenciosamente, "
        "cumprimentos, grazie, saluti, cordiali saluti, ciao, bedankt, groet, groeten, mvg, "
        "met vriendelijke groet, met vriendelijke groeten, tack, tak, takk, mvh, hilsen, "
        "hälsningar, med vänlig hälsning, med vänliga hälsningar, med venlig hilsen, "
        "med vennlig hilsen, kiitos, terveisin, ystävällisin terveisin, dziękuję, pozdrawiam, "
        "z poważaniem, s pozdravem, üdvözlettel, saygılarımla, teşekkürler, спасибо, с уважением, "
        "з повагою, 谢谢, 謝謝, 此致, よろしくお願いします, よろしくお願いいたします, 감사합니다"
    )
    + r"(?!\w)[\s,.!/&，。！]*+(?:and )?)++",
    re.IGNORECASE,
)
_PARTICLES = listed("de, del, della, di, da, dos, du, la, le, van, von, der, den, bin, al, el")
_HONORIFICS = listed("dr, prof, mr, mrs, ms, phd, md, jr, sr, mba, msc")
_JOINERS = _PARTICLES | listed("of, and, at, for, the, in, und, für, et, y, e, des, am, st, nd, th")
_ARTICLES = listed("the, this, that, it, them, all")
_RANKS = listed("senior, principal, chief, vp, director, ingénieur, responsable, leiter, leiterin")
_ROLES = listed(
    "engineer, engineering, sre, devops, developer, manager, director, lead, head, chief, officer, "
    "president, vp, cto, ceo, cio, ciso, cfo, coo, founder, owner, partner, architect, analyst, "
    "administrator, admin, consultant, specialist, coordinator, scientist, designer, assistant, "
    "associate, counsel, professor, editor, senior, principal, staff, reliability, operations, "
    "infrastructure, platform, security, support, sales, marketing, finance, department, team, "
    "inc, ltd, llc, llp, plc, corp, corporation, company, co, gmbh, ag, sa, sas, bv, ab, oy, srl, "
    "limited, group, labs, technologies, systems, solutions, university, institute, ingenieur, "
    "ingénieur, ingeniero, ingeniera, engenheiro, leiter, leiterin, entwickler, responsable, "
    "directeur, directrice, gerente, geschäftsführer, amtsgericht, hrb, vat, инженер, "
    "street, avenue, ave, road, rd, blvd, suite, floor, rue, straße, calle"
)
_CONTACT_LABELS = listed(
    "t, m, p, f, e, w, o, c, d, tel, tél, telephone, telefon, teléfono, phone, ph, mobile, mobil, "
    "mob, cell, office, work, direct, desk, fax, ext, x, email, mail, web, website, site, www, "
    "linkedin, twitter, github, skype, slack, pronouns, address, тел"
)
_PHONE = re.compile(
    r"(?<![\w:.-])(?!\d{4}-\d\d-\d\d|\d\d?[./-]\d\d?[./-]\d{4})[+(]?\d[\d ()./-]{5,24}\d"
)
_REACHABLE = re.compile(
    r"(?<!\S)(?:\S{1,100}@[\w-]++\.\S++|(?:https?://|www\.)\S++|@\w++"
    r"|[\w.-]{1,60}\.(?:com|org|net|io|dev|test|example|co|uk|de|fr)(?:/\S*+)?(?!\S))"
    r"|\b(?:she|he|they) ?/ ?(?:her|him|them)(?: ?/ ?\w++)?",
    re.IGNORECASE,
)
# A postcode with its street or town, or a town with its country.
_POSTAL = re.compile(
    r"\b\d{1,5}[a-z]?\b[^,]*+,.*\b\d{4,5}\b|\b[A-Z]{1,2}\d\w? \d[A-Z]{2}\b"
    r"|, [A-Z]{2} \d{5}\b|\A(?!\d\d000)\d{5} \w++\Z|\w, "
    + any_of(
        "UK, USA, United Kingdom, United States, Canada, Australia, Ireland, India, Germany, "
        "France, Spain, Portugal, Italy, Netherlands, Sweden, Poland, Switzerland, Brazil, Japan"
    )
    + r"\Z"
)
_FIRM = re.compile("株式会社|有限会社|有限公司|주식회사")
# What German law has firms put in their mail, and other lines that only signatures have.
_STOCK_DETAIL = re.compile(
    any_of(
        "geschäftsführer, geschäftsführerin, geschäftsführung, vorstand, aufsichtsrat, sitz, "
        "sitz der gesellschaft, registergericht, handelsregister, ust-idnr., ust-id, steuernummer"
    )
    + r":.*|(?:book|schedule) (?:a meeting|a call|time)(?: with me)?"
    r"|we(?:.re| are) hiring\W*+(?:https?://\S++)?|[a-z ]{5,60} since (?:18|19|20[01])\d\d?\.?"
    r"|(?:pgp|gpg)(?: key| fingerprint)?: ?(?:0x)?[\da-f ]{8,60}",
    re.IGNORECASE,
)
_PICTURE = re.compile(r"\[(?:cid:|image: )[^\[\]]*+\]|<image\d++\.\w++>")
# Times, deadlines, shares and doubts have no place in a signature.
_NOT_A_TITLE = re.compile(
    r"[?!%~>👎❌⛔🚫🛑✋]|\d:\d\d|\d ?[ap]m\b|\d{4}-\d\d-\d\d|"
    r"\b(?:mon|tues|wednes|thurs|fri|satur|sun)day",
    re.IGNORECASE,
)
_LONGEST_ROW = 300


@dataclass(frozen=True)
class Names:
    """The folded words that a From or To header gives for someone."""

    display: frozenset[str]
    local: frozenset[str]
    domain: frozenset[str]

    @classmethod
    def of(cls, header: str) -> "Names":
        pieces = re.split(r"[\s<>]+", folded(header[:_LONGEST_ROW]))
        address = next((piece for piece in reversed(pieces) if "@" in piece), "")
        local, _, domain = address.partition("@")
        display = " ".join(piece for piece in pieces if "@" not in piece)
        return cls(*(frozenset(words(text)) for text in (display, local, domain)))

    def match(self, text: str) -> bool:
        """Whether the text is this name, a part of it, or its initials."""
        found = words(text)
        if not 0 < len(found) <= 6 or telling(text) or _NOT_A_TITLE.search(text.lstrip("~")):
            return False
        known = {word for word in self.display | self.local if word.isalpha()}
        initials = {word[0] for word in known}
        if text.strip("-–—~/ ").replace(".", "").isupper() and len("".join(found)) <= 3:
            letters = folded("".join(found))
            # A lone "N" or "Y" is an answer.
            if letters.isalpha() and set(letters) <= initials and letters not in ("n", "y"):
                return True
        own = [word for word in map(folded, found) if word not in _HONORIFICS | _PARTICLES]
        whole = [word for word in own if word in known or word == "".join(sorted(known))]
        return bool(whole) and all(
            word in whole or (len(word) == 1 and word.isalpha()) for word in own
        )

    def resembles(self, name: str) -> bool:
        """Whether it could be another form of this name: "Annie", "Bob Silva", "Ана Силва"."""
        found = words(folded(name))
        known = self.display | self.local
        if not found:
            return False
        if found[-1] in known or (len(found[-1]) > 2 and found[-1] in "".join(self.local)):
            return True
        if not found[0].isascii():
            return all(any(_spells(word, own) for own in known) for word in found)
        # "asilva@" gives only an initial to go by.
        start = found[0][: 2 if self.display else 1]
        return len(found) == 1 and any(own.startswith(start) for own in known)


def _spells(word: str, latin: str) -> bool:
    """Whether a word in another alphabet starts like this one: "с" has the name "ES"."""
    letter = unicodedata.name(word[0], "").rpartition(" ")[2].lower()
    return latin[0] in letter and abs(len(word) - len(latin)) <= 1


def without_greeting(row: str, addressee: Names) -> str:
    """The row less a greeting at its start: "Hi Bot, yes" gives "yes"."""
    row = row.strip()
    if row.endswith((",", ":")) and len(row) < _LONGEST_ROW and addressee.match(row):
        return ""
    if not (match := _GREETING.match(row)):
        return row
    named = [word for word in words(match[1]) if word.lower() not in _EVERYONE]
    rest = row[match.end() :]
    if not named or addressee.match(" ".join(named)):
        return rest
    # After "Hi," a lone word is the answer, unless a comma shows that more is to come.
    comma = "," in row[: match.start(1)]
    if _is_name(match[1]) and (not comma or (not rest and row.endswith(","))):
        return rest
    return row[match.start(1) :] if comma else row


def without_own_name(row: str, writer: Names) -> str:
    """The row less a signing at its end: "Yes. Thanks, Ana" and "Yes - Ana" give the yes."""
    if len(row) < _LONGEST_ROW:
        for gap in re.finditer(r"(?<=[.,!]) ++(?=\S)| [-–—]++ ?", row):
            rest = row[gap.end() :]
            closing = _SIGN_OFF.match(rest)
            if closing and writer.match(rest[closing.end() :]):
                return row[: gap.start()].rstrip(",")
            if gap[0].strip() and writer.match(rest):
                return row[: gap.start()]
    return row


def sign_off(row: str, writer: Names) -> str | None:
    """If the row is a sign-off, the name that follows it on the same row, or ""."""
    match = _SIGN_OFF.match(row := row.strip(" *_-–—"))
    if not match:
        return None
    name = row[match.end() :].strip(" -–—:)")
    # "Best Effort" is no sign-off, so a name that isn't the writer's needs a comma before it.
    signs = "," in match[0] and _is_name(name) and writer.resembles(name)
    if not name or writer.match(name) or signs:
        return name
    return None


def starts_signature(row: str, writer: Names) -> bool:
    """Whether the row is the writer's name, perhaps with details: "Ana Silva | SRE"."""
    if len(row) > _LONGEST_ROW or (row.startswith(("- ", "* ")) and len(words(row)) > 3):
        return False
    if writer.match(row):
        return True
    name, *details = re.split(r" ?[|•·,(<] ?| [-–—/] ", row, maxsplit=1)
    return bool(details) and writer.match(name) and detail(details[0], writer) == "sure"


def is_name(row: str) -> bool:
    """Whether the row could be anyone's name."""
    return len(row) < 60 and _is_name(row.strip(" *_-–—/"))


def detail(row: str, writer: Names) -> str | None:
    """How much the row looks like a job title, an address or a way to reach someone.

    "sure" needs a phone number, a link or a word such as "Engineer"; "maybe" is any Title Case.
    """
    if len(row) > _LONGEST_ROW:
        return None
    if _STOCK_DETAIL.fullmatch(LINK.sub("", row).strip()) and not telling(row):
        return "sure"
    rest, contacts = re.sub(r"(?i)\bon-call\b|\bno\. ?(?=\d)", "", LINK.sub(" ", row)), 0
    for pattern in (_PICTURE, _REACHABLE, _PHONE):
        rest, count = pattern.subn("\0", rest)
        contacts += count
    if _NOT_A_TITLE.search(rest) or telling(rest):
        return None
    # What stands right before a link or a number is its label or a name, and not "See".
    for lead in re.findall(r"(?:^|[|,:•·\0])([^|,:•·\0]*+)(?=\0)", rest):
        if any(
            word.lower() not in _CONTACT_LABELS | _ROLES | writer.display for word in words(lead)
        ):
            return None
    contacts += bool(LINK.search(row) or _POSTAL.search(rest) or _FIRM.search(rest))
    found = words(rest)
    plain = [
        word
        for word in found
        if not capitalised(word)
        and word not in _JOINERS | _ROLES
        and folded(word) not in writer.domain
        and not (contacts and (word in _CONTACT_LABELS or re.fullmatch(r"x\d+", word)))
    ]
    if plain or len(found) > 16 or not (found or contacts):
        return None
    # A title or an address has its keyword last, or before "of": not so "Security Team Decides".
    lasts = (words(piece)[-1:] for piece in re.split(r"[,|/&(@•·–—-]| (?:of|at|for) |\d+", rest))
    keywords = {last[0].lower() for last in lasts if last} & (_ROLES | writer.domain)
    if keywords or contacts or (found and found[0].lower() in _RANKS):
        return "sure"
    # Without capitals to go by, a title can't be told from a sentence.
    short = (
        len(found) <= 3 and len(rest) > 1 and not _ARTICLES & {word.lower() for word in found[1:]}
    )
    if short and found and {folded(found[0]), folded("".join(found))} & writer.domain:
        return "sure"
    return "maybe" if short and any(word[0].isupper() for word in found) else None


def _is_name(text: str) -> bool:
    found = [word for word in words(text) if word not in _PARTICLES]
    if not 0 < len(found) <= 3 or len(text) < 2 or telling(text) or _NOT_A_TITLE.search(text):
        return False
    if _ARTICLES & {word.lower() for word in found}:
        return False
    shouted = found[0].isupper() and len(found[0]) > 3
    return not shouted and all(word[0].isupper() and not re.search(r"\d", word) for word in found)
