"""Mail servers' reports: whether a mail is one, and what it says."""

import re
from dataclasses import dataclass

from robotlab_email.reading import subjects
from robotlab_email.reading.automatic import has_null_sender, sender
from robotlab_email.reading.mime import Part, decode_header, parse
from robotlab_email.reading.words import any_of, listed

_LONGEST_REASON = 200
_LONGEST_NOTICE = 20_000
_MOST_HEADERS = 200

_STATUS_PARTS = listed("message/delivery-status, message/global-delivery-status")
_RETURNED_PARTS = listed(
    "message/rfc822, message/global, message/global-headers, text/rfc822-headers, "
    "message/rfc822-headers, message/partial"
)
_DAEMON = re.compile(r"mail(?:er)?[-_. ]?(?:daemon|delivery.*)|mdaemon|microsoftexchange\w{20,}")
_POSTMASTER = re.compile(r"post[-_.]?master")
_DAEMON_NAME = re.compile(r"\W*+(?:internet )?mail delivery (?:sub)?(?:system|service)\b", re.I)
# Words in which a server tells of a failure, and a customer doesn't.
_SERVER_WORDS = re.compile(
    r"the following:|following (?:reason|address|recipient)"
    r"|(?:次|以下|下記)の(?:あて先|宛先|理由)|エラーのため|ユーザー?が見つかりません"
    r"|user (?:unknown|not found)|unknown user|no such user|over quota|quota exceeded",
    re.IGNORECASE,
)
_COPY_STARTS = re.compile(
    r"^[ \t>]*+(?:received|return-path|message-id|dkim-signature|mime-version|from) ?:"
    r"|^[ \t|]*+-{2,}+[^\n]{0,30}(?:original|returned|copy of|header|message text|unsent)",
    re.IGNORECASE | re.MULTILINE,
)
_FIELD = re.compile(
    r"^(action|status|diagnostic-code) ?:(.*+(?>\n[ \t].*+)*+)", re.IGNORECASE | re.MULTILINE
)
_NO_FAILURE = re.compile("delay|deliver|relay|expand", re.IGNORECASE)
_REFUSAL = re.compile(r"(?<![\w.-])(?:5[0-7]\d[ :-]++(?=[^\s\d]|5\.)|5\.\d\.\d{1,3}(?![.\d]\d)).*+")
_DEFERRAL = re.compile(r"(?<![\w.-])(?:4[25]\d[ -]|4\.\d\.\d{1,3}(?![.\d]\d))")
_FINAL = re.compile(
    any_of(
        "permanent error, permanent fail, permanent fatal, failed permanently, given up, "
        "giving up, no further, not be retried, retry timeout, retry time, queue too long, "
        "too long in, message expired, will not try, not going to try"
    ),
    re.IGNORECASE,
)
_DELAYED = re.compile(
    any_of(
        "(delay), delayed, warning only, only a warning, warning message only, will retry, "
        "will be retried, keep trying, continue to try, continue trying, still trying, "
        "still being retried, attempts will continue, not yet been delivered, "
        "not been delivered yet, do not need to resend, delivery incomplete, temporary problem, "
        "warning: could not, warning: message, verzögert, retardé, retrasad, ritard, vertraagd, "
        "задерж, 遅延, 延迟"
    ),
    re.IGNORECASE,
)
_DELIVERED = re.compile(
    r"\A(?:delivered|relayed|zugestellt|remis|entregado)\b|\((?:success|relay)\)|successful mail"
    r"|(?<!not be )(?<!not been )(?<!not )\bsuccessfully (?:delivered|relayed)"
    r"|(?:has been|was) delivered|recipients or groups is complete",
    re.IGNORECASE,
)
_FAILED = re.compile(
    any_of(
        "undeliver, not be delivered, not delivered, wasn't delivered, couldn't be delivered, "
        "unable to deliver, able to deliver, not deliver, delivery fail, delivery has failed, "
        "failed permanently, permanent error, user unknown, unknown user, no such user, "
        "invalid recipient, mailbox full, mailbox is full, did not reach, error delivering, "
        "送信できません, 配信できません, 送信できなかった, 配信されません, 宛先不明, 无法投递, "
        "无法发送, 退信, 전송 실패, 발송 실패"
    ),
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Bounce:
    failure: str | None
    returned: str


def read_bounce(mail: Part, subject: str, body: str) -> Bounce | None:
    """What the report says, or None if the mail isn't a delivery report."""
    parts = mail.parts()
    status = "\n".join(_written_out(part) for part in parts if part.type in _STATUS_PARTS)
    copy = _COPY_STARTS.search(body)
    # The returned copy is our own text, which may speak of failures and delays itself.
    notice = body[: copy.start() if copy else None][:_LONGEST_NOTICE]
    if not status and not _is_report(mail, subject, notice):
        return None
    copies = [_copy(part) for part in parts if part.type in _RETURNED_PARTS]
    files = [part.text() for part in parts if part.get_filename() and part.type == "text/plain"]
    returned = "\n".join([*copies, *files] if copies else [*files, _with_decoded_headers(body)])
    return Bounce(_failure(status or notice, subject, notice), returned)


def _from_mail_server(mail: Part) -> bool:
    name = sender(mail)[:100]
    nameless = not name and "<>" in mail.header("from")
    titled = _DAEMON_NAME.match(mail.header("from"))
    return nameless or bool(titled or _DAEMON.fullmatch(name) or _POSTMASTER.fullmatch(name))


def _is_report(mail: Part, subject: str, notice: str) -> bool:
    declared = mail.header("content-type").lower() if mail.type == "multipart/report" else ""
    if declared:
        return "delivery-status" in declared
    if mail.header("x-failed-recipients") or mail.header("x-ms-exchange-message-is-ndr"):
        return True
    # Some servers send their users' absence notes under their own name.
    if subjects.is_automatic(subject) or "reply" in mail.header("precedence").lower():
        return False
    if _from_mail_server(mail):
        return True
    titled = subjects.is_delivery_report(subject)
    refused, failed = _REFUSAL.search(notice), _FAILED.search(notice)
    copied = any(part.type in _RETURNED_PARTS for part in mail.parts())
    if has_null_sender(mail):
        return bool(titled or (failed and (refused or copied)))
    # A customer may write "Delivery failed" too, but doesn't add a server's reply or a copy.
    coded = re.search(r"(?:\b5\d\d[ -]|#)5\.\d\.\d", notice)
    if "@" not in notice or subjects.is_forward(subject):
        return False
    if not titled:
        return bool(coded and failed and notice.lstrip().lower().startswith("your message"))
    return bool(coded or (failed and (refused or copied or _SERVER_WORDS.search(notice))))


def _failure(status: str, subject: str, notice: str) -> str | None:
    # There is a paragraph of fields for each recipient.
    recipients = [
        {name.lower(): value.strip() for name, value in _FIELD.findall(paragraph)}
        for paragraph in status.split("\n\n")
    ]
    for fields in recipients:
        if fields.get("action", "").lower().startswith(("fail", "expired")):
            code = re.sub(r"^[\w-]++;", "", fields.get("diagnostic-code", ""))
            return _reason([code, *_REFUSAL.findall(notice), fields.get("status", "")])
    if any(_NO_FAILURE.match(fields.get("action", "")) for fields in recipients):
        return None
    # What follows the colon is usually the subject of our own mail.
    title = subject if subject.lower().startswith("warning") else subject.partition(":")[0]
    said = " ".join(f"{title} {notice}".split())
    refusals = _REFUSAL.findall(notice)
    if _DELAYED.search(title):
        return None
    if not _FINAL.search(said):
        if _DELAYED.search(said) and not (refusals and _FAILED.search(title)):
            return None
        if (
            not refusals
            and not _FAILED.search(said)
            and (_DELIVERED.search(said) or _DEFERRAL.search(said))
        ):
            return None
    return _reason([*refusals, *(row for row in notice.split("\n") if _FAILED.search(row))])


def _reason(candidates: list[str]) -> str:
    reason = next((text for text in candidates if text.strip()), "the mail was returned")
    return " ".join(reason.split())[:_LONGEST_REASON]


def _copy(part: Part) -> str:
    if part.children and not part.header("content-transfer-encoding").lower().startswith("base64"):
        return _written_out(part)
    # The parser takes an encoded copy for a mail with no headers.
    inner = part.children[0] if part.children else part
    inner["Content-Transfer-Encoding"] = part.header("content-transfer-encoding")
    return _written_out(parse(inner.content()))


def _written_out(part: Part) -> str:
    """The headers and the text of a part and of all inside it."""
    headers = [f"{name}: {decode_header(value)}" for name, value in part.items()[:_MOST_HEADERS]]
    text = part.text() if part.type.startswith("text/") else ""
    return "\n".join([*headers, "", text, *map(_written_out, part.children)])


def _with_decoded_headers(body: str) -> str:
    """A copy pasted into the notice still has its subject folded and encoded."""
    rows = re.sub(r"(?<=\?=)\n[ \t]++(?==\?)", " ", body[:_LONGEST_NOTICE]).split("\n")
    return "\n".join(decode_header(row) if "=?" in row else row for row in rows)
