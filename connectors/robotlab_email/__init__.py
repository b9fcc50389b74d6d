"""RobotLab by email, over SMTP and IMAP. See docs/guides/email.md."""

import lazy_loader

# __init__.pyi lists the names. Each is imported when first used, so that reading mail is light.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
