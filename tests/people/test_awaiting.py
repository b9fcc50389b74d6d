import pytest

from robotlab import Bot, Cyborg, Scripted
from robotlab.testing import Lab


@pytest.mark.parametrize("method", ["approve", "ask", "ask_confirm"])
async def test_a_forgotten_await_opens_no_gate(method):
    bot = Bot("ops")

    @bot.command()
    async def ship(ctx):
        return "Shipped." if getattr(ctx, method)("Ship?", to="ben") else "Kept."

    async with Lab(bot) as lab:
        thread = await lab.command("ana", "/ship")
        assert f"write `await` before the call to {method}" in thread.last
        assert "Shipped" not in thread


def test_nor_does_it_for_a_cyborg():
    with pytest.raises(TypeError, match="Nobody was asked"):
        bool(Cyborg("ana", channel=Scripted(["no"])).ask_confirm("Ship?"))
