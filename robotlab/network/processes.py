"""`parallel_mode="process"`: task functions run in a pool of processes.

Robots, people and inner networks stay in this process, since all they do is wait.
"""

import asyncio
import multiprocessing
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from typing import Any

from robotlab.calling import watched
from robotlab.errors import RobotLabError, describe
from robotlab.members.assignment import Assignment
from robotlab.members.hooks import HookRegistry
from robotlab.members.memory import Memory
from robotlab.members.results import FlowResult
from robotlab.members.run_config import RunConfig
from robotlab.network.context import run_function
from robotlab.scope import Scope, current_scope, scope_var


def check_function(task: str, function: Callable[..., Any]) -> None:
    remedy = "Define it at the top level of an importable module."
    try:
        pickle.dumps(function)
    except Exception as error:
        raise ValueError(
            f"Task {task!r} cannot cross to another process ({describe(error)}). {remedy}"
        ) from None
    if function.__module__ == "__main__" and not hasattr(sys.modules["__main__"], "__file__"):
        raise ValueError(f"Task {task!r} cannot cross to another process. {remedy}")


class ProcessPool:
    def __init__(self, workers: int | None) -> None:
        # Spawned, because forking a process that has threads can deadlock the child.
        self._pool = ProcessPoolExecutor(
            workers or max(2, os.cpu_count() or 1), multiprocessing.get_context("spawn")
        )

    async def run(
        self, function: Callable[..., Any], assignment: Assignment, results: Mapping[str, Any]
    ) -> FlowResult:
        """The function gets copies. What it writes to memory is applied when it returns."""
        job = (
            function,
            assignment.task,
            assignment.message,
            current_scope().requester,
            _pack("parameter", assignment.params),
            _pack("result", results),
            _pack("memory key", assignment.memory.to_dict()),
        )
        packed = await asyncio.wrap_future(watched(self._pool.submit(_run_in_child, *job)))
        returned: tuple[FlowResult, dict[str, bytes], set[str]] = pickle.loads(packed)
        outgoing, written, deleted = returned
        for key, value in _unpack(written).items():
            assignment.memory.set(key, value)
        for key in deleted:
            assignment.memory.delete(key)
        return replace(outgoing, context=results)

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)


class _ChildScope(Scope):
    async def say(self, text: str, **details: Any) -> None:
        raise RobotLabError("A task in another process cannot post. Return the text instead.")


def _run_in_child(
    function: Callable[..., Any],
    task: str,
    message: str,
    requester: str | None,
    params: dict[str, bytes],
    results: dict[str, bytes],
    memory_before: dict[str, bytes],
) -> bytes:
    scope = _ChildScope()
    scope.requester = requester
    scope_var.set(scope)
    memory = Memory(_unpack(memory_before))
    before = _pack("memory key", memory.to_dict())
    assignment = Assignment(
        task,
        message,
        _unpack(params),
        memory,
        RunConfig(),
        "none",
        "none",
        None,
        None,
        HookRegistry(),
        "",
    )
    try:
        outgoing = asyncio.run(run_function(function, assignment, _unpack(results)))
    except Exception as error:
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:  # an error that the parent cannot rebuild would break the whole pool
            raise RobotLabError(describe(error)) from None
        raise
    _pack("result", {task: outgoing.value})
    after = _pack("memory key", memory.to_dict())
    written = {key: value for key, value in after.items() if before.get(key) != value}
    return pickle.dumps((replace(outgoing, context={}), written, before.keys() - after.keys()))


def _pack(what: str, values: Mapping[str, Any]) -> dict[str, bytes]:
    packed = {}
    for name, value in values.items():
        try:
            packed[name] = pickle.dumps(value)
        except Exception as error:
            raise RobotLabError(
                f"The {what} {name!r} cannot cross between processes ({describe(error)}). "
                'Use plain data, or parallel_mode="async".'
            ) from None
    return packed


def _unpack(packed: dict[str, bytes]) -> dict[str, Any]:
    return {name: pickle.loads(value) for name, value in packed.items()}
