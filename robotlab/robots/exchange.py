"""From one message to its answer: model turns and tool calls, each a step of its own.

On a platform this is replayed from its top after every wait. All its state is therefore built
from the steps' results.
"""

import asyncio
import json
import re
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from robotlab.errors import Cancelled, UsageError
from robotlab.files import File
from robotlab.ids import new_id
from robotlab.members.hooks import HookEvent, run_hooks
from robotlab.members.results import RobotResult
from robotlab.robots.errors import LimitReached, ModelError
from robotlab.robots.history import History
from robotlab.robots.images import attach
from robotlab.robots.masking import has_secrets, mask
from robotlab.robots.model import ContextTooLong, complete
from robotlab.robots.tool_call import ToolAccess, ToolCall, parse_arguments
from robotlab.robots.tools import list_problems
from robotlab.robots.turn import Message, Turn
from robotlab.scope import SECRETS, current_scope
from robotlab.secrets import scrub

if TYPE_CHECKING:
    from pydantic import BaseModel

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
#: Among a model step's secrets, which are otherwise by call id, the key of its signed thinking.
_THINKING = "$thinking"


@dataclass(kw_only=True)
class Exchange(ToolAccess):
    history: History
    system_prompt: str
    output: "type[BaseModel] | None"
    images: Sequence[File] = ()

    _earlier: list[list[Message]] = field(default_factory=list)
    _messages: list[Message] = field(default_factory=list)
    _turns: list[Turn] = field(default_factory=list)
    _calls: list[dict[str, Any]] = field(default_factory=list)
    #: The secrets that each turn's step still holds.
    _secrets: list[dict[str, Any]] = field(default_factory=list)
    _rounds: int = 0
    _corrections: int = 0

    async def answer(self, message: str) -> RobotResult:
        scope = current_scope()
        scope.name_step(self.robot.name)
        start = await scope.step("read history", self._begin, idempotent=True)
        self._earlier = start["history"]
        self._messages.append({"role": "user", "content": message})
        try:
            while True:
                reply = await self._take_turn()
                if not reply.get("tool_calls") and (answer := self._read(reply["content"])):
                    break
        except (Exception, Cancelled):  # but not unwinding: the exchange is still to go on
            self._forget_all()
            raise
        self._forget_all()
        await scope.step(
            "save history",
            lambda: self.history.add(start["id"], self._messages, self.config.max_history or 0),
            idempotent=True,
        )
        text, value = answer
        return RobotResult(
            self.robot.name,
            text,
            value,
            tool_calls=self._calls,
            stop_reason=self._turns[-1]["stop_reason"] or "stop",
            input_tokens=sum(turn["input_tokens"] for turn in self._turns),
            output_tokens=sum(turn["output_tokens"] for turn in self._turns),
            cost=self._cost(),
            duration=scope.clock.now() - start["at"],
        )

    async def _begin(self) -> dict[str, Any]:
        now = current_scope().clock.now()
        return {"id": new_id("x"), "at": now, "history": await self.history.exchanges()}

    async def _take_turn(self) -> Message:
        """Call the model, and then the tools that it asks for."""
        self._check_budgets(needs_more=True)
        scope = current_scope()
        turn_number = len(self._turns) + 1
        record = await scope.step(
            f"model {turn_number}", self._call_model, kind="model", idempotent=True
        )
        turn: Turn = record["turn"]
        unmasked: dict[str, Any] = dict(record[SECRETS])
        self._turns.append(turn)
        self._secrets.append(unmasked)
        self._messages.append(turn["message"])
        calls = turn["message"].get("tool_calls", [])

        async def make(number: int, call: dict[str, Any]) -> dict[str, Any]:
            name = call["function"].get("name") or ""
            given = unmasked.get(call["id"], parse_arguments(call["function"].get("arguments")))
            try:
                made = await scope.step(
                    f"tool {turn_number}.{number} {name[:64]}",
                    ToolCall(self, name, given).make,
                    kind="tool",
                    idempotent=True,
                )
            except (Exception, Cancelled):  # but not unwinding: that call is still to be made
                self._forget(turn_number, call["id"])
                raise
            self._forget(turn_number, call["id"])
            return made

        self._check_budgets(needs_more=bool(calls))
        self._count_round(calls)
        outcomes = await _all([make(number, call) for number, call in enumerate(calls, 1)])
        for call, made in zip(calls, outcomes, strict=True):
            self._calls.append(made)
            self.refusals[made["name"]] += made["status"] == "refused"
            self._messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": made["result"]}
            )
        return turn["message"]

    def _forget(self, turn_number: int, *keys: str) -> None:
        turn, secrets = self._turns[turn_number - 1], self._secrets[turn_number - 1]
        if [secrets.pop(key) for key in keys if key in secrets]:
            current_scope().amend(f"model {turn_number}", {"turn": turn, SECRETS: dict(secrets)})

    def _forget_all(self) -> None:
        for turn_number, secrets in enumerate(self._secrets, 1):
            self._forget(turn_number, *secrets)

    def _with_thinking(self, messages: list[Message]) -> list[Message]:
        """Put the signed thinking that is kept as a secret back, once the hooks have looked."""
        blocks = {
            _first_call(turn["message"]): secrets[_THINKING]
            for turn, secrets in zip(self._turns, self._secrets, strict=True)
            if _THINKING in secrets
        }
        return [
            {**message, "thinking_blocks": found}
            if (found := blocks.get(_first_call(message)))
            else message
            for message in messages
        ]

    async def _call_model(self) -> dict[str, Any]:
        """The turn with its secrets masked, and apart from it the parts that held them."""
        unmasked: dict[str, Any] = {}

        async def work(event: HookEvent) -> Turn:
            current_scope().name_step(event.config.model)
            turn = await complete(
                event.config,
                await attach(self._with_thinking(event.messages), self.images),
                tools=[tool.definition() for tool in self.tools.values()],
                output=self.output,
                on_content=self.config.on_content,
            )
            unmasked.clear()
            unmasked.update(self._mask(turn["message"]))
            return turn

        system = [{"role": "system", "content": self.system_prompt}] if self.system_prompt else []
        while True:
            earlier = [message for exchange in self._earlier for message in exchange]
            try:
                turn = await run_hooks(
                    "model_call",
                    self.hooks,
                    work,
                    robot=self.robot,
                    messages=[dict(message) for message in (*system, *earlier, *self._messages)],
                    tools=list(self.tools),
                    config=self.config,
                )
                return {"turn": _as_turn(turn), SECRETS: unmasked}
            except ContextTooLong:
                # Otherwise a conversation that outgrew the model would be broken for good.
                if not self._earlier:
                    raise
                self._earlier = self._earlier[(len(self._earlier) + 1) // 2 :]

    def _mask(self, message: Message) -> dict[str, Any]:
        """Take the secrets out of a turn. Returns the true form of each part that is needed."""
        unmasked: dict[str, Any] = {}
        secrets: list[str] = []
        for call in message.get("tool_calls", ()):
            function = call["function"]
            given = parse_arguments(function.get("arguments"))
            shown, found = mask(given or {}, self.schema_of(function.get("name") or ""))
            # What is not JSON cannot be searched for secrets, and providers refuse to take it back.
            function["arguments"] = json.dumps(shown, ensure_ascii=False)
            if found or given is None:
                unmasked[call["id"]] = given
            secrets += found
        # Signed thinking cannot be masked, and may name a secret in any turn.
        tools = (self.attached | self.tools).values()
        if "thinking_blocks" in message and any(has_secrets(tool.schema) for tool in tools):
            unmasked[_THINKING] = message.pop("thinking_blocks")
            message.pop("reasoning_content", None)  # the same text
        for key in message.keys() - {"role", "tool_calls"}:
            message[key] = scrub(message[key], secrets)
        return unmasked

    def _read(self, text: str) -> tuple[str, Any] | None:
        """The answer as text and as a value; or None, once the model is told to correct it."""
        if self.output is None:
            return text, text
        from pydantic import ValidationError

        if self._turns[-1]["stop_reason"] == "length":
            # What is left may well fit the schema: Anthropic gives {} for it.
            raise self._no_output("it was cut off", "Raise max_tokens.")
        if fenced := _FENCED.fullmatch(text.strip()):
            text = fenced[1].strip()
        try:
            return text, self.output.model_validate_json(text)
        except ValidationError as error:
            problems = list_problems(error)
        self._corrections += 1
        if self._corrections > (self.config.retries or 0):
            raise self._no_output(problems, "Simplify it, or use a stronger model.")
        complaint = f"That does not fit the schema ({problems}). Answer again, with only the JSON."
        self._messages.append({"role": "user", "content": complaint})
        return None

    def _no_output(self, cause: str, remedy: str) -> ModelError:
        wanted = self.output and self.output.__name__
        return ModelError(
            f"The model {self.config.model} gave no valid {wanted} ({cause}). {remedy}"
        )

    def _count_round(self, calls: list[Any]) -> None:
        self._rounds += bool(calls)
        if self._rounds > (limit := self.config.max_tool_rounds or 0):
            raise LimitReached(
                f"{self.robot.name} still wanted tools after {limit} rounds of them. "
                "Raise max_tool_rounds if the job needs more."
            )

    def _check_budgets(self, *, needs_more: bool) -> None:
        tokens = sum(turn["input_tokens"] + turn["output_tokens"] for turn in self._turns)
        for name, spent in (("token_budget", tokens), ("cost_budget", self._cost())):
            if (budget := getattr(self.config, name)) is None:
                continue
            if spent is None:
                raise UsageError(
                    f"{self.robot.name} has a cost_budget, but the price of {self.config.model} "
                    "is unknown. Set input_cost_per_token and output_cost_per_token."
                )
            if spent > budget or (needs_more and spent == budget):
                raise LimitReached(
                    f"{self.robot.name} has used up its {name} ({spent:.10g} of {budget:.10g}). "
                    "Raise it if the job needs more."
                )

    def _cost(self) -> float | None:
        known = [turn["cost"] for turn in self._turns if turn["cost"] is not None]
        return sum(known) if len(known) == len(self._turns) else None


async def _all(calls: list[Awaitable[Any]]) -> list[Any]:
    """Like `gather`, but a failure leaves no other call running unwatched."""
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    failures = [outcome for outcome in outcomes if isinstance(outcome, BaseException)]
    if failures:  # unwinding and cancellation come before errors
        raise min(failures, key=lambda failure: isinstance(failure, Exception))
    return outcomes


def _first_call(message: Message) -> str | None:
    return next((call["id"] for call in message.get("tool_calls") or ()), None)


def _as_turn(result: Any) -> Any:
    """A hook may answer in the model's place with plain text."""
    if not isinstance(result, str | None):
        return result
    message = {"role": "assistant", "content": result or ""}
    return Turn(message=message, stop_reason="stop", input_tokens=0, output_tokens=0, cost=0.0)
