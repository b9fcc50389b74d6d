from robotlab.testing import Lab
from robotlab.web.server import Server
from tests.services.ladders.pager import bot
from tests.sql.cluster import until
from tests.twilio.rings import ANA, BEN, connector_for


async def test_a_server_that_does_not_lead_takes_the_callbacks_and_the_leader_acts_on_them(
    twilio, postgres_url, clock
):
    ladder = [["0m", "sms"], ["3m", "call"]]

    def server():
        return Lab(
            bot,
            people={"ana": {"phone": ANA, "ladder": ladder}, "ben": {"phone": BEN}},
            config={"database": postgres_url, "server": {"takeover": "1h"}},
            connectors=[connector_for(twilio)],
            clock=clock,
        )

    async with (
        server() as leader,
        server() as other,
        Server(("127.0.0.1", 0), other.platform.routes()) as http,
    ):
        twilio.upstream, twilio.unreachable[ANA] = http.url, 30003
        run = await leader.platform.start("page")
        call = await twilio.wait_for_call(ANA)  # at once, since the text has failed
        await twilio.pick_up(call)
        assert await twilio.press(call, "1") == "Acknowledged. Goodbye.\n"
        await leader.platform.wait(run.id, 30)
        await until(lambda: "Answered" in leader.direct("ana"))
        assert (len(twilio.texts), twilio.calls) == (1, [call])
