"""Reach someone who is there: offline declines at once, and away bounds the wait."""

import asyncio

from robotlab import Approval, Bus, BusError, Cyborg, Network, Robot, Scripted


async def main() -> None:
    print("Ana, Ben and Chi are simulated: their answers are scripted.")
    bus = Bus()
    dispatcher = Robot("dispatcher", bus=bus)
    ana = await Cyborg("ana", bus=bus, channel=Scripted()).offline()
    ben = await Cyborg("ben", bus=bus, channel=Scripted(), away_timeout=0.2).away()
    chi = Cyborg("chi", bus=bus, channel=Scripted(["On it", "approve"]))
    print("Available:", ", ".join(person.name for person in (ana, ben, chi) if person.available))

    for person in (ana, ben, chi):
        try:
            reply = await dispatcher.request(person, "db-1 is out of disk. Can you look?")
        except BusError as error:
            print(f"{person.presence}: {error}")
        else:
            print(f"{person.presence}: {person.name} says {reply.content!r}")
            break

    # An approval does that by itself. Ana is offline, so Chi is asked now, not in ten minutes.
    gate = Approval("Grow the volume?", to=ana, escalate=[("10m", chi)])
    result = await Network("disk").task("gate", gate).run("db-1: 500 GB to 750 GB")
    decision = result.value.value
    print(f"The change was {decision.status} by {decision.by[0]}")


if __name__ == "__main__":
    asyncio.run(main())
