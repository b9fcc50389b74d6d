"""Reading a model's response: what it said, and whether it got to the end of it."""

import contextlib
import json
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias, TypedDict

from robotlab.ids import new_id
from robotlab.scope import current_scope

#: A chat message in OpenAI's format, which litellm translates for other providers.
Message: TypeAlias = dict[str, Any]

#: Providers' words for a turn that went wrong on their side. litellm calls them all "stop".
_FAILURES = {
    "error",
    "network_error",
    "insufficient_system_resource",
    "malformed_function_call",
    "malformed_model_output",
    "malformed_response",
    "malformed_tool_use",
    "missing_thought_signature",
    "too_many_tool_calls",
    "unexpected_tool_call",
}
_on_response: ContextVar[Callable[[Any], None]] = ContextVar("on_response")


class Turn(TypedDict):
    message: Message
    stop_reason: str | None
    input_tokens: int
    output_tokens: int
    #: None when the model's price is unknown.
    cost: float | None


class UnusableTurn(Exception):
    """The provider answered with success, but the turn is no answer and must run no tool."""

    def __init__(self, cause: str, remedy: str, *, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.remedy = remedy
        self.may_pass = may_pass


def listen_to(litellm: Any) -> None:
    """Have litellm show the body of each response to the `TurnReader` that waits for it."""

    def on_response(kwargs: dict[str, Any], **_: Any) -> None:
        with contextlib.suppress(LookupError, TypeError, ValueError):  # not our call, or no JSON
            _on_response.get()(json.loads(kwargs["original_response"]))

    hook = litellm.integrations.custom_logger.CustomLogger()
    hook.log_post_api_call = on_response
    litellm.input_callback.append(hook)


class TurnReader:
    """Reads one response. It looks at what the provider sent as well as at litellm's version.

    litellm reports "tool_calls" for some turns that were cut off, and drops some refusals or gives
    them as the answer.
    """

    def __init__(self, litellm: Any, model: str) -> None:
        self._litellm = litellm
        self._model = model
        self._reason: str | None = None
        self._refusal = ""

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        """Round a call that is not streamed, so that the hook of `listen_to` finds this reader."""
        token = _on_response.set(self._note)
        try:
            yield
        finally:
            _on_response.reset(token)

    def watch(self, stream: Any) -> None:
        """litellm has no hook for a stream's own events, so wrap the method that gets them."""
        if hasattr(stream.completion_stream, "chunk_parser"):
            owner, name = stream.completion_stream, "chunk_parser"
        else:
            owner, name = stream, "chunk_creator"
        translate: Callable[..., Any] = getattr(owner, name)

        def noting(chunk: Any) -> Any:
            self._note(chunk)
            return translate(chunk)

        setattr(owner, name, noting)

    def read_chunks(self, chunks: list[Any], messages: list[Message]) -> Turn:
        begun = set()
        for chunk in chunks:
            for call in _field(chunk, "choices", 0, "delta", "tool_calls") or ():
                if call.index not in begun:
                    # Ollama's call without arguments has no id, and litellm would leave it out.
                    call.id = call.id or new_id("call_")
                    begun.add(call.index)
        response = self._litellm.stream_chunk_builder(chunks, messages=messages)
        return self.read(response, _field(chunks[-1], "usage", "cost"))

    def read(self, response: Any, cost: float | None) -> Turn:
        sent = _field(response, "usage", "prompt_tokens") or 0
        received = _field(response, "usage", "completion_tokens") or 0
        # A turn that cannot be used is paid for too.
        current_scope().count_model_call(self._model, (sent, received), cost)
        if not response.choices:
            raise UnusableTurn("it gave no answer", "Try again.", may_pass=True)
        choice = response.choices[0]
        message = _message(choice.message.model_dump(mode="json", exclude_none=True))
        return Turn(
            message=message,
            stop_reason=self._stop_reason(choice, message),
            input_tokens=sent,
            output_tokens=received,
            cost=cost,
        )

    def _note(self, sent: Any) -> None:
        self._refusal += "".join(filter(None, _refusals(sent)))
        self._reason = (
            _field(sent, "choices", 0, "finish_reason")
            or _field(sent, "done_reason")
            or _field(sent, "stop_reason")
            or _field(sent, "delta", "stop_reason")
            or self._reason
        )

    def _stop_reason(self, choice: Any, message: Message) -> str:
        """Raises `UnusableTurn` unless the turn is whole, or is text that was only cut short."""
        details = _field(choice, "provider_specific_fields")
        own_words = _field(details, "native_finish_reason") or self._reason or choice.finish_reason
        reasons = {choice.finish_reason, self._litellm.Choices(own_words).finish_reason}
        refusal = (
            _field(choice, "message", "refusal") or self._refusal or _field(details, "block_reason")
        )
        if refusal or "content_filter" in reasons:
            cause = f"it refused to answer ({refusal or own_words})"
            raise UnusableTurn(cause, "Reword the request, or use another model.")
        if own_words.lower() in _FAILURES:
            raise UnusableTurn(f"its answer broke off ({own_words})", "Try again.", may_pass=True)
        if "length" not in reasons:
            return str(choice.finish_reason)
        remedy = "Raise max_tokens, or shorten the conversation."
        if message.get("tool_calls"):
            # The call's arguments may be valid and still not be all that the model meant.
            cause = f"it ran out of tokens in a tool call ({own_words}), so no tool was run"
            raise UnusableTurn(cause, remedy)
        if not message["content"].strip():
            raise UnusableTurn(f"it ran out of tokens before it answered ({own_words})", remedy)
        return "length"


def _message(given: Message) -> Message:
    message: Message = {"role": "assistant", "content": given.get("content") or ""}
    # Some providers want their reasoning back with the tools' results. It is never the reply.
    for key in ("tool_calls", "reasoning_content"):
        if given.get(key):
            message[key] = given[key]
    # A block that is neither signed nor encrypted only repeats `reasoning_content`.
    blocks = [b for b in given.get("thinking_blocks", ()) if b.get("signature") or b.get("data")]
    if blocks and "tool_calls" in message:
        message["thinking_blocks"] = blocks
    ids = set()
    for tool_call in message.get("tool_calls", ()):
        tool_call.pop("index", None)
        if not tool_call.get("id") or tool_call["id"] in ids:  # as some local servers send them
            tool_call["id"] = new_id("call_")
        ids.add(tool_call["id"])
    return message


def _refusals(sent: Any) -> Iterator[str | None]:
    """The text of a refusal, in the forms of OpenAI's two APIs."""
    yield _field(sent, "choices", 0, "delta", "refusal")
    if _field(sent, "type") == "response.refusal.delta":
        yield _field(sent, "delta")
    if _field(sent, "object") == "response":
        for item in _field(sent, "output") or ():
            yield from (_field(part, "refusal") for part in _field(item, "content") or ())


def _field(value: Any, *path: str | int) -> Any:
    """What lies at this path through JSON data or objects, or None."""
    for step in path:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and value else None
        else:
            value = value.get(step) if isinstance(value, dict) else getattr(value, step, None)
    return value
