"""Robots against each provider's own wire format, streamed and not."""

import json

import httpx
import pytest
from pydantic import BaseModel, SecretStr

from robotlab import Bot, Hook, Robot, RunConfig, tool
from robotlab.robots import ModelError
from robotlab.secrets import MASK
from robotlab.testing import Lab
from tests.robots.standin import Refusal, Reply
from tests.robots.standin_providers import (
    Anthropic,
    BindingAnthropic,
    Cerebras,
    DeepSeek,
    Gemini,
    Ollama,
    OpenAI,
    OpenAIResponses,
)

MAJOR = [OpenAI, OpenAIResponses, Anthropic, Gemini, Ollama]
SECRET = "sample-secret-4711"
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
PURGE = [("purge", {"scope": "tmp"})]


def against(*kinds):
    return pytest.mark.parametrize("provider", kinds, indirect=True)


@pytest.fixture
async def provider(request, monkeypatch):
    async with request.param() as provider:
        # litellm would ask about an Ollama model here, whatever api_base says.
        monkeypatch.setenv("OLLAMA_API_BASE", provider.url)
        yield provider


@pytest.fixture
def ran():
    return []


@pytest.fixture(params=["whole", "streamed"])
def robot(request, provider, ran):
    """Makes a robot that has the tool `purge`."""

    async def purge(scope: str = "everything") -> str:
        ran.append(scope)
        return "purged"

    on_content = len if request.param == "streamed" else None
    usual = {"config": provider.config, "local_tools": [purge], "on_content": on_content}
    return lambda **options: Robot("sre", **usual | options)


@against(*MAJOR, BindingAnthropic, Cerebras, DeepSeek)
async def test_a_conversation_with_reasoning_and_tools(provider, robot, ran):
    provider.script(
        Reply("Looking.", [*PURGE, ("purge", {"scope": "logs"})], thinking="First these."),
        Reply(calls=[("purge", {})], thinking="Now the rest."),
        Reply("Done.", thinking="That is all."),
        "Welcome.",
    )
    sre = robot()
    result = await sre.run("Clean up")
    assert (result.reply, result.stop_reason) == ("Done.", "stop")
    assert (result.input_tokens, result.output_tokens) == (30, 15)
    assert ran == ["tmp", "logs", "everything"]
    sre.system_prompt = "Be brief."
    assert (await sre.run("Thanks")).reply == "Welcome."
    assert len(provider.requests) == 4


@against(Anthropic, Gemini, DeepSeek)
@pytest.mark.parametrize("kind", [*MAJOR, Cerebras])
async def test_a_conversation_goes_on_with_another_provider(provider, kind):
    async def purge(scope: str) -> None: ...

    provider.script(Reply(calls=PURGE, thinking="Hm."), Reply("Done.", thinking="Good."))
    sre = Robot("sre", config=provider.config, local_tools=[purge])
    await sre.run("Clean up")
    async with kind() as other:
        assert (await sre.run("Thanks", config=other.script("Welcome.").config)).reply == "Welcome."


@against(*MAJOR)
async def test_a_conversation_goes_on_after_an_empty_answer_and_without_tools(provider, robot):
    provider.script(Reply(calls=PURGE), "", "Welcome.")
    sre = robot()
    assert (await sre.run("Clean up")).reply == ""
    assert (await sre.run("Thanks", tools="none")).reply == "Welcome."


@against(*MAJOR, DeepSeek)
async def test_no_tool_of_a_turn_that_was_cut_off_is_run(provider, robot, ran):
    provider.script(Reply("Purging.", PURGE * 2, end="length"), "Done.")
    with pytest.raises(ModelError, match=r"tokens in a tool call .* no tool was run. Raise max_t"):
        await robot().run("Clean up")
    assert (ran, len(provider.requests)) == ([], 1)


@against(*MAJOR)
async def test_no_tool_of_a_stream_that_ends_early_is_run(provider, ran):
    async def purge(scope: str = "everything") -> None:
        ran.append(scope)

    provider.script(Reply(calls=PURGE, end="cut"), Reply(calls=PURGE), "Done.")
    await Robot("sre", config=provider.config, local_tools=[purge]).run("Go", on_content=len)
    assert ran == ["tmp"]


