"""Test your bots and connectors. See docs/guides/testing.md."""

from robotlab.testing.clock import FakeClock
from robotlab.testing.lab import Lab
from robotlab.testing.model import ModelRequest, ScriptedModel
from robotlab.testing.thread import Thread

__all__ = ["FakeClock", "Lab", "ModelRequest", "ScriptedModel", "Thread"]
