"""Incidents: the open ones, and then the resolved."""

from robotlab import Action, CommandForm, Heading, Link, Parts, Table, Transaction, Visit
from robotlab.connector import FormField
from robotlab_oncall import incidents
from robotlab_oncall.console import cells, incident
from robotlab_oncall.definition import bot, settings
from robotlab_oncall.incidents import Incident

PAGE_SIZE = 50
#: So that a page costs little even for someone who may see few of the incidents.
_MOST_SEARCHED = 200
_COLUMNS = ("Status", "Incident", "Service", "Severity", "Taken by", "Opened")
_TABLES = {
    "open/": ("Open", "No incident is open."),
    "resolved/": ("Resolved", "No incident has been resolved."),
}


@bot.page("incidents", title="Incidents", linked_by=incidents.NUMBER)
def incidents_page(tx: Transaction, visit: Visit) -> Parts:
    if visit.item is not None:
        return incident.page(tx, visit, visit.item)
    targets = list(dict.fromkeys([*settings().services, *settings().schedules]))
    fields = [
        FormField(name="target", label="Service or schedule", choices=targets),
        FormField(name="text", label="What is wrong", hint="This pages for real.", multiline=True),
    ]
    actions = [CommandForm(Action("Page someone", "page"), fields)] if targets else []
    tables = (prefix for prefix in _TABLES if (visit.after or prefix).startswith(prefix))
    return [Heading("Incidents", actions=actions), *(_listing(tx, visit, one) for one in tables)]


def _listing(tx: Transaction, visit: Visit, prefix: str) -> Table:
    """The latest first."""
    found = tx.records.list(prefix, after=visit.after, reverse=True, limit=_MOST_SEARCHED + 1)
    keys = list(found)
    shown: list[Incident] = []
    searched = 0
    while searched < min(len(keys), _MOST_SEARCHED) and len(shown) < PAGE_SIZE:
        one = incidents.load(tx, found[keys[searched]])
        searched += 1
        if incident.may_see(tx, visit, one):
            shown.append(one)
    more = keys[searched - 1] if searched < len(keys) else None
    rows = [
        (
            cells.status(one),
            Link(f"{one.number}: {one.title}", page="incidents", item=str(one.number)),
            one.service,
            one.severity,
            one.owner or one.resolved_by,
            cells.time(one.opened_at),
        )
        for one in shown
    ]
    title, empty = _TABLES[prefix]
    if not visit.is_admin:
        empty = empty.replace("incident", "incident of yours")
    return Table(title, _COLUMNS, rows, empty="None on this page." if more else empty, more=more)
