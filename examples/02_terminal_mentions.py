"""Talk to the members of a bus by @mention. Try: @analyst and @scribe, where are we?"""

import asyncio

from model import model

from robotlab import Bus, Cyborg, Robot


async def main() -> None:
    bus = Bus()
    async with model({"assistant": "Roll back first, and debug afterwards."}) as config:
        prompt = "You are an SRE's assistant. Answer in one sentence."
        Robot("assistant", system_prompt=prompt, config=config, bus=bus).serve()
        Robot("analyst", bus=bus).respond_to_tasks(lambda task: "(canned) 62% of the budget left")
        Robot("scribe", bus=bus).respond_to_tasks(lambda task: f"(canned) Noted: {task}")

        you = Cyborg("you", bus=bus)
        await you.tell("Mention @assistant, @analyst or @scribe; no mention reaches all three.")
        await you.tell("Ctrl-D ends it.")
        await you.converse().wait()
        await bus.idle()


if __name__ == "__main__":
    asyncio.run(main())
