"""A person as a task, as a peer on a bus, and as a user of shared memory."""

import asyncio

from model import model

from robotlab import Approval, Bus, Context, Cyborg, Network, Robot, Scripted


async def publish(ctx: Context) -> str:
    ctx.memory.set("published", ctx.results["review"].reply)
    return f"Published, approved by {ctx.results['sign_off'].value.by[0]}"


async def main() -> None:
    print("Ana is simulated: her answers are scripted.")
    answers = Scripted(["2.1 starts twice as fast.", "lgtm", "Not before Monday"])
    bus = Bus()
    network = Network("release")
    ana = Cyborg("ana", channel=answers, bus=bus, memory=network.memory)

    async with model({"release notes": "Version 2.1 has various improvements."}) as config:
        writer = Robot("writer", system_prompt="You write release notes.", config=config, bus=bus)
        network.task("draft", writer)
        network.task("review", ana, depends_on="draft", prompt="Improve this: {{ draft }}")
        network.task("sign_off", Approval("Publish this?", to=ana), depends_on="review")
        network.task("publish", publish, depends_on="sign_off")
        result = await network.run("Announce version 2.1 in one sentence.")
    for task in ("draft", "review", "publish"):
        print(f"{task}: {result.context[task]}")

    reply = await writer.request("ana", "When should the old version be retired?")
    print(f"Over the bus, {reply.sender} says: {reply}")

    ana.remember("retire", reply.content)
    print("Ana recalls:", await ana.recall("published"))
    print("The network knows:", network.memory["retire"])


if __name__ == "__main__":
    asyncio.run(main())
