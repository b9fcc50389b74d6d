import pytest

from robotlab import RobotLabError, UsageError
from robotlab_oncall.importing.api import read_account
from tests.oncall.importing.vendors import NOW, TOKEN, Opsgenie, PagerDuty

NAMES = ["ana", "ben", "chi", "dee", "eve"]


@pytest.mark.parametrize(("kind", "path"), [(PagerDuty, "/users"), (Opsgenie, "/v2/users")])
async def test_every_page_is_read_through_rate_limits_and_a_passing_failure(kind, path):
    api = kind(*NAMES)
    api.failures[path] = [429, 429, 502, 429]
    assert list((await api.imported(f" {TOKEN}\n")).data["people"]) == NAMES


@pytest.mark.parametrize("status", [429, 500])
async def test_a_failure_that_lasts_gives_no_file_with_a_hole_in_it(status):
    api = PagerDuty("ana")
    api.failures["/schedules"] = [status] * 20
    with pytest.raises(RobotLabError, match=f"HTTP {status}.*nothing was imported"):
        await api.imported()


@pytest.mark.parametrize("kind", [PagerDuty, Opsgenie])
async def test_a_wrong_token_ends_it_at_once_and_is_not_repeated(kind):
    api = kind("ana")
    with pytest.raises(
        RobotLabError, match=r"refused the key.*--api-url https://api\.eu\."
    ) as error:
        await api.imported("wr0ng")
    assert "wr0ng" not in str(error.value) and len(api.requests) == 1


async def test_an_address_that_is_not_the_api_gives_no_empty_file():
    api = PagerDuty()
    api.answer = lambda path, query: None
    with pytest.raises(RobotLabError, match="gave nothing"):
        await api.imported()


@pytest.mark.parametrize("url", ["api.eu.opsgenie.com", "https://me:pw@127.0.0.1", "http://[::1"])
async def test_a_bad_address_gets_an_example(url):
    with pytest.raises(UsageError, match="expected an address like"):
        await read_account(Opsgenie.vendor, url, TOKEN, NOW)
