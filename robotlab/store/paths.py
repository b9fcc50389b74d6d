"""Journal paths: a step's name and occurrence, under the steps that hold it."""

import hashlib
import json
import re
from typing import Any

# These names are part of the stored format: under another, a parked run would lose its records.
GRAPH = "(graph)"
BRANCHES = "(branches)"
CLEAN_UP = "(clean-up)"
TIME_LIMIT = "(time limit)"
#: How the names of these kinds begin.
PREFIXES = {"question": "question ", "approval": "question to approve "}

_UNSAFE = re.compile(r"[/#~\x00-\x1f\ud800-\udfff]")
_OCCURRENCE = re.compile(r"#(\d+)$")
_LONGEST_NAME = 60


def segment(name: str, terms: Any = None) -> str:
    """Readable where it can be. A digest keeps apart long names, and names with other `terms`."""
    if terms is None and len(name) <= _LONGEST_NAME and not _UNSAFE.search(name):
        return name
    safe = _UNSAFE.sub("_", name[:_LONGEST_NAME])
    return f"{safe}~{hashlib.sha256(json.dumps([name, terms]).encode()).hexdigest()[:24]}"


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def key(path: str) -> str:
    """Its last segment, which all its occurrences share."""
    return _OCCURRENCE.sub("", path.rpartition("/")[2])


def occurrence(path: str) -> int:
    return int(found[1]) if (found := _OCCURRENCE.search(path)) else 1


def end_of(time_limit: str) -> str:
    return f"{time_limit} ended"


def readable(path: str) -> str:
    return re.sub(r"~[0-9a-f]{24}", "", path).removeprefix("/").replace("/", " > ")
