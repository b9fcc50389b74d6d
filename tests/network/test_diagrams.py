import pytest

from robotlab import Approval, Network


@pytest.fixture
def network():
    return (
        Network("release")
        .task('say "hi"', print)
        .task("end", Approval("Go?", to="ana"), depends_on='say "hi"', optional=True)
    )


def test_text_shows_each_task_with_what_it_waits_for(network):
    assert network.visualize() == 'release\n|- say "hi"\n`- end (approval, optional) <- say "hi"'
    assert network.execution_plan().splitlines()[1:] == [
        '1. say "hi"',
        "2. end (approval, optional)",
    ]


def test_names_cannot_break_mermaid(network):
    assert network.to_mermaid().splitlines() == [
        "graph TD",
        '    t0["say #34;hi#34;"]',
        '    t1{"end"}',
        "    style t1 stroke-dasharray: 4",
        "    t0 --> t1",
    ]


def test_names_cannot_break_dot(network):
    assert '  "say \\"hi\\"" -> "end";' in network.to_dot().splitlines()
