"""The commands that someone may start, each with its form, and the schedules."""

from collections.abc import Mapping
from dataclasses import replace

from robotlab import limits
from robotlab.bot.command_forms import without_usage
from robotlab.bot.triggers.commands import SlashCommand
from robotlab.bot.triggers.schedules import Schedule
from robotlab.bot.visits import CORRECT_IT
from robotlab.connector import Form
from robotlab.errors import Refused, UsageError
from robotlab.services import operations
from robotlab.services.views import runs
from robotlab.web.console.form_inputs import entered_in
from robotlab.web.console.views import NotFound, Redirect, View, Viewer

_COMMANDS = "/console/commands"


def listing(viewer: Viewer) -> View:
    uow = viewer.uow
    commands = sorted(uow.registry.all(SlashCommand), key=lambda command: command.name)
    schedules = []
    for schedule in uow.registry.all(Schedule):
        last = runs.latest_of(uow, schedule.name)
        schedules.append(
            {
                "name": schedule.name,
                "when": schedule.description,
                "next": schedule.cron.after(uow.now),
                "last": last,
                "may_open": bool(last and viewer.visible_run(last.id)),
            }
        )
    values = {
        "commands": [one for one in commands if one.allows(viewer.uow, viewer.name)],
        "schedules": schedules,
    }
    return View("commands.html", "Commands", _COMMANDS, values)


def one(viewer: Viewer) -> View:
    command = _named(viewer)
    return _page(viewer, command, command.form(viewer.uow))


def start(viewer: Viewer, sent: Mapping[str, str]) -> View | Redirect:
    uow, command = viewer.uow, _named(viewer)
    entered = entered_in(sent, command.form(uow).fields)
    given = {name: text for name, text in entered.items() if text.strip()}
    try:
        run_id = viewer.once(sent, lambda: operations.start(uow, viewer.actor, command.name, given))
    except (Refused, UsageError) as refusal:
        if isinstance(refusal, Refused):
            uow.audit("refused", f"{command.name}: {refusal}", by=viewer.name)
        form = command.form(uow, given)
        notice = CORRECT_IT if form.errors else without_usage(refusal)
        return replace(_page(viewer, command, form), notice=notice, status=422)
    return Redirect(f"/console/runs/{run_id}")


def _page(viewer: Viewer, command: SlashCommand, form: Form) -> View:
    people = sorted(viewer.uow.directory.people, key=str.casefold)
    of_people = command.arguments.people if command.arguments else ()
    fields = [
        replace(field, choices=people, hint="")
        if field.name in of_people and len(people) <= limits.CHOICES
        else field
        for field in form.fields
    ]
    values = {"command": command, "form": replace(form, fields=fields)}
    return View("command.html", command.label, _COMMANDS, values)


def _named(viewer: Viewer) -> SlashCommand:
    command = viewer.uow.registry.named(SlashCommand).get(viewer.params["id"])
    if command is None or not command.allows(viewer.uow, viewer.name):
        raise NotFound
    return command
