"""The numbers by which people refer to incidents, overrides and the like."""

import re

from robotlab import Transaction


def next_number(tx: Transaction, kind: str) -> int:
    """They count from 1, and none is given twice."""
    number: int = tx.records.get(f"count/{kind}", 0) + 1
    tx.records.put(f"count/{kind}", number)
    return number


def is_number(typed: str) -> bool:
    return re.fullmatch("[0-9]{1,9}", typed) is not None
