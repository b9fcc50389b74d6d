"""Where to draw a pipeline's tasks and arrows: a rank for each stage, with lanes between tasks."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from robotlab.network.pipeline import Node, Pipeline

HEIGHT = 52
_NARROWEST, _LETTER, _LONGEST_NAME = 152, 9, 36
_MARGIN = 4
_LANE = 4
_GAP_WITHIN_RANK = 14
_GAP_BETWEEN_RANKS = 44

#: A rank and a task. In a later rank than the task's own, it is a lane for the task's arrows.
_Slot = tuple[int, str]


@dataclass(frozen=True)
class Box:
    name: str
    node: Node
    x: float
    y: float

    @property
    def label(self) -> str:
        """Long names often differ only at the end, so it is the middle that is cut."""
        name, half = self.name, _LONGEST_NAME // 2
        return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"


@dataclass(frozen=True)
class Drawing:
    downwards: bool
    width: float
    height: float
    box_width: int
    boxes: list[Box]
    #: SVG path data.
    arrows: list[str]


def draw(pipeline: Pipeline, *, downwards: bool) -> Drawing:
    """Positions are worked out along and across the flow, and only then turned into x and y."""
    box_width = max(_NARROWEST, 12 + _LETTER * min(max(map(len, pipeline)), _LONGEST_NAME))
    length, breadth = (HEIGHT, box_width) if downwards else (box_width, HEIGHT)
    pitch = length + _GAP_BETWEEN_RANKS
    rank = {name: number for number, stage in enumerate(pipeline.stages) for name in stage}
    centres = _centres(pipeline, rank, breadth)
    reach = max(
        abs(centre) + (breadth if rank[name] == number else _LANE) / 2
        for (number, name), centre in centres.items()
    )

    def point(along: float, across: float) -> tuple[float, float]:
        along, across = along + _MARGIN, across + reach + _MARGIN
        return (across, along) if downwards else (along, across)

    def path(command: str, *points: tuple[float, float]) -> str:
        return command + " ".join("{:.0f},{:.0f}".format(*point(*one)) for one in points)

    # Arrows from one task share its lanes, so each stretch is drawn once.
    arrows, lanes = [], dict[str, None]()
    for name, node in pipeline.items():
        for source in node.depends_on:
            slots = [*((n, source) for n in range(rank[source], rank[name])), (rank[name], name)]
            for start, end in pairwise(slots):
                a, b = centres[start], centres[end]
                leave, arrive = start[0] * pitch + length, end[0] * pitch
                middle = (leave + arrive) / 2
                curve = path("M", (leave, a)) + path("C", (middle, a), (middle, b), (arrive - 8, b))
                if end[1] == source:
                    lanes[curve + path("L", (arrive + length, b))] = None
                else:
                    head = path("M", (arrive - 7, b - 4), (arrive - 1, b), (arrive - 7, b + 4))
                    arrows.append(curve + path("L", (arrive - 1, b)) + head)
    boxes = []
    for name in pipeline.order:
        corner = point(rank[name] * pitch, centres[rank[name], name] - breadth / 2)
        boxes.append(Box(name, pipeline[name], *corner))
    width, height = point(len(pipeline.stages) * pitch - _GAP_BETWEEN_RANKS, reach)
    return Drawing(
        downwards, width + _MARGIN, height + _MARGIN, box_width, boxes, [*lanes, *arrows]
    )


def _centres(pipeline: Pipeline, rank: dict[str, int], breadth: int) -> dict[_Slot, float]:
    """Each rank is centred on zero, with every slot sorted to lie near what it comes from."""
    last_needed = {
        name: max((rank[other] for other in pipeline.dependents[name]), default=0) for name in rank
    }
    centres: dict[_Slot, float] = {}
    for number, stage in enumerate(pipeline.stages):
        sources = {name: pipeline[name].depends_on for name in stage}
        sources |= {name: (name,) for name in rank if rank[name] < number < last_needed[name]}
        pulls = {
            name: fmean([centres[number - 1, one] for one in before] or [0])
            for name, before in sources.items()
        }
        sizes = {n: (breadth if rank[n] == number else _LANE) + _GAP_WITHIN_RANK for n in sources}
        edge = -sum(sizes.values()) / 2
        for name in sorted(sources, key=pulls.__getitem__):
            centres[number, name] = edge + sizes[name] / 2
            edge += sizes[name]
    return centres
