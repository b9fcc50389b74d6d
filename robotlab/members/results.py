"""What a member, a task and a whole network give back."""

import json
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, Self

TaskStatus = Literal["done", "skipped", "failed", "rejected", "expired", "cancelled", "interrupted"]


@dataclass(frozen=True, slots=True)
class RobotResult:
    """One member's answer: a robot's, a person's or a function's.

    `value` is the answer as data: what a function returned, a robot's structured output, or
    else the text. `cost` is None when the model's price is unknown, which does not mean free.
    """

    robot_name: str
    last_text_content: str = ""
    value: Any = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    stop_reason: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    duration: float | None = None
    delegated_by: str | None = None

    @classmethod
    def of(cls, name: str, value: Any, duration: float | None = None) -> "RobotResult":
        """`value` as a result. If it is one already, a duration of its own stands."""
        if not isinstance(value, RobotResult):
            return cls(name, as_text(value), value, duration=duration)
        timed = duration is None or value.duration is not None
        return value if timed else replace(value, duration=duration)

    @property
    def reply(self) -> str:
        return self.last_text_content

    def to_dict(self) -> dict[str, Any]:
        data = {item.name: getattr(self, item.name) for item in fields(self)}
        if hasattr(self.value, "model_dump"):
            data["value"] = self.value.model_dump(mode="json")
        return data

    def __str__(self) -> str:
        return self.last_text_content


@dataclass(frozen=True, slots=True)
class FlowResult:
    """A network's outcome, and what passes through a member's `call`. Methods return a copy.

    `value` is the result of the last-declared task that finished with nothing finished after it,
    or after a halt the halting task's. `context` also has each result under its member's name,
    where that is unambiguous, and the parameters under "run_params".
    """

    value: Any = None
    context: Mapping[str, Any] = field(default_factory=dict)
    errors: Mapping[str, list[str]] = field(default_factory=dict)
    continues: bool = True
    activated_steps: frozenset[str] = frozenset()
    statuses: Mapping[str, TaskStatus] = field(default_factory=dict)

    def continue_with(self, value: Any) -> Self:
        return replace(self, value=value)

    def halt(self, value: Any = None) -> Self:
        return replace(self, value=self.value if value is None else value, continues=False)

    def with_context(self, key: str, value: Any) -> Self:
        # Inside a run the context is a ChainMap over the run's results. Copying only its top
        # layer keeps a long chain linear, and shows the scheduler what this task added.
        context = self.context.copy() if isinstance(self.context, ChainMap) else dict(self.context)
        context[key] = value
        return replace(self, context=context)

    def with_error(self, key: str, message: str) -> Self:
        return replace(self, errors={**self.errors, key: [*self.errors.get(key, []), message]})

    def activate(self, *names: str) -> Self:
        return replace(self, activated_steps=self.activated_steps.union(names))

    def __str__(self) -> str:
        return as_text(self.value)


def as_text(value: Any) -> str:
    """A value as the next robot or person should read it."""
    if value is None:
        return ""
    if isinstance(value, (dict, list, tuple)):
        try:
            return json.dumps(value, ensure_ascii=False, default=str)
        except (TypeError, ValueError):
            return str(value)
    return str(value)
