"""What a function's bytecode says that it will do, which a replay cannot find out by trying."""

import dis
import inspect
import re
from bisect import bisect_left
from collections import ChainMap
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import pairwise, takewhile
from types import CodeType, FrameType, FunctionType
from typing import Any

_ENDS = {"RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE"}
_ALWAYS_JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_ATTRIBUTES = {"LOAD_ATTR", "LOAD_METHOD"}
_CONSTANTS = {"LOAD_GLOBAL", "LOAD_DEREF"}
_MUTATORS = {"append", "add", "extend", "insert", "update", "setdefault", "pop", "remove", "clear"}
_PADDING = {"EXTENDED_ARG", "NOP", "TO_BOOL", "PUSH_NULL", "NOT_TAKEN"}
_UNKNOWN = object()


def approvals_in(function: Callable[..., Any]) -> list[str]:
    """How the text of each `ctx.approve` that it can reach begins: "" if that is not constant."""
    return list(_uses_in(function, None, "approve", set()))


def reads_place(function: Callable[..., Any]) -> bool:
    """Whether it can reach a `ctx.place`, which cannot wait for its value once it is read."""
    return bool(uses_as_loaded(function, "place"))


def uses_as_loaded(function: Callable[..., Any], attribute: str) -> tuple[str, ...]:
    """Searched for once, so a switch that the program sets later is not seen."""
    is_hashable = isinstance(function, Hashable)
    return _remembered(function if is_hashable else type(function).__call__, attribute)


@lru_cache(maxsize=1024)
def _remembered(function: Any, attribute: str) -> tuple[str, ...]:
    return tuple(sorted(_uses_in(function, None, attribute, set())))


def forget_functions() -> None:
    """Each keeps its module alive, which a reload may have replaced."""
    _remembered.cache_clear()


def approvals_after(frames: Iterable[FrameType]) -> list[str]:
    """The same, for those that lie ahead of where these frames are now."""
    found: list[str] = []
    for frame in frames:
        code = _code_of(frame.f_code)
        ahead = code.reachable(code.index_at(frame.f_lasti))
        found += _uses_at(code, ahead, frame.f_globals, frame.f_locals, "approve", set())
    return found


def is_cleaning_up(frame: FrameType) -> bool:
    """Whether it is in a `finally` or an `except` block: one that an exception leads to."""
    code = _code_of(frame.f_code)
    here = code.instructions[code.index_at(frame.f_lasti)]
    return (here.opname, here.positions) in code.only_after_exceptions


@lru_cache(maxsize=1024)
def sees_unwinding(code: CodeType, offset: int) -> bool:
    """Whether a `CancelledError` raised here leads to a `finally`, or an `except` that takes it."""
    parsed = dis.Bytecode(code)
    instructions = [one for one in parsed if one.opname not in _PADDING]
    handlers = list(parsed.exception_entries)  # type: ignore[attr-defined]
    while handler := next((one for one in handlers if one.start <= offset < one.end), None):
        handlers.remove(handler)
        offset = handler.target
        first, *rest = (one for one in instructions if one.offset >= offset)
        if first.opname != "PUSH_EXC_INFO" or rest[0].opname == "WITH_EXCEPT_START":
            continue
        while rest[0].opname != "RERAISE":  # which follows the last `except`
            names = list(takewhile(lambda one: one.opname.startswith(("LOAD_", "BUILD_")), rest))
            is_caught = any(one.argval in ("BaseException", "CancelledError") for one in names)
            if is_caught or rest[len(names)].opname != "CHECK_EXC_MATCH":
                return True
            next_clause = rest[len(names) + 1].argval
            rest = [one for one in instructions if one.offset >= next_clause]
    return False


