"""Reading one received mail: who or what wrote it, and what is new in it."""

from robotlab_email.reading.mail import Mail, read_mail

__all__ = ["Mail", "read_mail"]
