"""Texts and calls through Twilio. See docs/guides/phones.md."""

from robotlab_twilio.connector import TwilioConnector

__all__ = ["TwilioConnector"]
