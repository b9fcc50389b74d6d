"""Where providers differ in ways that litellm leaves to its caller."""

import ast
import contextlib
import copy
import functools
import inspect
import json
import re
from typing import Any

from robotlab.robots.turn import Message

#: Those that take `reasoning_content` back, or whose adapter in litellm knows which models do.
_TAKE_REASONING = {
    "azure_ai",
    "dashscope",
    "deepseek",
    "fireworks_ai",
    "hosted_vllm",
    "minimax",
    "mistral",
    "moonshot",
    "ollama_chat",
    "openrouter",
    "together_ai",
    "zai",
}
#: Servers of local models, which litellm's table of prices does not list.
_FREE = {"lemonade", "ollama", "ollama_chat"}
_THINKING_OPTIONS = {"thinking", "reasoning_effort"}
_THINKING_REFUSED = re.compile(r"Invalid `(signature|data)`|cannot be modified|Expected `thinking`")
_LITELLM_PREFIX = re.compile(r"([\w.]+(Error|Exception|Timeout)\b[ :-]*|Error code: \d+ - )*")


def keep_to_its_table(litellm: Any) -> None:
    """Stop litellm from asking Ollama, Lemonade or huggingface.co what a model costs.

    It would block the event loop until they answer, and then say that the model is free.
    """
    # It has no setting for this. A release that renames the function must not stop every robot.
    look_up = getattr(litellm.utils, "_look_up_model_info", None)
    if look_up and "catalog_only" in inspect.signature(look_up).parameters:

        @functools.wraps(look_up)
        def in_the_table(*args: Any, **kwargs: Any) -> Any:
            return look_up(*args, **kwargs | {"catalog_only": True})

        litellm.utils._look_up_model_info = in_the_table


class Request:
    """The arguments of one call to litellm, in the form that the provider takes."""

    def __init__(self, litellm: Any, options: dict[str, Any], messages: list[Message]) -> None:
        self._options = dict(options)
        self._messages = messages
        provider, _, name = options["model"].partition("/")
        if provider == "ollama" and options.get("tools"):
            # On the other route litellm pastes the tools into the prompt and forces JSON, and
            # the model calls them without end.
            provider = "ollama_chat"
            self._options["model"] = f"{provider}/{name}"
            if options.get("api_base"):
                self._options["api_base"] = options["api_base"].removesuffix("/api/generate")
        if provider in _FREE:
            free = {"input_cost_per_token": 0.0, "output_cost_per_token": 0.0}
            entry = {"litellm_provider": provider, "mode": "chat", **free}
            litellm.model_cost.setdefault(self._options["model"], entry)
        self._left_out = set() if provider in _TAKE_REASONING else {"reasoning_content"}

    def arguments(self) -> dict[str, Any]:
        messages = [{k: v for k, v in m.items() if k not in self._left_out} for m in self._messages]
        # Some providers' adapters change the messages they are given.
        return {**self._options, "messages": copy.deepcopy(messages)}

    def adapt_to(self, complaint: str) -> bool:
        """Meet a provider's complaint about the reasoning. False if there is nothing to change."""
        held = {key for message in self._messages for key in message}
        # The prefix "openai/" does not say whose server is at api_base.
        if "reasoning_content" in complaint and "reasoning_content" in held & self._left_out:
            self._left_out.remove("reasoning_content")
            return True
        if "thinking" not in complaint or not _THINKING_REFUSED.search(complaint):
            return False
        # A signature also covers the prompt and the tools, which a deploy may change while a run
        # waits. Anthropic's remedy is to go on without the blocks, or else without thinking.
        if "thinking_blocks" in held - self._left_out:
            self._left_out.add("thinking_blocks")
            return True
        return bool([self._options.pop(name) for name in _THINKING_OPTIONS & self._options.keys()])


def message_of(error: Exception) -> str:
    """What the provider said, on one line, without its JSON or litellm's words round it."""
    text = re.split(r" Original exception: |\nTraceback ", str(error))[0]
    return " ".join(_unwrap(_LITELLM_PREFIX.sub("", text, count=1)).split())


def _unwrap(body: Any) -> str:
    if isinstance(body, bytes):
        return _unwrap(body.decode(errors="replace"))
    if isinstance(body, list) and body:
        return _unwrap(body[0])
    if isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        return _unwrap(inner)
    if isinstance(body, str) and body.lstrip().startswith(("{", "[", "b'", 'b"')):
        # litellm quotes a body as it came, or as Python prints its bytes or its data.
        for parse in (lambda text: json.JSONDecoder().raw_decode(text)[0], ast.literal_eval):
            with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return _unwrap(parse(body.strip()))
    return str(body)
