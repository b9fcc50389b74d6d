"""The file and the report. A vendor's text gets into the file only as a string or a comment."""

import json
import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from robotlab_oncall.importing.account import Account, Table
from robotlab_oncall.importing.comparing import AHEAD
from robotlab_oncall.wording import count, names, when

_WIDTH = 100
_PLACES = {
    "schedule": "oncall.schedules",
    "policy": "oncall.policies",
    "service": "oncall.services",
}


def report(account: Account) -> list[str]:
    tables = account.tables
    plurals = {"person": "people", "policy": "policies"}
    counts = [
        f"{n} {plurals[kind]}"
        if (n := len(tables[kind])) != 1 and kind in plurals
        else count(n, kind)
        for kind in ("person", "group", *_PLACES)
    ]
    lines = [f"Imported from {account.vendor} on {when(account.now)}: {', '.join(counts)}."]
    sections = {
        f"The next {AHEAD.days} days": [f"{name}: {v}" for name, v in account.verdicts.items()],
        "Not carried over, or changed": [
            *(f"{', '.join(subjects)}: {text}" for text, subjects in account.notes.items()),
            "Not read at all: past incidents, roles, descriptions, and rules that filter or "
            "rewrite alerts.",
        ],
        "Before you rely on it": list(_to_do(account)),
    }
    for heading, items in sections.items():
        lines += ["", f"{heading}:", *(f"- {item}" for item in items)] if items else []
    return ["".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines]


def _to_do(account: Account) -> Iterator[str]:
    yield "Nobody can be reached until you add [email], [slack] or [discord]."
    if any("phone" in person for person in account.tables["person"].values()):
        yield "No phone rings until you add [twilio]."
    paged = [f"oncall:{name}" for name in account.tables["schedule"]]
    for policy in account.tables["policy"].values():
        paged += [to for step in policy["steps"] for to in step["to"]]
    people = dict.fromkeys(name for to in dict.fromkeys(paged) for name in account.members(to))
    if asleep := [name for name in people if "phone" not in account.tables["person"][name]]:
        yield f"{names(asleep)}: no phone is known, so a page will not wake them."
    if account.tables["service"]:
        yield "Give each service a key, and point its senders here. No key was copied."
    if any("ack_timeout" not in policy for policy in account.tables["policy"].values()):
        yield "An acknowledged incident pages again after an hour, unless you set ack_timeout."


def configuration(account: Account) -> str:
    lines = [f"# {line}".rstrip() for line in report(account)]
    lines += ["", 'bots = ["robotlab_oncall"]']
    for name, person in account.tables["person"].items():
        lines += _table(f"people.{_key(name)}", person)
    if account.tables["group"]:
        lines += _table("groups", account.tables["group"])
    for kind, place in _PLACES.items():
        for name, table in account.tables[kind].items():
            path = f"{place}.{_key(name)}"
            layers = table.get("layers", ())
            lines += _table(path, {key: value for key, value in table.items() if key != "layers"})
            for layer in layers:
                lines += _table(f"[{path}.layers]", layer)
            if kind == "service":
                variable = re.sub(r"\W", "_", name.upper(), flags=re.ASCII)
                lines.append(f'# key = "${{KEY_{variable}}}"')
    for window in account.maintenance:
        lines += _table("[oncall.maintenance]", window)
    return "\n".join(lines)


def _table(path: str, table: Table) -> Iterator[str]:
    yield from ("", f"[{path}]")
    for key, value in table.items():
        line = f"{_key(key)} = {_value(value)}"
        if isinstance(value, list) and len(line) > _WIDTH:
            yield from (f"{_key(key)} = [", *(f"    {_value(item)}," for item in value), "]")
        else:
            yield line


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)


def _value(value: Any) -> str:
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_key(key)} = {_value(item)}' for key, item in value.items())} }}"
    # JSON writes text, numbers and booleans as TOML does. "${" would read a variable.
    return json.dumps(value, ensure_ascii=False).replace("${", "$${")
