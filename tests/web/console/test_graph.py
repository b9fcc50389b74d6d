import re
from itertools import combinations

from hypothesis import given, settings
from hypothesis import strategies as st

from robotlab.network.pipeline import Node, Pipeline
from robotlab.web.console.graph import HEIGHT, draw


@st.composite
def pipelines(draw):
    nodes = {}
    for n in range(draw(st.integers(1, 12))):
        before = draw(st.lists(st.sampled_from(list(nodes)), unique=True)) if nodes else []
        nodes["t" * 3 * n + str(n)] = Node(tuple(before))
    return Pipeline(nodes)


@settings(max_examples=60)
@given(pipelines(), st.booleans())
def test_boxes_fit_and_nothing_is_drawn_over_one(pipeline, downwards):
    drawing = draw(pipeline, downwards=downwards)
    width = drawing.box_width
    for box in drawing.boxes:
        assert 0 <= box.x <= drawing.width - width and 0 <= box.y <= drawing.height - HEIGHT
    for a, b in combinations(drawing.boxes, 2):
        assert abs(a.x - b.x) > width or abs(a.y - b.y) > HEIGHT
    heads = [arrow for arrow in drawing.arrows if arrow.count("M") == 2]
    assert len(heads) == sum(len(node.depends_on) for node in pipeline.values())
    for x, y in re.findall(r"(\d+),(\d+)", "".join(drawing.arrows)):
        assert not any(
            0 < int(x) - box.x < width and 0 < int(y) - box.y < HEIGHT for box in drawing.boxes
        )
