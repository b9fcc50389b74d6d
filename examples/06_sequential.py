"""Three tasks in a row. Each is given the text of the one before."""

import asyncio

from model import model

from robotlab import Context, Network, Robot

LOG = "03:12 checkout 502s begin. 03:20 deploy 4711 rolled back. 03:24 errors stop."
CANNED = {
    "facts": "Start 03:12. Fix: rollback of 4711. End 03:24.",
    "status page": "Checkout failed for 12 minutes and has recovered.",
}


def post(ctx: Context) -> str:
    return f"Would post to {ctx.params['page']}: {ctx.message}"


async def main() -> None:
    async with model(CANNED) as config:
        extractor = Robot("extractor", system_prompt="List the facts in this log.", config=config)
        writer = Robot("writer", system_prompt="Write one status page sentence.", config=config)
        network = (
            Network("status update")
            .task("extract", extractor)
            .task("write", writer, depends_on=["extract"])
            .task("post", post, depends_on=["write"])
        )
        print(network.execution_plan())
        result = await network.run(LOG, page="status.example.com")
    print(result.value if result.continues else result.errors)


if __name__ == "__main__":
    asyncio.run(main())
