"""A person sees and tests their own ladder."""

from tests.web.console.office import PEOPLE, open_office

PHONES = PEOPLE | {"ana": {"phone": "+4915100000001"}}


async def test_a_test_page_climbs_the_ladder_until_it_is_acknowledged():
    async with open_office(people=PHONES) as office:
        ana = await office.visitor("ana")
        page = await ana.get("/console/people")
        assert "at once local after 1m sms after 3m call" in page.text
        first, second = [await ana.post("/console/ladder", once=page.once) for _ in "12"]
        path = first.headers["Location"]
        assert path == second.headers["Location"]
        assert "A test is under way" in (await ana.post("/console/ladder")).text

        await office.lab.advance("90s")
        await office.lab.phone("ana").miss("undelivered")
        assert "sms failed undelivered" in (await ana.get(path)).text
        await ana.post(path, value="choice-0")
        rung = office.lab.phone("ana").rungs
        await office.lab.advance("10m")
        assert office.lab.phone("ana").rungs == rung and rung[0] == "sms"


async def test_someone_with_no_phone_is_told_how_to_get_a_ladder(office):
    dee = await office.visitor("dee")
    page = await dee.get("/console/people")
    assert "[people.dee]" in page.text and "test page" not in page.text
    assert (await dee.post("/console/ladder")).status == 422
