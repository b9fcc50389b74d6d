"""LangGraph with `interrupt()`, storing each step before the next. It has no deadline."""

import uuid
from contextlib import asynccontextmanager
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from benchmarks.contenders import SHAPES, SIZE, edges, sqlite_path


class State(TypedDict, total=False):
    message: str
    approved: bool


def _node(name, on_step):
    async def node(state):
        on_step(name)

    return node


async def _gate(state):
    return {"approved": interrupt(f"Ship {state['message']}?") == "yes"}


def _graph(shape, on_step):
    graph = StateGraph(State)
    for name, before in edges(shape).items():
        graph.add_node(name, _node(name, on_step))
        graph.add_edge(before[0] if before else START, name)
    return graph


def in_memory(shape, on_step):
    graph = _graph(shape, on_step).compile()
    return lambda: graph.ainvoke({"message": ""}, {"recursion_limit": 2 * SIZE})


class Stored:
    def __init__(self, saver, on_step):
        release = StateGraph(State)
        release.add_node("prepare", _node("prepare", on_step)).add_edge(START, "prepare")
        release.add_node("gate", _gate).add_edge("prepare", "gate")
        release.add_node("ship", _node("ship", on_step)).add_edge("gate", "ship")
        self._release = release.compile(saver)
        self._graphs = {shape: _graph(shape, on_step).compile(saver) for shape in SHAPES}

    async def run(self, shape):
        await _invoke(self._graphs[shape], {"message": ""}, uuid.uuid4().hex)

    async def park(self):
        thread = uuid.uuid4().hex
        await _invoke(self._release, {"message": "build"}, thread)
        return thread

    async def answer(self, ticket):
        await _invoke(self._release, Command(resume="yes"), ticket)

    async def settle(self):
        pass


async def _invoke(graph, given, thread):
    config = {"configurable": {"thread_id": thread}, "recursion_limit": 2 * SIZE}
    await graph.ainvoke(given, config, durability="sync")


@asynccontextmanager
async def stored(database, on_step):
    if path := sqlite_path(database):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            await saver.setup()  # which turns WAL on
            await saver.conn.execute("PRAGMA synchronous = FULL")
            yield Stored(saver, on_step)
    else:
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

        async with AsyncPostgresSaver.from_conn_string(database) as saver:
            await saver.setup()
            yield Stored(saver, on_step)