@pytest.mark.parametrize(
    ("provider", "reply", "reason"),
    [
        (OpenAI, Reply("I cannot help.", end="refusal"), r"refused to answer \(I cannot help.\)"),
        (OpenAIResponses, Reply("No.", end="refusal"), r"refused to answer \(No.\)"),
        (OpenAI, Reply("Half", end="content_filter"), r"refused to answer \(content_filter\)"),
        (Anthropic, Reply(end="refusal"), r"refused to answer \(refusal\)"),
        (Anthropic, Reply(calls=PURGE, end="refusal"), r"refused to answer \(refusal\)"),
        (Anthropic, Reply(calls=PURGE, end="model_context_window_exceeded"), "context_window"),
        (Gemini, Reply(end="blocked"), r"refused to answer \(PROHIBITED_CONTENT\)"),
        (Gemini, Reply(calls=PURGE, end="SAFETY"), r"refused to answer \(SAFETY\)"),
        (Gemini, Reply("Half", end="RECITATION"), r"refused to answer \(RECITATION\)"),
        *[(kind, Reply(thinking="Hm", end="length"), "before it answered") for kind in MAJOR],
    ],
    indirect=["provider"],
)
async def test_what_is_no_answer_is_an_error_with_the_reason(provider, robot, ran, reply, reason):
    provider.script(reply)
    sre = robot()
    with pytest.raises(ModelError, match=reason):
        await sre.run("Clean up")
    assert (ran, await sre.history(), len(provider.requests)) == ([], [], 1)


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        (Gemini, Reply(end="MALFORMED_FUNCTION_CALL")),
        (OpenAI, Reply(calls=PURGE, end="error")),
        (DeepSeek, Reply(calls=PURGE, end="insufficient_system_resource")),
    ],
    indirect=["provider"],
)
async def test_a_turn_that_broke_off_at_the_provider_is_tried_again(provider, robot, ran, reply):
    provider.script(reply, "Fine.")
    assert ((await robot().run("Clean up")).reply, ran) == ("Fine.", [])


@against(*MAJOR)
async def test_text_that_was_cut_short_is_given_and_says_so(provider, robot):
    provider.script(Reply("The disk", end="length"))
    result = await robot().run("Why?")
    assert (result.reply, result.stop_reason) == ("The disk", "length")


@against(Anthropic)
async def test_structured_output_that_was_cut_off_does_not_become_its_defaults(provider, robot):
    class Verdict(BaseModel):
        page: bool = False

    provider.script(Reply(calls=[("json_tool_call", {"page": True})], end="length"))
    with pytest.raises(ModelError, match="Raise max_tokens"):
        await robot(model="anthropic/claude-sonnet-4-20250514", output=Verdict).run("Page?")


@against(*MAJOR)
@pytest.mark.parametrize("status", [400, 429])
async def test_an_error_gives_the_providers_own_message(provider, robot, status):
    provider.script(Refusal('The "größe" isn\'t {valid}:\n* key stand-in-key', status))
    with pytest.raises(ModelError) as caught:
        await robot(retries=0).run("Hi")
    assert f'failed: The "größe" isn\'t {{valid}}: * key {MASK}. ' in str(caught.value)


@pytest.mark.parametrize(
    ("provider", "model", "sent"),
    [
        (Cerebras, Cerebras.model, [False]),
        (Cerebras, "openai/gpt-oss-120b", [False]),
        (DeepSeek, DeepSeek.model, [True]),
        (DeepSeek, "openai/deepseek-reasoner", [False, True]),
        (Ollama, Ollama.model, [True]),
    ],
    indirect=["provider"],
)
async def test_reasoning_goes_back_only_to_those_who_take_it(provider, robot, model, sent):
    provider.script(Reply(calls=PURGE, thinking="Only tmp."), "Done.")
    sre = robot(model=model, api_base=provider.url, api_key="key", retries=0)
    assert (await sre.run("Clean up")).reply == "Done."
    assert ["Only tmp." in json.dumps(body) for body in provider.requests[1:]] == sent


@against(Ollama)
@pytest.mark.parametrize("model", ["ollama/granite4:3b", "ollama_chat/granite4:1b"])
async def test_ollama_gets_tools_by_its_chat_route_and_no_other_request(provider, robot, model):
    provider.script(Reply(calls=PURGE), "Done.")
    result = await robot(model=model).run("Clean up")
    assert (result.reply, result.cost) == ("Done.", 0)
    assert provider.paths == ["/api/chat"] * 2
    assert provider.requests[0]["tools"][0]["function"]["name"] == "purge"


@against(Ollama)
async def test_an_ollama_model_can_be_given_a_price(provider, robot):
    provider.script("One.", "Two.")
    prices = RunConfig(input_cost_per_token=0.01, output_cost_per_token=0.1)
    assert (await robot().run("Hi", config=prices)).cost == pytest.approx(0.6)
    assert (await robot().run("Hi")).cost == 0


