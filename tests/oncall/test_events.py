from robotlab import Bot, limits
from tests.oncall.desk import alert, desk_with


async def test_another_bot_hears_of_each_change_in_the_incidents_thread():
    helper, heard = Bot("helper"), []

    async def look(ctx):
        heard.append((ctx.event, ctx.params))
        return f"Heard {ctx.event}"

    for what in ("opened", "acknowledged", "resolved"):
        helper.on(f"oncall.{what}", name=what)(look)

    async with desk_with(helper) as desk:
        await desk.send()
        await desk.send()
        await desk.command("ana", "/oncall ack 1")
        await desk.send(alert(status="resolved"))
        assert [(event, data["incident"], data["by"]) for event, data in heard] == [
            ("oncall.opened", 1, None),
            ("oncall.acknowledged", 1, "ana"),
            ("oncall.resolved", 1, None),
        ]
        [whole] = heard[0][1]["alerts"]
        assert (whole["labels"], whole["annotations"]) == (
            alert()["labels"],
            alert()["annotations"],
        )
        assert [data["alerts"] for _, data in heard[1:]] == [[alert()], [alert(status="resolved")]]
        assert "Heard oncall.resolved" in desk.ops and len(desk.threads()) == 1


async def test_a_page_goes_out_though_its_event_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "RUN_CHAIN", 0)
    helper = Bot("helper")
    helper.on("oncall.opened", name="look")(lambda ctx: "Heard")
    async with desk_with(helper) as desk:
        await desk.send()
        assert desk.paged() == ["ana"] and "Heard" not in desk.ops
