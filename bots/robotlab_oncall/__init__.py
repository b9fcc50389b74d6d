"""Alerts become incidents, and incidents page whoever is on call. See docs/guides/oncall.md."""

# Each of these adds its part to the bot as it is imported.
# ruff: noqa: F401
from robotlab_oncall import (
    callouts,
    chat,
    checks,
    cli,
    outbound_heartbeat,
    paging,
    pruning,
)
from robotlab_oncall.alerting import intake
from robotlab_oncall.assistant import setup
from robotlab_oncall.console import incident_list, on_call, report
from robotlab_oncall.definition import bot
from robotlab_oncall.history import (
    IncidentDetails,
    IncidentInfo,
    get_incident,
    list_incidents,
    open_incidents,
)
from robotlab_oncall.importing import command
from robotlab_oncall.scheduling import feeds, handovers, user_groups
from robotlab_oncall.scheduling.ical import refreshing

__all__ = [
    "IncidentDetails",
    "IncidentInfo",
    "bot",
    "get_incident",
    "list_incidents",
    "open_incidents",
]
