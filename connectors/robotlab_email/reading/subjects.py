"""What the prefixes of a subject say, and what has been added to it."""

import re
import unicodedata

from robotlab_email.reading.words import any_of

# Gateways and lists put tags such as "[EXTERNAL]" in front.
_TAGS = r"\s*+(?:\[[^\[\]]{0,40}+\]\s*+){0,3}"
_COLON = r"\s?(?:\[\d++\])?[:：]\s*+"
_REPLY = any_of(
    "re, aw, sv, vs, antw, antwort, odp, res, r, rif, ynt, vá, bls, απ, отв, ответ, رد, השב, "
    "回复, 答复, 回覆, 返信, 회신, 답장"
)
# Not "VS", which is a forward in Danish but a reply in Finnish.
_FORWARD = any_of(
    "fw, fwd, wg, tr, rv, enc, i, vb, vl, pd, doorst, ilt, i̇lt, továbbítás, πρθ, пересл, "
    "转发, 轉寄, 転送, 전달"
)
# Before Python 3.11.5, only an atomic group can be repeated possessively (gh-106052).
_PREFIXES = re.compile(rf"(?>{_TAGS}(?:{_REPLY}|{_FORWARD}){_COLON})*+", re.IGNORECASE)
#: What a gateway calls mail from outside.
EXTERNAL = any_of(
    "external, ext, extern, externe, externo, externa, esterno, esterna, eksternt, ekstern, "
    "externt, ulkoinen, zewnętrzna, внешнее, внешняя, 外部, 外部邮件, 外部メール, 외부, outside"
)
_WARNING = rf"(?:{EXTERNAL}|caution|warning|spam|unverified|secure|encrypted)"
_GATEWAY_WORDS = (
    rf"(?:(?:possible|suspected|marketing) )?{_WARNING}"
    rf"(?>\W{{1,3}}(?:{_WARNING}|e-?mail|mail|sender|message|source|use caution))*+"
)
# Only tags that say no more than this are a gateway's: not "[ON HOLD]" or "[DRY RUN]".
_GATEWAY_TAG = re.compile(
    rf"(?<!\S)(?:[\[({{<【*]++[ *!⚠\ufe0f]*+{_GATEWAY_WORDS}[ *!?:]*[\])}}>】*]++:?"
    rf"|\A{_GATEWAY_WORDS}(?::| -))",
    re.IGNORECASE,
)
_REPLY_PREFIXES = re.compile(rf"\A\s*+(?>{_REPLY}{_COLON})++", re.IGNORECASE)
_IS_REPLY = re.compile(_TAGS + _REPLY + _COLON, re.IGNORECASE)
_IS_FORWARD = re.compile(rf"\[fwd?:|{_TAGS}{_FORWARD}{_COLON}", re.IGNORECASE)
_AWAY = any_of(
    "automatic reply, automatic response, automated reply, automated response, auto, auto reply, "
    "auto-reply, autoreply, auto response, auto-response, autoresponse, out of office, "
    "out of the office, out-of-office, out of office reply, out of office autoreply, ooo, "
    "vacation reply, away from my mail, automatische antwort, abwesenheitsnotiz, abwesend, "
    "réponse automatique, absence du bureau, respuesta automática, fuera de la oficina, "
    "resposta automática, risposta automatica, fuori sede, automatisch antwoord, afwezig, "
    "automatiskt svar, automatisk svar, autosvar, automaattinen vastaus, odpowiedź automatyczna, "
    "automatyczna odpowiedź, automatická odpověď, automatikus válasz, otomatik yanıt, "
    "răspuns automat, автоматический ответ, автоответ, αυτόματη απάντηση, 自动回复, 自动答复, "
    "自動回覆, 自動応答, 自動返信, 자동 회신, 자동 응답, abwesenheit, außer haus, poissa, "
    "frånvaro, fravær, ausente, automatski odgovor, samodejni odgovor, automatická odpoveď, "
    "автоматична відповідь, автоматичен отговор, תשובה אוטומטית, رد تلقائي, trả lời tự động, "
    "balasan otomatis, ตอบกลับอัตโนมัติ"
)
_RECEIPT = any_of(
    "read, not read, read receipt, return receipt (displayed), gelesen, nicht gelesen, lu, non lu, "
    "leído, lida, letto, gelezen, läst, przeczytano, прочитано, 已读, 開封済み"
)
_IS_AUTOMATIC = re.compile(
    r"\s*+\[(?:request|ticket) received\]|"
    rf"{_TAGS}(?:{_AWAY}(?:\s?[:：]|\s?\(| - | re:|\W*+\Z)|{_RECEIPT}{_COLON}"
    r"|out of (?:the )?office (?:until|till|from|through) |(?:return receipt|accusé de réception"
    r"|empfangsbestätigung|acuse de recibo) \()"
    rf"|.{{0,200}}[\[(]{_AWAY}[\])]\s*+\Z(?<!auto[\])])"
    rf"|\s*+[\[(【*]++{_AWAY}[\])】*]|.{{0,100}} is out of (?:the )?office\W*+(?:returning .*)?\Z",
    re.IGNORECASE,
)
_IS_REPORT = re.compile(
    _TAGS
    + any_of(
        "undeliver, undelivered, delivery status, delivery fail, delivery has failed, "
        "delivery report, delivery notification, delivery delayed, delivery problem, delayed mail, "
        "delivered:, relayed:, mail delivery, mail system error, mail failure, mail could not, "
        "failure notice, failure delivery, failed delivery, returned mail, returned email, "
        "non-delivery, nondeliver, message not delivered, message delivery, unable to deliver, "
        "message status - undeliver, "
        "permanent delivery, warning: could not, warning: message, unzustellbar, non remis, "
        "no se puede entregar, non recapitabile, onbestelbaar, não é possível entregar, "
        "не удается доставить, недоставленное, 配信不能, 配信エラー, 送信エラー, メール送信エラー, "
        "メールエラー, エラー通知, 配信失敗, 未送达, 退信, 系统退信, 배달되지 않음, 발송 실패"
    ),
    re.IGNORECASE,
)


