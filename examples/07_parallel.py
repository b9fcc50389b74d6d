"""Two robots read one ticket at the same time, and a third is given both their answers."""

import asyncio

from model import model

from robotlab import Context, Network, Robot

CANNED = {
    "mood": "frustrated",
    "products": "checkout, invoices",
    "triage": "High priority: a frustrated customer cannot pay.",
}


def fetch(ctx: Context) -> str:
    return f"Sample ticket {ctx.message}: checkout failed again and my invoice is wrong!"


async def main() -> None:
    async with model(CANNED) as config:
        readers = {
            "mood": Robot("mood", system_prompt="Give the writer's mood in a word.", config=config),
            "topics": Robot("topics", system_prompt="List the products named.", config=config),
        }
        merger = Robot("merger", system_prompt="Write a one-line triage note.", config=config)
        network = (
            Network("triage")
            .task("fetch", fetch)
            .parallel("read", readers, depends_on="fetch")
            .task("merge", merger, depends_on="read")
        )
        print(network.visualize())
        result = await network.run("4711")
    for task, status in result.statuses.items():
        print(f"{task} ({status}): {result.context.get(task) or result.errors.get(task, '')}")


if __name__ == "__main__":
    asyncio.run(main())
