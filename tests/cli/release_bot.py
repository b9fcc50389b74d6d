"""A robot drafts, ben approves, and a function publishes."""

import os

from robotlab import Approval, Bot, Context, Network, Robot

model = {"model": "openai/scripted", "api_base": os.environ["MODEL_URL"], "api_key": "key"}


async def publish(ctx: Context):
    with open("effects.log", "a") as log:
        print(f"published {ctx.message}", file=log)
    return f"Published: {ctx.message}"


def release(writer):
    return (
        Network(writer.name)
        .task("draft", writer)
        .task("review", Approval("Publish this?", to="ben"), depends_on=["draft"])
        .task("publish", publish, depends_on=["review"])
    )


bot = Bot("release")
bot.add_network(release(Robot("release", **model, retries=0)))
bot.add_network(release(Robot("hasty", **model, deadline=1)))
bot.add_robot(Robot("analyst", **model))
