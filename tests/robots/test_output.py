import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from robotlab import Robot, RobotResult
from robotlab.robots.errors import ModelError


class Triage(BaseModel):
    severity: Literal["low", "high"] = Field(alias="level")


@pytest.mark.parametrize("reply", [{"level": "high"}, '```json\n{"level": "high"}\n```\n'])
async def test_the_answer_is_an_instance_also_after_a_trip_through_json(model, reply):
    robot = Robot("a", config=model.script(reply).config, output=Triage)
    result = await robot.run("All is down")
    assert result.value == Triage(level="high")
    assert model.requests[0].body["response_format"]["json_schema"]["name"] == "Triage"
    assert robot.revive(RobotResult(**json.loads(json.dumps(result.to_dict())))) == result


async def test_an_answer_that_does_not_fit_is_sent_back(model):
    model.script({"level": "dire"}, {"level": "high"})
    result = await Robot("a", config=model.config, output=Triage).run("All is down")
    assert "level: Input should be 'low' or 'high'" in model.requests[1].text
    assert (result.value.severity, result.output_tokens) == ("high", 10)


async def test_corrections_run_out(model):
    model.default = "It is bad."
    with pytest.raises(ModelError, match="no valid Triage"):
        await Robot("a", config=model.config, output=Triage).run("All is down")
    assert len(model.requests) == 3


async def test_an_answer_that_was_cut_short_names_the_remedy(model):
    model.script(model.stream('{"lev', end="length"))
    with pytest.raises(ModelError, match="Raise max_tokens"):
        await Robot("a", config=model.config, output=Triage).run("All is down")
