"""Reading one received mail: who or what wrote it, and what is new in it."""

from robotlab_email.reading.mail import Mail, read_mail
from robotlab_email.reading.quotes import LAST_LINE

__all__ = ["LAST_LINE", "Mail", "read_mail"]