@lru_cache(maxsize=1024)
def variables_changed_by(code: CodeType) -> frozenset[str]:
    """Those of its closure that it assigns, or fills as in `seen.add(x)` and `seen[x] = 1`."""
    instructions, changed = _code_of(code).instructions, set()
    targets = [one.positions for one in instructions if one.opname == "STORE_SUBSCR"]
    starts = {(at.lineno, at.col_offset) for at in targets if at}
    for one, after in pairwise(instructions):
        is_filled = after.opname in _ATTRIBUTES and after.argval in _MUTATORS
        if one.positions and (one.positions.lineno, one.positions.col_offset) in starts:
            is_filled = True
        if one.opname == "STORE_DEREF" or (one.opname == "LOAD_DEREF" and is_filled):
            changed.add(one.argval)
    return frozenset(changed)


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            values[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    return values


class _Code:
    def __init__(self, code: CodeType) -> None:
        self.instructions = [
            one for one in dis.get_instructions(code) if one.opname not in _PADDING
        ]
        self._offsets = [one.offset for one in self.instructions]
        self.assigned = {one.argval for one in self.instructions if one.opname.startswith("STORE_")}
        # An `async for` ends by an exception, and is no handler for that.
        starts = [n for n, one in enumerate(self.instructions) if one.opname == "END_ASYNC_FOR"]
        normal = self.reachable(0).union(*map(self.reachable, starts))
        self.handlers = [n for n in range(len(self.instructions)) if n not in normal]
        self.only_after_exceptions = {
            (self.instructions[n].opname, self.instructions[n].positions) for n in self.handlers
        }

    def index_at(self, offset: int) -> int:
        return min(bisect_left(self._offsets, offset), len(self._offsets) - 1)

    def reachable(self, start: int, flags: Callable[[int], Any] | None = None) -> set[int]:
        """Without an exception, and leaving out what only another round of a loop would reach."""
        seen, todo = set(), [start]
        while todo:
            if (index := todo.pop()) in seen or index >= len(self.instructions):
                continue
            seen.add(index)
            one = self.instructions[index]
            goes_on = one.opname not in _ENDS and one.opname not in _ALWAYS_JUMPS
            jumps = one.opcode in dis.hasjrel
            tested = re.fullmatch(r"POP_JUMP_\w*IF_(TRUE|FALSE)", one.opname) if jumps else None
            if tested and flags and (flag := flags(index - 1)) is not _UNKNOWN:
                jumps = flag == (tested[1] == "TRUE")
                goes_on = not jumps
            todo += [index + 1] * goes_on + ([self.index_at(one.argval)] if jumps else [])
        return {index for index in seen if index >= start}

    def value_at(self, index: int, variables: Mapping[str, Any]) -> Any:
        """What `name` or `name.attribute` gives, if it ends here. No user code is run for it."""
        one = self.instructions[index]
        if one.opname in _ATTRIBUTES and not one.is_jump_target:
            owner = self.value_at(index - 1, variables)
            if owner is not _UNKNOWN:
                return inspect.getattr_static(owner, one.argval, _UNKNOWN)
        elif one.opname in _CONSTANTS or one.opname.startswith("LOAD_FAST"):
            return variables.get(one.argval, _UNKNOWN)
        return _UNKNOWN


_code_of = lru_cache(maxsize=1024)(_Code)


def _uses_in(function: Any, package: str | None, wanted: str, seen: set[CodeType]) -> Iterator[str]:
    while isinstance(function, partial) or inspect.ismethod(function):
        function = function.func if isinstance(function, partial) else function.__func__
    if not isinstance(function, FunctionType):
        return
    if isinstance(inner := inspect.unwrap(function), FunctionType):
        function = inner
    code, home = function.__code__, _package(function.__globals__)
    # A shared helper may read it too. The rest of a library is not worth searching.
    is_helper = wanted == "place" and ("place" in code.co_names or "ctx" in code.co_varnames)
    # Nor is the engine, whose own workflows would lead through all of it, for seconds.
    if home != "robotlab" and (package in (None, home) or is_helper):
        yield from _uses_of(
            function.__code__, function.__globals__, closure_of(function), wanted, seen
        )


def _uses_of(
    source: CodeType,
    module: dict[str, Any],
    closure: Mapping[str, Any],
    wanted: str,
    seen: set[CodeType],
) -> Iterator[str]:
    if source in seen:
        return
    seen.add(source)
    code = _code_of(source)
    own = (*source.co_varnames, *source.co_cellvars, *code.assigned)
    known = {**closure, **dict.fromkeys(own, _UNKNOWN)}

    def flag(index: int) -> Any:
        """A switch, as in `if NEEDS_APPROVAL and ...`."""
        value = code.value_at(index, ChainMap(known, module))
        is_alone = not code.instructions[index + 1].is_jump_target
        return value if isinstance(value, bool) and is_alone else _UNKNOWN

    reached = code.reachable(0, flag).union(code.handlers)
    yield from _uses_at(code, reached, module, known, wanted, seen)


def _uses_at(
    code: _Code,
    indexes: Iterable[int],
    module: dict[str, Any],
    variables: Mapping[str, Any],
    wanted: str,
    seen: set[CodeType],
) -> Iterator[str]:
    known = ChainMap(dict(variables), module)
    for index in indexes:
        one = code.instructions[index]
        if one.opname in _ATTRIBUTES and one.argval == wanted:
            first = code.instructions[index + 1]
            is_text = first.opname == "LOAD_CONST" and isinstance(first.argval, str)
            yield re.split("[{%]", first.argval)[0] if is_text else ""
        elif isinstance(one.argval, CodeType):
            yield from _uses_of(one.argval, module, variables, wanted, seen)
        elif (value := code.value_at(index, known)) is not _UNKNOWN:
            # An object that is made later is not there to look into, but its class is.
            for called in vars(value).values() if isinstance(value, type) else [value]:
                yield from _uses_in(called, _package(module), wanted, seen)


def _package(module: Mapping[str, Any]) -> str:
    """Helpers are followed within the bot's own package, or among files that have none."""
    return str(module.get("__package__") or "").partition(".")[0]
