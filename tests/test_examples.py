import io
import runpy
from pathlib import Path

import pytest

from robotlab.testing.model import ScriptedModel

EXAMPLES = Path(__file__).parent.parent / "examples"

# For each example: what is typed, and some of what it must print.
RUNS = {
    "01_human_in_the_network": (
        "",
        [
            "publish: Published, approved by ana",
            "Ana recalls: 2.1 starts twice as fast.",
            "The network knows: Not before Monday",
        ],
    ),
    "02_terminal_mentions": (
        "@Scribe and @assistant: now what?\n@nobody hi\nall of you\n",
        [
            "[scribe] (canned) Noted: @Scribe and @assistant: now what?",
            "[assistant] (simulated) Roll back first",
            "There is no @nobody here",
            "[analyst] (canned) 62%",
        ],
    ),
    "03_robot_interviews_cyborg": (
        "maybe\nyep\n1,000\n7\ndisk full\nstill disk full\n",
        [
            "That is not a clear answer",
            "give a number from 0 to 60",
            "Years on call: 7",
            "most often? still disk full",
            "[scribe] (simulated) Experience",
        ],
    ),
    "04_presence_and_availability": (
        "",
        ["ana is offline", "ben did not answer", "chi says 'On it'", "approved by chi"],
    ),
    "05_listening_and_duplex": (
        "",
        ["ana, unprompted: search", "to ana, from status: search is degraded"],
    ),
    "06_sequential": ("", ["Would post to status.example.com: (simulated) Checkout failed"]),
    "07_parallel": ("", ["topics (done): (simulated) checkout", "merge (done): (simulated) High"]),
    "08_routing": ("", ["'technical': 'skipped'", "billing: (simulated) Sorry"]),
}


@pytest.fixture(autouse=True)
def as_a_script(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.delenv("ROBOTLAB_MODEL", raising=False)


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("[0-9]*.py")), ids=lambda path: path.stem)
def test_an_example_runs_with_no_key(path, monkeypatch, capsys):
    typed, expected = RUNS[path.stem]
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    runpy.run_path(str(path), run_name="__main__")
    printed = capsys.readouterr().out
    assert [text for text in expected if text not in printed] == [], printed


async def test_the_environment_can_name_the_model(monkeypatch, capsys):
    async with ScriptedModel(default="technical") as server:
        monkeypatch.setenv("ROBOTLAB_MODEL", server.name)
        monkeypatch.setenv("ROBOTLAB_API_BASE", server.url)
        monkeypatch.setenv("ROBOTLAB_API_KEY", "a-key")
        await runpy.run_path(str(EXAMPLES / "08_routing.py"))["main"]()
    assert "simulated" not in capsys.readouterr().out
    assert [request.text for request in server.requests] == ["I was charged twice this month."] * 2
    assert "technical desk" in server.requests[1].system_prompt