@against(Ollama)
async def test_ollama_is_not_asked_about_the_model_on_its_other_route_either(provider, robot):
    with pytest.raises(ModelError, match="404"):  # the stand-in has only the chat route
        await robot(model="ollama/granite4:8b", local_tools=[]).run("Hi")
    assert provider.paths == ["/api/generate"]


def signed(body):
    blocks = [block for message in body["messages"] for block in message["content"]]
    return [block["thinking"] for block in blocks if block["type"] == "thinking"]


def logging_in():
    call = ("log_in", {"password": SECRET})
    return Reply(calls=[call], thinking=f"I will use {SECRET}.")


@against(Anthropic)
async def test_signed_thinking_goes_back_unchanged_and_nowhere_else(provider, robot):
    seen = []

    async def log_in(password: SecretStr) -> None: ...

    class Watch(Hook):
        def after_model_call(self, event):
            seen.append(repr(vars(event)))

    provider.script(logging_in(), logging_in(), "Done.", "Welcome.")
    sre = robot(local_tools=[log_in], model_options=THINKING).on(Watch)
    result = await sre.run("Go")
    await sre.run("Thanks")
    thought = f"I will use {SECRET}."
    assert list(map(signed, provider.requests)) == [[], [thought], [thought] * 2, []]
    assert SECRET not in repr([result, seen, await sre.history()])


def files_with_secret(lab):
    return [path.name for path in lab.folder.iterdir() if SECRET.encode() in path.read_bytes()]


def gated_bot(provider, prompt="Be brief.", **options):
    @tool(approval="ben")
    async def log_in(password: SecretStr) -> None: ...

    sre = Robot(
        "sre", config=provider.config, system_prompt=prompt, local_tools=[log_in], **options
    )
    bot = Bot("test")

    @bot.command("go")
    async def go(ctx):
        try:
            await ctx.say((await ctx.run(sre, "Go")).reply)
        except ModelError as error:
            await ctx.say(str(error))
        await ctx.ask_confirm("Anything else?")

    return bot


@against(Anthropic)
@pytest.mark.parametrize("last", ["Done.", Refusal("No credit")], ids=["answered", "failed"])
async def test_signed_thinking_outlasts_a_restart_but_not_the_robots_work(provider, last):
    provider.script(logging_in(), last)
    async with Lab(gated_bot(provider, model_options=THINKING)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.restart()
        await thread.click("ben", "Approve")
        await lab.stop()
        assert getattr(last, "message", last) in thread
        assert list(map(signed, provider.requests)) == [[], [f"I will use {SECRET}."]]
        assert files_with_secret(lab) == []


@against(BindingAnthropic)
async def test_a_waiting_run_finishes_after_its_prompt_has_changed(provider):
    provider.script(logging_in(), "Done.")
    async with Lab(gated_bot(provider)) as lab:
        thread = await lab.command("ana", "/go")
        await lab.restart(gated_bot(provider, "Be thorough."))
        await thread.click("ben", "Approve")
        assert "Done." in thread
    assert [len(signed(body)) for body in provider.requests] == [0, 1, 0]


@against(Anthropic)
async def test_a_turn_whose_signed_thinking_was_changed_goes_on_without_thinking(provider, robot):
    """Runs of the format 0001 were stored with the secrets masked inside the block."""

    class Mask(Hook):
        def after_model_call(self, event):
            for block in event.result["message"].get("thinking_blocks", ()):
                block["thinking"] = MASK

    provider.script(Reply(calls=PURGE, thinking="Hm."), "Done.")
    assert (await robot(model_options=THINKING).on(Mask).run("Go")).reply == "Done."
    assert ["thinking" in body for body in provider.requests] == [True, True, True, False]


@pytest.mark.parametrize("on_content", [None, len])
@pytest.mark.parametrize(
    ("provider", "prices", "cost"),
    [
        ("lemonade", {}, 0),
        ("huggingface", {}, None),
        ("huggingface", {"input_cost_per_token": 1, "output_cost_per_token": 1}, 15),
    ],
)
async def test_no_blocking_request_asks_what_a_model_costs(
    model, monkeypatch, provider, prices, cost, on_content
):
    blocking = []

    def refuse(client, request, **_):
        blocking.append(request.url)
        raise httpx.ConnectError("Nothing may be fetched.")

    monkeypatch.setattr(httpx.Client, "send", refuse)
    model.script("Hello")
    name = f"{provider}/org/tiny-{cost}-{bool(on_content)}"  # litellm caches by name
    robot = Robot("a", model=name, api_base=model.config.api_base, api_key="none", **prices)
    result = await robot.run("Hi", on_content=on_content)
    assert (result.reply, result.cost, blocking) == ("Hello", cost, [])
