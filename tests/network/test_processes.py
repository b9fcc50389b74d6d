import os
import threading

import pytest

from robotlab import Memory, Network
from tests.network import process_tasks


async def test_functions_run_in_other_processes_with_results_memory_and_routing():
    network = (
        Network("n", parallel_mode="process", memory=Memory({"greeting": "hi"}))
        .task("where", process_tasks.where)
        .task("extra", process_tasks.use_results, optional=True)
    )
    pid, n = (await network.run(n=7)).value.value
    assert pid != os.getpid()
    assert (n, network.memory["seen"]) == (7, "hi")


async def test_a_function_that_cannot_cross_is_refused_before_anything_runs():
    with pytest.raises(ValueError, match="Task 'local' cannot cross"):
        await Network("n", parallel_mode="process").task("local", lambda ctx: 1).run()


async def test_a_value_that_cannot_cross_fails_its_task_by_name_and_spares_the_pool():
    result = await (
        Network("n", parallel_mode="process")
        .task("in", process_tasks.where, context={"lock": threading.Lock()})
        .task("out", process_tasks.give_a_lock)
        .task("odd", process_tasks.fail_oddly)
        .run()
    )
    assert "The parameter 'lock' cannot cross" in result.errors["in"][0]
    assert "The result 'out' cannot cross" in result.errors["out"][0]
    assert result.errors["odd"] == ["OddError: 1 and 2"]
