import pytest

from robotlab.testing.model import ScriptedModel


@pytest.fixture
async def model():
    async with ScriptedModel() as model:
        yield model