def topic(subject: str) -> str:
    """The subject without "Re:" and "Fwd:"."""
    return _PREFIXES.sub("", subject, count=1).strip()


def bare(subject: str) -> str:
    """The subject without "Re:" and gateways' tags, which may alternate."""
    while True:
        shorter = " ".join(_REPLY_PREFIXES.sub("", _GATEWAY_TAG.sub(" ", subject)).split())
        if shorter == subject:
            return subject
        subject = shorter


def untagged(subject: str) -> str:
    return " ".join(_GATEWAY_TAG.sub(" ", subject).split())


def added_to(ours: str, subject: str) -> str:
    """The words that a subject has besides ours. If ours was changed, that is all of them."""
    ours, subject = (unicodedata.normalize("NFKC", text) for text in (ours, subject))
    # Folding a header adds and drops spaces.
    loosely = r"\s*".join(map(re.escape, "".join(ours.split())))
    match = re.fullmatch(rf"(.*){loosely}(.*)", subject)
    pieces = match.groups() if match else [subject]
    # "Re:" may follow what was typed in front, too.
    around = (re.sub(rf"(?i)(?<!\S){_REPLY}{_COLON}", "", bare(piece)) for piece in pieces)
    return " ".join(" ".join(around).split()).strip(" -–—:|")


def is_reply(subject: str) -> bool:
    return bool(_IS_REPLY.match(subject))


def is_forward(subject: str) -> bool:
    return bool(_IS_FORWARD.match(subject))


def is_automatic(subject: str) -> bool:
    return bool(_IS_AUTOMATIC.match(subject))


def is_delivery_report(subject: str) -> bool:
    return bool(_IS_REPORT.match(subject))
