"""Task functions that another process can import."""

import os
import threading


def where(ctx):
    ctx.memory.set("seen", ctx.memory["greeting"])
    ctx.activate("extra")
    return os.getpid()


async def use_results(ctx):
    return [ctx.results["where"].value, ctx.params["n"]]


def give_a_lock(ctx):
    return threading.Lock()


class OddError(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


def fail_oddly(ctx):
    raise OddError(1, 2)
