"""RobotLab wakes people with ntfy. See docs/guides/phones.md."""

from robotlab_ntfy.connector import NtfyConnector

__all__ = ["NtfyConnector"]
