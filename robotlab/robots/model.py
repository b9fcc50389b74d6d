"""One call to a model, through litellm, with our own retries inside a real deadline."""

import asyncio
import copy
import functools
import importlib
import os
import random
import re
import threading
import warnings
from collections.abc import Awaitable, Callable
from typing import Any, TypeAlias, TypedDict

from robotlab.calling import call
from robotlab.cancellation import is_cancelled
from robotlab.durations import format_duration, seconds
from robotlab.errors import Cancelled
from robotlab.ids import new_id
from robotlab.robots.errors import ModelError
from robotlab.robots.masking import scrub
from robotlab.run_config import RunConfig

#: A chat message in OpenAI's format, which litellm translates for other providers.
Message: TypeAlias = dict[str, Any]

# Without these litellm downloads tables when it is imported, and loads any .env file it finds.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY_DISABLED": "true",
    "LITELLM_MODE": "PRODUCTION",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
_PASSED_ON = (
    "model",
    "api_base",
    "api_key",
    "temperature",
    "top_p",
    "top_k",
    "max_tokens",
    "presence_penalty",
    "frequency_penalty",
    "stop",
    "input_cost_per_token",
    "output_cost_per_token",
)
_REMEDIES = {
    401: "Check api_key, or the provider's key in the environment.",
    403: "Check that the key may use this model.",
    404: "Check the model's name and api_base.",
    429: "Try again later, or raise the limit at the provider.",
}
_LONGEST_PAUSE = 30.0


class Turn(TypedDict):
    message: Message
    stop_reason: str | None
    input_tokens: int
    output_tokens: int
    #: None when the model's price is unknown.
    cost: float | None


class ContextTooLong(ModelError):
    """The messages do not fit the model's context window."""


_loading = threading.Lock()
_litellm: Any = None


async def warm_up() -> None:
    """Load litellm, which takes seconds, off the event loop. Otherwise the first call does."""
    if _litellm is None:
        await call(_load)


def _load() -> None:
    global _litellm
    with _loading:
        if _litellm is not None:
            return
        for name, value in _OFFLINE.items():
            os.environ.setdefault(name, value)
        # About litellm's own types, printed at the first stream. No user can act on it.
        warnings.filterwarnings("ignore", "Item .* 'ChatCompletion.* `ReadOnly`", UserWarning)
        litellm: Any = importlib.import_module("litellm")
        litellm.disable_hf_tokenizer_download = True
        litellm.suppress_debug_info = True
        # A first call and a first stream load still more. These two send nothing.
        importlib.import_module("openai.resources.chat")
        hello = [{"role": "user", "content": "hello"}]
        litellm.completion(model="openai/gpt-4o", messages=hello, mock_response="hello")
        litellm.token_counter(model="openai/gpt-4o", messages=hello)
        _litellm = litellm


async def complete(
    config: RunConfig,
    messages: list[Message],
    *,
    tools: list[dict[str, Any]],
    output: type | None,
    on_content: Callable[[str], Awaitable[None]] | None,
) -> Turn:
    """Get the model's next turn. Given `on_content`, it is streamed."""
    await warm_up()
    deadline = seconds(config.deadline or 0)
    request = {name: value for name in _PASSED_ON if (value := getattr(config, name)) is not None}
    if isinstance(config.stop, tuple):
        request["stop"] = list(config.stop)
    if tools:
        request["tools"] = tools
    if output:
        request["response_format"] = output
    # litellm's own retries differ by provider, and its timeout is not a deadline.
    request = {**(config.model_options or {}), **request, "max_retries": 0, "timeout": deadline}
    attempts = _Attempts(config, request, messages, on_content)
    limit = asyncio.timeout(deadline)
    try:
        async with limit:
            return await attempts.until(asyncio.get_running_loop().time() + deadline)
    except TimeoutError:
        if not limit.expired():
            raise
    raise ModelError(
        f"The model {config.model} did not finish within {format_duration(deadline)}. "
        "Check that it is up, or raise deadline=."
    )


