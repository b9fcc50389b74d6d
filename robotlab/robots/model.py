"""One call to a model, through litellm, with our own retries inside a real deadline."""

import asyncio
import importlib
import os
import random
import threading
import warnings
from collections.abc import Awaitable, Callable
from typing import Any

from robotlab.backoff import backoff
from robotlab.calling import call
from robotlab.cancellation import is_cancelled
from robotlab.durations import format_duration, seconds
from robotlab.errors import Cancelled
from robotlab.members.run_config import RunConfig
from robotlab.robots.errors import ModelError
from robotlab.robots.providers import Request, keep_to_its_table, message_of
from robotlab.robots.turn import Message, Turn, TurnReader, UnusableTurn, listen_to
from robotlab.secrets import scrub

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
_LONGEST_DELAY = 30.0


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
        # About litellm's own types, printed when it first uses them. No user can act on it.
        warnings.filterwarnings("ignore", "Items? .* on TypedDict .* `ReadOnly`", UserWarning)
        litellm: Any = importlib.import_module("litellm")
        litellm.disable_hf_tokenizer_download = True
        litellm.suppress_debug_info = True
        # A first call and a first stream load still more. These two send nothing.
        importlib.import_module("openai.resources.chat")
        hello = [{"role": "user", "content": "hello"}]
        litellm.completion(model="openai/gpt-4o", messages=hello, mock_response="hello")
        litellm.token_counter(model="openai/gpt-4o", messages=hello)
        listen_to(litellm)
        keep_to_its_table(litellm)
        _litellm = litellm


async def takes_images(config: RunConfig) -> bool:
    if config.vision is not None or not config.model:
        return bool(config.vision)
    await warm_up()
    # Not `supports_vision`, which may ask a server and block the event loop meanwhile.
    names = config.model, config.model.partition("/")[2]
    return any(_litellm.model_cost.get(name, {}).get("supports_vision") for name in names)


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
    attempts = _Attempts(config, Request(_litellm, request, messages), on_content)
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
        request: Request,
        on_content: Callable[[str], Awaitable[None]] | None,
    ) -> None:
        self._config = config
        self._request = request
        self._on_content = on_content
        self._count = 0
        self._text_was_shown = False
        self._callback_error: Exception | None = None

    async def until(self, end: float) -> Turn:
        first = seconds(self._config.retry_delay or 0)
        while True:
            if is_cancelled():
                raise Cancelled("the run was cancelled")
            self._count += 1
            try:
                return await self._attempt()
            except Exception as error:
                if error is self._callback_error:
                    raise
                if _status(error) == 400 and self._request.adapt_to(message_of(error)):
                    self._count -= 1  # this is another request, and no retry
                    continue
                delay = backoff(self._count, first=first, longest=max(first, _LONGEST_DELAY))
                wait = max(_retry_after(error), delay * random.uniform(0.75, 1))
                if (
                    not _may_pass(error)
                    or self._count > (self._config.retries or 0)
                    or self._text_was_shown  # a second try would show it again
                    or asyncio.get_running_loop().time() + wait >= end
                ):
                    # Not chained: litellm's error carries the request, and may quote the key.
                    raise self._explain(error) from None
            await asyncio.sleep(wait)

    async def _attempt(self) -> Turn:
        arguments, reader = self._request.arguments(), TurnReader(_litellm, str(self._config.model))
        if self._on_content is None:
            with reader.listening():
                response = await _litellm.acompletion(**arguments)
            return reader.read(response, response._hidden_params.get("response_cost"))
        chunks = []
        stream = await _litellm.acompletion(
            **arguments, stream=True, stream_options={"include_usage": True}
        )
        reader.watch(stream)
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
        return reader.read_chunks(chunks, arguments["messages"])

    def _explain(self, error: Exception) -> ModelError:
        said = scrub(message_of(error), [self._config.api_key or ""])[:500].rstrip(". ")
        tries = f" after {self._count} tries" if self._count > 1 else ""
        failed = f"The model {self._config.model} failed{tries}: {said or type(error).__name__}."
        if isinstance(error, UnusableTurn):
            return ModelError(f"{failed} {error.remedy}")
        if isinstance(error, _litellm.ContextWindowExceededError):
            return ContextTooLong(f"{failed} Shorten the message or the tools' results.")
        other = "Check that it is up, and api_base." if _may_pass(error) else "Check its settings."
        return ModelError(f"{failed} {_REMEDIES.get(_status(error), other)}")


def _status(error: Exception) -> int:
    if "Missing credentials" in str(error):  # which litellm reports as a server error
        return 401
    status = getattr(error, "status_code", None)
    return status if isinstance(status, int) else 0


def _may_pass(error: Exception) -> bool:
    """litellm reports a refused connection and a cut stream as server errors."""
    if isinstance(error, UnusableTurn):
        return error.may_pass
    return _status(error) in (408, 409, 429) or _status(error) >= 500


def _retry_after(error: Exception) -> float:
    headers = getattr(error, "litellm_response_headers", None) or {}
    try:
        return float(headers.get("retry-after", 0))
    except ValueError:  # a date, which model providers do not send
        return 0.0
