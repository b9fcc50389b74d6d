"""Test your bots and connectors. See docs/testing.md."""

from robotlab.testing.clock import FakeClock
from robotlab.testing.lab import Lab, Thread
from robotlab.testing.model import ModelRequest, ScriptedModel

__all__ = ["FakeClock", "Lab", "ModelRequest", "ScriptedModel", "Thread"]
