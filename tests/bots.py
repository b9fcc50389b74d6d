from robotlab import Bot

ADMINS = {"admins": ["chi"]}


def bot_with(function, **options):
    bot = Bot("test")
    bot.command("go", **options)(function)
    return bot


async def the_run(lab):
    [run] = await lab.platform.runs()
    return run


async def release(lab, choice=None):
    await lab.platform.release((await the_run(lab)).id, choice)
    await lab.settle()


def bot_of(network):
    return Bot("test").add_network(network, command="go")
