"""A script with no platform, which asks people on a real service."""

import asyncio

import pytest

from robotlab import Approval, Cyborg, Network
from robotlab.connector import DeleteEvent, MessageEvent, Sender
from robotlab.testing import FakeClock
from robotlab.testing.chat import MemoryChat


@pytest.mark.parametrize("how", ["edit", "delete"])
async def test_a_yes_that_is_edited_away_or_deleted_is_withdrawn(how):
    async def sent(text, count=1):
        while len(found := [one for one in chat.messages if text in one.text]) < count:
            await asyncio.sleep(0)
        return found

    def said(id, name, text, **more):
        place = places[name]
        return MessageEvent(id=id, ref=id, sender=Sender(name), place=place, text=text, **more)

    chat = MemoryChat(FakeClock())
    ana, ben = (Cyborg(name, channel=chat.to(name)) for name in ("ana", "ben"))
    network = Network("n").task("gate", Approval("Ship?", to=[ana, ben], quorum=2))
    running = asyncio.ensure_future(network.run("go"))
    async with asyncio.timeout(20):
        places = dict(zip(["ana", "ben"], [m.place for m in await sent("Ship?", 2)], strict=True))
        await chat.host.accept(said("1", "ana", "yes"))
        await chat.host.accept(said("2", "ana", "Yes!", edit_of="1"))
        await sent("1 of 2 approvals (ana)")
        edit = said("3", "ana", "yes, for staging", edit_of="1")
        deletion = DeleteEvent(id="3", place=places["ana"], message="1")
        await chat.host.accept(edit if how == "edit" else deletion)
        await sent("withdrawn")
        await chat.host.accept(said("4", "ben", "yes"))
        await sent("1 of 2 approvals (ben)")
        await chat.host.accept(said("5", "ana", "approve"))
        assert (await running).value.value.by == ["ben", "ana"]
    await ana.close()
    await ben.close()
