"""RobotLab by email, over SMTP and IMAP. See docs/email.md."""

from typing import TYPE_CHECKING, Any

from robotlab_email.reading import read_mail

if TYPE_CHECKING:
    from robotlab_email.connector import EmailConnector

__all__ = ["EmailConnector", "read_mail"]


def __getattr__(name: str) -> Any:
    """The connector is imported when first used, so that reading mail needs no mail client."""
    if name != "EmailConnector":
        raise AttributeError(f"module 'robotlab_email' has no attribute {name!r}")
    from robotlab_email.connector import EmailConnector

    return EmailConnector
