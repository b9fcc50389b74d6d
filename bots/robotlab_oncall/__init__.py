"""Alerts become incidents, and incidents page whoever is on call. See docs/oncall.md."""

# Each of these adds its part to the bot as it is imported.
from robotlab_oncall import (  # noqa: F401
    callouts,
    chat,
    checks,
    cli,
    feeds,
    handovers,
    heartbeat,
    intake,
    pages,
    paging,
    pruning,
    summaries,
)
from robotlab_oncall.definition import bot

__all__ = ["bot"]
