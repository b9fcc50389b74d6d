from tests.oncall.desk import desk_with


async def test_a_delayed_policy_pages_only_for_an_incident_that_lasts():
    async with desk_with(policies__default__delay="10m") as desk:
        await desk.send()
        await desk.lab.advance("9m")
        assert (await desk.status(), desk.paged()) == ("held", [])
        await desk.lab.advance("7m")
        assert desk.pages() == [("09:10", "ana"), ("09:15", "chi")]


async def test_a_round_robin_moves_on_with_each_incident_and_each_pass():
    steps = [{"to": ["ana", "ben", "chi"], "round_robin": True}]
    async with desk_with(policies__default__steps=steps, policies__default__repeat=1) as desk:
        await desk.send(group="one")
        await desk.lab.advance("1m")
        await desk.send(group="two")
        await desk.lab.advance("6m")
        assert desk.paged() == ["ana", "ben", "ben", "chi"]
