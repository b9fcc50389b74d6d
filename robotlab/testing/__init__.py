"""Test your bots and connectors. See docs/testing.md."""

from robotlab.testing.clock import FakeClock
from robotlab.testing.lab import Lab
from robotlab.testing.model import ScriptedModel

__all__ = ["FakeClock", "Lab", "ScriptedModel"]
