"""Against a real model. Small ones have poor judgement, so these look at structure only.

ROBOTLAB_TEST_MODEL=openai/NAME ROBOTLAB_TEST_API_BASE=http://127.0.0.1:8081/v1 \
ROBOTLAB_TEST_API_KEY=none .venv/bin/pytest tests/robots/test_real_model.py
"""

import os
from typing import Literal

import pytest
from pydantic import BaseModel

from robotlab import Robot, RunConfig

MODEL = os.environ.get("ROBOTLAB_TEST_MODEL")
pytestmark = pytest.mark.skipif(
    not MODEL,
    reason="set ROBOTLAB_TEST_MODEL (and ROBOTLAB_TEST_API_BASE, ROBOTLAB_TEST_API_KEY) to run",
)
CONFIG = RunConfig(
    model=MODEL,
    api_base=os.environ.get("ROBOTLAB_TEST_API_BASE"),
    api_key=os.environ.get("ROBOTLAB_TEST_API_KEY"),
    temperature=0,
    max_tokens=80,
)


async def test_it_calls_a_tool():
    cities = []

    def get_weather(city: str) -> str:
        """Get the current weather in a city."""
        cities.append(city)
        return "Sunny, 21 degrees"

    robot = Robot("a", config=CONFIG, local_tools=[get_weather])
    result = await robot.run("What is the weather in Paris?")
    assert "Paris" in cities[0]
    assert result.tool_calls[0]["status"] == "done"
    assert result.reply


async def test_it_streams():
    pieces = []
    result = await Robot("a", config=CONFIG).run("Describe the sea.", on_content=pieces.append)
    assert len(pieces) > 1
    assert "".join(pieces) == result.reply
    assert min(result.input_tokens, result.output_tokens) > 0


async def test_it_gives_structured_output():
    class Triage(BaseModel):
        severity: Literal["low", "high"]
        page_someone: bool

    result = await Robot("a", config=CONFIG, output=Triage).run("Triage: the site is down.")
    assert isinstance(result.value, Triage)
