"""RobotLab wakes people with Pushover's emergency priority. See docs/guides/phones.md."""

from robotlab_pushover.connector import PushoverConnector

__all__ = ["PushoverConnector"]
