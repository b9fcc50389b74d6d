"""Mail as people's programs and servers write it."""

import html
import textwrap
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import make_msgid

WHEN = "Mon, 4 Jan 2027 at 09:00"


def new_mail(sender, to, subject, text, markup=None):
    """With `text` None, the mail is HTML alone."""
    mail = EmailMessage(SMTP.clone(max_line_length=998))
    mail["From"], mail["To"], mail["Subject"] = sender, to, subject
    mail["Message-ID"] = make_msgid(domain="client.example")
    mail["Date"] = "Mon, 04 Jan 2027 09:00:00 +0000"
    if text is None:
        mail.set_content(markup, subtype="html")
    else:
        mail.set_content(text)
        if markup:
            mail.add_alternative(markup, subtype="html")
    return mail


def reply_to(letter, sender, text, client):
    subject = letter.subject if letter.subject.startswith("Re:") else f"Re: {letter.subject}"
    to = letter["Reply-To"] or letter["From"]
    mail = new_mail(sender, to, subject, *CLIENTS[client](letter, text))
    mail["In-Reply-To"] = letter["Message-ID"]
    mail["References"] = f"{letter['References'] or ''} {letter['Message-ID']}".strip()
    return mail


def forward(letter, sender, to, text):
    heading = f"From: {letter['From']}\nDate: {WHEN}\nSubject: {letter.subject}\nTo: {sender}"
    body = f"{text}\n\n---------- Forwarded message ---------\n{heading}\n\n{letter.whole_text}"
    mail = new_mail(sender, to, f"Fwd: {letter.subject}", body)
    mail["References"] = letter["Message-ID"]
    return mail


def report(letter, to, action, status, diagnosis):
    """A delivery status notification (RFC 3464), with the mail that it is about."""
    head = f"""\
        Return-Path: <>
        From: Mail Delivery System <MAILER-DAEMON@mx.example.com>
        To: {to}
        Subject: Delivery Status Notification
        Message-ID: {make_msgid(domain="mx.example.com")}
        Auto-Submitted: auto-replied
        MIME-Version: 1.0
        Content-Type: multipart/report; report-type=delivery-status; boundary="report"

        --report
        Content-Type: text/plain

        Here is what became of your mail.

        --report
        Content-Type: message/delivery-status

        Reporting-MTA: dns; mx.example.com

        Final-Recipient: rfc822; {letter.recipient}
        Action: {action}
        Status: {status}
        Diagnostic-Code: smtp; {diagnosis}

        --report
        Content-Type: message/rfc822

        """
    return textwrap.dedent(head).replace("\n", "\r\n").encode() + letter.raw + b"\r\n--report--\r\n"


def _quoted(letter):
    return "\n".join(f"> {line}" for line in letter.whole_text.splitlines())


def _as_html(text):
    return "<br>".join(html.escape(text).splitlines())


def _quoted_html(letter):
    """Our own markup, unless a test has typed into the quote."""
    untouched = letter.html and letter.whole_text.startswith(letter.text)
    return letter.html if untouched else _as_html(letter.whole_text)


def _attribution(letter):
    return f"On {WHEN}, RobotLab <{letter['Reply-To'] or letter.sender}> wrote:"


def _gmail(letter, text):
    quote = (
        f'<div class="gmail_quote"><div class="gmail_attr">{_as_html(_attribution(letter))}</div>'
        f'<blockquote class="gmail_quote">{_quoted_html(letter)}</blockquote></div>'
    )
    return _plain(letter, text)[0], f'<div dir="ltr">{_as_html(text)}</div><br>{quote}'


def _plain(letter, text):
    attribution = textwrap.fill(_attribution(letter), 72, break_on_hyphens=False)
    return f"{text}\n\n{attribution}\n\n{_quoted(letter)}\n", None


def _outlook(letter, text):
    """What follows a form feed is typed below the quote."""
    text, _, below = text.partition("\f")
    fields = {"From": letter["From"], "Sent": WHEN, "To": letter["To"], "Subject": letter.subject}
    heading = "<br>".join(f"<b>{name}:</b> {html.escape(value)}" for name, value in fields.items())
    return None, (
        f'<html><body><div>{_as_html(text)}</div><div id="appendonsend"></div><hr>'
        f'<div id="divRplyFwdMsg">{heading}</div><div>{_quoted_html(letter)}</div>'
        f"<div>{_as_html(below)}</div></body></html>"
    )


def _iphone(letter, text):
    return f"{text}\n\nSent from my iPhone\n\n> {_attribution(letter)}\n> \n{_quoted(letter)}", None


def _thunderbird(letter, text):
    return f"{_attribution(letter)}\n{_quoted(letter)}\n\n{text}\n\n-- \nPlatform Engineer\n", None


CLIENTS = {
    "gmail": _gmail,
    "plain": _plain,
    "outlook": _outlook,
    "iphone": _iphone,
    "thunderbird": _thunderbird,
}
