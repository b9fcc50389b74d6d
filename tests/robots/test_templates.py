import runpy

import pytest

from robotlab import Robot

WRITER = """---
description: Writes notes
temperature: 0.2
max_tokens: 50
parameters:
  product:
  tone: plain
---
Write about {{ product }} in a {{ tone }} café tone.
"""


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "prompts").mkdir()

    def write(text, name="writer", encoding="utf-8"):
        path = tmp_path / "prompts" / f"{name}.md"
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_template_gives_the_prompt_and_settings(model, write, encoding, newline):
    write(WRITER.replace("\n", newline), encoding=encoding)
    config = model.script("Done").config
    robot = Robot("a", template="writer", system_prompt="No jokes.", config=config, max_tokens=9)
    await robot.run("Go", product="{{ 1 + 1 }}")
    request = model.requests[0]
    assert request.system_prompt == "Write about {{ 1 + 1 }} in a plain café tone.\n\nNo jokes."
    assert (request.body["temperature"], request.body["max_tokens"]) == (0.2, 9)
    assert robot.description == "Writes notes"


async def test_one_runs_variables_do_not_stay_for_the_next(model, write):
    model.default = "Done"
    robot = Robot(
        "a", template=write(WRITER), context=lambda: {"product": "x"}, config=model.config
    )
    await robot.run("Go", product="y", tone="warm")
    await robot.run("Go")
    assert [request.system_prompt for request in model.requests] == [
        "Write about y in a warm café tone.",
        "Write about x in a plain café tone.",
    ]


@pytest.mark.parametrize("text", [WRITER, "About {{ product }}"])
async def test_a_missing_variable_fails_before_the_model_is_called(model, write, text):
    with pytest.raises(ValueError, match=r"writer\.md: .*'product'.*Pass it to run"):
        await Robot("a", template=write(text), config=model.config).run("Go")
    assert model.requests == []


async def test_a_template_can_include_its_neighbours(model, write):
    write("---\ndescription: x\n---\nBe kind to {{ who }}.", name="manners")
    path = write('{% include "manners.md" %} Be brief.')
    await Robot("a", template=path, config=model.script("Done").config).run("Go", who="Ana")
    assert model.requests[0].system_prompt == "Be kind to Ana. Be brief."


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("---\ntemprature: 1\n---\n", "Did you mean 'temperature'"),
        ("---\napi_key: k\n---\n", "does not belong"),
        ("---\nTemperature: 1\n---\n", "Did you mean 'temperature'"),
        ("---\nmax_tokens: 5\n—\nBe brief.", "not closed"),
        ("\ufeff\r\n", "is empty"),
        ("---\na: [\n---\n", "not YAML"),
        ("---\njust words\n---\n", "name: value"),
        ("---\nparameters: 3\n---\n", "parameters must"),
        ("---\nmodel: m\n---\nfine\n{% oops %}", "line 5"),
    ],
)
def test_a_mistake_in_the_file_shows_when_the_robot_is_made(write, text, told):
    with pytest.raises(ValueError, match=told):
        Robot("a", template=write(text))


def test_a_missing_template_says_where_it_was_sought(write):
    with pytest.raises(ValueError, match=r"prompts/nope\.md"):
        Robot("a", template="nope")


def test_a_template_beside_the_bot_is_found_from_any_folder(write, tmp_path):
    write("---\ndescription: In the working directory\n---\n")
    (tmp_path / "bots/prompts").mkdir(parents=True)
    (tmp_path / "bots/prompts/writer.md").write_text("---\ndescription: Beside the bot\n---\n")
    (tmp_path / "bots/bot.py").write_text(
        "from robotlab import Robot\nrobot = Robot('a', template='writer')"
    )
    assert runpy.run_path("bots/bot.py")["robot"].description == "Beside the bot"


async def test_a_prompts_own_spacing_and_symbols_reach_the_model(model, write):
    prompt = "---\nSay\xa0«13 µm» 👨\u200d💻  \nTwice."
    await Robot("a", template=write(prompt), config=model.script("Done").config).run("Go")
    assert model.requests[0].system_prompt == prompt
