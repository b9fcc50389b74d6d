import pytest

from robotlab.scope import Scope


@pytest.fixture(autouse=True)
def library_clock(clock, monkeypatch):
    monkeypatch.setattr(Scope, "clock", clock)
