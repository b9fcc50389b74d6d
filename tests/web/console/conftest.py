import pytest

from tests.web.console.office import open_office


@pytest.fixture
async def office():
    async with open_office() as office:
        yield office
