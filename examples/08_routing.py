"""A classifier picks the one specialist that answers. The others are skipped."""

import asyncio

from model import model

from robotlab import FlowResult, Network, Robot

DESKS = ("billing", "technical", "general")
CANNED = {"Classify": "billing", "desk": "Sorry about that. The second charge will be refunded."}


class Classifier(Robot):
    async def call(self, result: FlowResult) -> FlowResult:
        result = await super().call(result)
        verdict = result.value.last_text_content.lower()
        return result.activate(next((desk for desk in DESKS if desk in verdict), "general"))


async def main() -> None:
    async with model(CANNED) as config:
        prompt = f"Classify the request with one of these words: {', '.join(DESKS)}."
        network = Network("support", config=config)
        network.task("classify", Classifier("classifier", system_prompt=prompt))
        for desk in DESKS:
            prompt = f"You work at the {desk} desk. Answer in two sentences."
            network.task(desk, Robot(desk, system_prompt=prompt), optional=True)
        result = await network.run("I was charged twice this month.")
    print(result.statuses)
    print(f"{result.value.robot_name}: {result.value}" if result.continues else result.errors)


if __name__ == "__main__":
    asyncio.run(main())
