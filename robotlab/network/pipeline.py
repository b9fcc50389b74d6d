"""The shape of a network: which task waits for which."""

import graphlib
from collections.abc import ItemsView, Iterator, Mapping
from typing import Literal, NamedTuple

from robotlab.names import suggest

_RUBY_HABITS = {"none": "Leave depends_on out.", "optional": "Use optional=True."}


class Node(NamedTuple):
    depends_on: tuple[str, ...] = ()
    optional: bool = False
    join: Literal["all", "any"] = "all"
    #: The task is an approval, or a network that holds one.
    gate: bool = False


class Pipeline(Mapping[str, Node]):
    """A checked, read-only graph: task names, as declared, to their places in it."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._nodes = dict(nodes)
        self.dependents: dict[str, list[str]] = {name: [] for name in nodes}
        for name, node in nodes.items():
            for dependency in node.depends_on:
                if dependency not in nodes:
                    raise ValueError(
                        f"Task {name!r} depends on {dependency!r}, which is not a task. "
                        + _RUBY_HABITS.get(dependency, suggest(dependency, nodes))
                    )
                self.dependents[dependency].append(name)
        #: Each task is one stage after its latest dependency. A stage is not a barrier.
        self.stages = self._sort()
        self.order = [name for stage in self.stages for name in stage]
        self.joins = [name for name in self.order if nodes[name].join == "any"]

    def __getitem__(self, name: str) -> Node:
        return self._nodes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def items(self) -> ItemsView[str, Node]:
        return self._nodes.items()

    def gates_before(self) -> dict[str, frozenset[str]]:
        """For each task, the gates that it cannot run without."""
        gates: dict[str, frozenset[str]] = {}
        for name in self.order:
            before = self[name].depends_on
            direct = frozenset(dependency for dependency in before if self[dependency].gate)
            gates[name] = direct.union(*(gates[dependency] for dependency in before))
        return gates

    def _sort(self) -> list[list[str]]:
        sorter = graphlib.TopologicalSorter({name: node.depends_on for name, node in self.items()})
        try:
            sorter.prepare()
        except graphlib.CycleError as error:
            raise ValueError(
                f"These tasks form a cycle: {' -> '.join(error.args[1])}. "
                "Remove one of the dependencies."
            ) from None
        position = {name: index for index, name in enumerate(self)}
        stages = []
        while sorter.is_active():
            stages.append(sorted(sorter.get_ready(), key=position.__getitem__))
            sorter.done(*stages[-1])
        return stages
