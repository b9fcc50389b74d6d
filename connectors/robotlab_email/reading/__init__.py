"""Reading one received mail: who or what wrote it, and what is new in it."""

from robotlab_email.reading.mail import Mail as Mail
from robotlab_email.reading.mail import read_mail as read_mail
from robotlab_email.reading.quotes import LAST_LINE as LAST_LINE
