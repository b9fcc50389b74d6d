"""A person speaks first, with no question open, and the reply comes back on their channel."""

import asyncio

from robotlab import Bus, Channel, ChannelMessage, Cyborg, Robot


class SimulatedChat(Channel):
    """A channel is two methods. This one says its lines and then hangs up."""

    def __init__(self, *lines: str) -> None:
        self.lines = list(lines)

    async def deliver(self, message: ChannelMessage) -> None:
        print(f"to ana, from {message.sender}: {message.content}")

    async def receive(self) -> ChannelMessage | None:
        return ChannelMessage(self.lines.pop(0)) if self.lines else None


async def main() -> None:
    print("Ana and the services' states are simulated.")
    bus = Bus()
    states = {"checkout": "healthy", "search": "degraded"}
    Robot("status", bus=bus).respond_to_tasks(lambda task: f"{task} is {states[task.content]}")
    ana = Cyborg("ana", bus=bus, channel=SimulatedChat("checkout", "search"))

    async def pass_on(message: ChannelMessage) -> None:
        print(f"ana, unprompted: {message.content}")
        await ana.assign(to="status", task=message.content)

    await ana.tell("Name a service whenever you like.", sender="status")
    ana.on_human(pass_on).listen()
    await ana.interviewer.wait_closed()
    await bus.idle()


if __name__ == "__main__":
    asyncio.run(main())
