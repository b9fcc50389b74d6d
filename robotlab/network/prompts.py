"""Templates over a run's results: a task's `prompt` and an approval's text."""

from collections import ChainMap
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


@cache
def _environment() -> "Environment":
    from jinja2 import StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)


class Prompt:
    """Sees `message`, `input`, `params` and `results`, and each result and parameter by name."""

    def __init__(self, source: str) -> None:
        from jinja2 import TemplateSyntaxError, meta

        try:
            self._names = meta.find_undeclared_variables(_environment().parse(source))
            self._template = _environment().from_string(source)
        except TemplateSyntaxError as error:
            raise ValueError(f"{source!r} is not a valid template: {error.message}") from None

    def render(self, input: str, params: Mapping[str, Any], results: Mapping[str, Any]) -> str:
        fixed = {"input": input, "params": params, "results": results}
        fixed["message"] = results["run_params"]["message"]
        known = ChainMap[str, Any](fixed, results, params)  # type: ignore[arg-type]
        # Only what the template names is copied, so a long run costs no more per task.
        return self._template.render({name: known[name] for name in self._names if name in known})