class _Attempts:
    def __init__(
        self,
        config: RunConfig,
        request: dict[str, Any],
        messages: list[Message],
        on_content: Callable[[str], Awaitable[None]] | None,
    ) -> None:
        self._config = config
        self._request = request
        self._messages = messages
        self._on_content = on_content
        self._count = 0
        self._text_was_shown = False
        self._callback_error: Exception | None = None

    async def until(self, end: float) -> Turn:
        pause = seconds(self._config.retry_delay or 0)
        while True:
            if is_cancelled():
                raise Cancelled("the run was cancelled")
            self._count += 1
            try:
                return await self._attempt()
            except Exception as error:
                if error is self._callback_error:
                    raise
                wait = max(_retry_after(error), pause * random.uniform(0.75, 1))
                if (
                    not _may_pass(error)
                    or self._count > (self._config.retries or 0)
                    or self._text_was_shown  # a second try would show it again
                    or asyncio.get_running_loop().time() + wait >= end
                ):
                    # Not chained: litellm's error carries the request, and may quote the key.
                    raise self._explain(error) from None
            await asyncio.sleep(wait)
            pause = min(pause * 2, _LONGEST_PAUSE)

    async def _attempt(self) -> Turn:
        # Some providers' adapters change the messages they are given.
        messages = copy.deepcopy(self._messages)
        send = functools.partial(_litellm.acompletion, messages=messages, **self._request)
        if self._on_content is None:
            response = await send()
            return _turn(response, response._hidden_params.get("response_cost"))
        chunks = []
        stream = await send(stream=True, stream_options={"include_usage": True})
        try:
            async for chunk in stream:
                chunks.append(chunk)
                if chunk.choices and (text := chunk.choices[0].delta.content):
                    self._text_was_shown = True
                    try:
                        await self._on_content(text)
                    except Exception as error:
                        self._callback_error = error
                        raise
        finally:
            await stream.aclose()  # or the request would run on
        response = _litellm.stream_chunk_builder(chunks, messages=messages)
        return _turn(response, getattr(getattr(chunks[-1], "usage", None), "cost", None))

    def _explain(self, error: Exception) -> ModelError:
        said = re.sub(r"litellm\.\w+: ", "", str(error)).strip().partition("\n")[0]
        said = scrub(said, [self._config.api_key or ""])[:500].rstrip(". ")
        tries = f" after {self._count} tries" if self._count > 1 else ""
        failed = f"The model {self._config.model} failed{tries}: {said or type(error).__name__}."
        if isinstance(error, _litellm.ContextWindowExceededError):
            return ContextTooLong(f"{failed} Shorten the message or the tools' results.")
        other = "Check that it is up, and api_base." if _may_pass(error) else "Check its settings."
        return ModelError(f"{failed} {_REMEDIES.get(_status(error), other)}")


def _turn(response: Any, cost: float | None) -> Turn:
    choice = response.choices[0]
    given = choice.message.model_dump(mode="json", exclude_none=True)
    message: Message = {"role": "assistant", "content": given.get("content") or ""}
    # Some providers want their reasoning back with the tools' results. It is never the reply.
    for key in ("tool_calls", "reasoning_content", "thinking_blocks"):
        if given.get(key):
            message[key] = given[key]
    ids = set()
    for tool_call in message.get("tool_calls", ()):
        tool_call.pop("index", None)
        if not tool_call.get("id") or tool_call["id"] in ids:  # as some local servers send them
            tool_call["id"] = new_id("call_")
        ids.add(tool_call["id"])
    usage = getattr(response, "usage", None)
    return Turn(
        message=message,
        stop_reason=choice.finish_reason,
        input_tokens=getattr(usage, "prompt_tokens", 0),
        output_tokens=getattr(usage, "completion_tokens", 0),
        cost=cost,
    )


def _status(error: Exception) -> int:
    if "Missing credentials" in str(error):  # which litellm reports as a server error
        return 401
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else 0


def _may_pass(error: Exception) -> bool:
    """litellm reports a refused connection and a cut stream as server errors."""
    return _status(error) in (408, 409, 429) or _status(error) >= 500


def _retry_after(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    try:
        return float(headers.get("retry-after", 0))
    except ValueError:  # a date, which model providers do not send
        return 0.0
