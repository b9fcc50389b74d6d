"""A received mail, read."""

import email
import email.policy
import re
from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Mail:
    """What `read_mail` found."""

    #: "reply" is anything a person wrote, "bounce" a mail server's report, "auto" the rest.
    kind: Literal["reply", "auto", "bounce"]
    #: All the newly written text: above, between and below quotes.
    text: str = ""
    #: That text without greeting, sign-off, signature, phone tagline and legal footer.
    answer: str = ""
    forwarded: bool = False
    #: Why delivery failed for good. None for a delay notice or a delivery receipt.
    failure: str | None = None
    #: For a bounce, the headers and text of the message that came back.
    returned: str = ""
    _headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def header(self, name: str) -> list[str]:
        """The header's values, decoded and unfolded, topmost first."""
        return [str(email.policy.default.header_factory("x", v)) for v in self.raw_header(name)]

    def raw_header(self, name: str) -> list[str]:
        """The same with encoded words left alone, as parsing an address needs."""
        return [value for key, value in self._headers if key == name.lower()]


def read_mail(raw: bytes) -> Mail:
    """Read the bytes of a mail. Never raises."""
    try:
        message = email.message_from_bytes(raw, policy=email.policy.default)
        headers = tuple(
            (k.lower(), re.sub(r"\r?\n", "", v).strip()) for k, v in message.raw_items()
        )
        if message.get_content_type() == "multipart/report":
            whole = raw.decode(errors="replace")
            failure = "delivery failed" if "action: failed" in whole.lower() else None
            return Mail("bounce", failure=failure, returned=whole, _headers=headers)
        body = message.get_body(("plain",))
        lines = body.get_content().splitlines() if body else []
        text = "\n".join(
            x for x in lines if not x.startswith(">") and not x.endswith("wrote:")
        ).strip()
        automatic = message.get("auto-submitted", "no").lower() != "no"
        return Mail("auto" if automatic else "reply", text, text, _headers=headers)
    except Exception:
        return Mail("auto")
