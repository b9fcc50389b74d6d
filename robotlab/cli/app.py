"""The commands and their options. Each imports its work when called, so that --help is quick."""

from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from robotlab.config import Config
    from robotlab.services.operators import Action

app = typer.Typer(
    help="Networks of LLM robots and people, for chat-ops. New here? Try: robotlab demo",
    epilog="The bots in your configuration may add commands, such as: robotlab oncall who",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
slack = typer.Typer(help="Set up the Slack app.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(slack, name="slack")
db = typer.Typer(help="Look after the database.", no_args_is_help=True, rich_markup_mode=None)
app.add_typer(db, name="db")

DEFAULT_CONFIG = Path("robotlab.toml")
ConfigFile = Annotated[Path, typer.Option("--config", metavar="FILE", help="The configuration.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsPerson = Annotated[
    str | None, typer.Option("--as", metavar="NAME", help="Act as this person from [people].")
]
Bots = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME,NAME", help="Run only these bots here. Needs PostgreSQL."),
]
Reload = Annotated[bool, typer.Option("--reload", help="Reload whenever a file is saved.")]
RunId = Annotated[str, typer.Argument(metavar="ID", help="A run's id, or the start of it.")]
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="The most to list.")]


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        from importlib.metadata import version

        print(f"RobotLab {version('robotlab-chatops')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    reset: Annotated[bool, typer.Option("--reset", help="Forget earlier demos first.")] = False,
    web: Annotated[bool, typer.Option("--web", help="Serve the web console too.")] = False,
    person: AsPerson = None,
    config: Annotated[
        Path,
        typer.Option("--config", metavar="FILE", help="Keep the demo's database beside this file."),
    ] = DEFAULT_CONFIG,
) -> None:
    """Try the bundled bots in the terminal, with no account or key."""
    from robotlab.cli.demo import tour

    _run(tour.demo(config.parent, person, reset=reset, web=web))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Made if missing.")] = Path(),
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write a small project: a configuration, a bot and its test."""
    from robotlab.cli import new_project

    new_project.init(folder / config)


@app.command()
def check(
    live: Annotated[
        str | None,
        typer.Option(metavar="ROOM", help="Also post a test question there, for you to answer."),
    ] = None,
    wait: Annotated[str, typer.Option(help="How long --live waits for the answer.")] = "5m",
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Test the configuration, bots, database and credentials."""
    from robotlab.cli import checking

    _run(checking.report(config, as_json=as_json, live=live, wait=wait))


@app.command()
def serve(bots: Bots = None, reload: Reload = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Connect to the chat services and run the bots."""
    from robotlab.cli import serving

    _run(serving.serve(config, listens=True, bots=bots, reload=reload))


@app.command()
def worker(bots: Bots = None, reload: Reload = False, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Share the servers' load, with no HTTP port. Needs PostgreSQL."""
    from robotlab.cli import serving

    _run(serving.serve(config, listens=False, bots=bots, reload=reload))


@app.command()
def reload(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Have the running servers read the configuration and the bots again."""
    from robotlab.cli import reloading

    _run(reloading.ask(config))


@app.command()
def chat(person: AsPerson = None, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Use your own bots in the terminal. It also reads piped lines."""
    from robotlab.cli.chat import session

    _run(session.chat(config, person))


@app.command()
def console(
    person: Annotated[str, typer.Option("--as", metavar="NAME", help="Whom it signs in.")],
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Print a link that signs someone in to the web console, once."""
    from robotlab.cli import console

    _run(console.print_link(stored_config(config), person))


@app.command()
def mcp(
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="The address of `robotlab serve`.")
    ],
) -> None:
    """Offer a server's commands to an MCP client. Set ROBOTLAB_TOKEN."""
    from robotlab.cli.mcp import server

    _run(server.serve(url))


@app.command()
def questions(
    person: Annotated[
        str | None, typer.Option("--for", metavar="NAME", help="Only those that wait for them.")
    ] = None,
    run: Annotated[
        str | None, typer.Option("--run", metavar="ID", help="Only those of this run.")
    ] = None,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """List the open questions, oldest first."""
    from robotlab.cli import listings

    _run(listings.questions(stored_config(config), run, person, as_json=as_json))


@app.command()
def people(
    audience: Annotated[
        str | None, typer.Argument(help='Only a person, a group or "manager:NAME".')
    ] = None,
    changes: Annotated[
        bool, typer.Option("--changes", help="List who has joined and left instead.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most changes to list.")] = 100,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """List the people, with their groups and addresses."""
    from robotlab.cli.people import show_changes, show_people

    if changes:
        _run(show_changes(stored_config(config), limit, as_json=as_json))
    else:
        _run(show_people(stored_config(config), audience, as_json=as_json))


# "-1" and "-5" are answers, not options.
@app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def answer(
    question: Annotated[str, typer.Argument(metavar="ID", help="A question's id or its label.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Quote it if it has spaces.")],
    person: Annotated[str, typer.Option("--as", metavar="NAME", help="Whose answer it is.")],
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Answer a question in someone's name."""
    _execute(config, "answer", question, person, text)


@app.command()
def runs(
    run: Annotated[
        str | None, typer.Argument(metavar="ID", help="A run's id, or the start of it.")
    ] = None,
    status: Annotated[
        Literal["running", "waiting", "held", "done", "failed", "cancelled"] | None,
        typer.Option(help="Only runs in this state."),
    ] = None,
    limit: Limit = 100,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """List runs, newest first, or show one run's timeline."""
    from robotlab.cli import listings

    if run is None:
        _run(listings.runs(stored_config(config), status, limit, as_json=as_json))
    else:
        _run(listings.timeline(stored_config(config), run, as_json=as_json))


@app.command()
def cancel(run: RunId, person: AsPerson = None, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Cancel a run and withdraw its questions."""
    _execute(config, "cancel", run, person)


@app.command()
def retry(run: RunId, person: AsPerson = None, config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Go on from a run's failed or interrupted task."""
    _execute(config, "retry", run, person)


@app.command()
def release(
    run: Annotated[
        str | None, typer.Argument(metavar="ID", help="A run's id, or the start of it.")
    ] = None,
    reuse: Annotated[bool, typer.Option("--reuse", help="Go on with the old result.")] = False,
    afresh: Annotated[bool, typer.Option("--afresh", help="Make the new call.")] = False,
    restored: Annotated[
        bool, typer.Option("--restored", help="Every run that is held because of a restore.")
    ] = False,
    person: AsPerson = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Let a held run go on."""
    if bool(run) == restored or reuse + afresh + restored > 1:
        raise typer.BadParameter("Write: release ID [--reuse | --afresh], or --restored alone.")
    choice = "reuse" if reuse else "afresh" if afresh else ""
    _execute(config, "release" if run else "release restored", run or "", person, choice)


@app.command()
def failures(
    limit: Limit = 100, as_json: AsJson = False, config: ConfigFile = DEFAULT_CONFIG
) -> None:
    """List undeliverable messages and dead-lettered events."""
    from robotlab.cli import listings

    _run(listings.failures(stored_config(config), limit, as_json=as_json))


@app.command()
def costs(
    days: Annotated[
        int, typer.Option(min=1, max=36_500, metavar="N", help="Days in UTC, counting today.")
    ] = 30,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """List what model calls have cost, by command."""
    from robotlab.cli import listings

    _run(listings.costs(stored_config(config), days, as_json=as_json))


@app.command()
def redo(
    failure: Annotated[str, typer.Argument(metavar="ID", help="An id from `robotlab failures`.")],
    person: AsPerson = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Try one of those messages or events again."""
    _execute(config, "redo", failure, person)


@app.command()
def graph(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A command or a network.")],
    form: Annotated[Literal["text", "mermaid", "dot"], typer.Option("--format")] = "text",
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Draw a network's tasks."""
    from robotlab.cli import graphs

    graphs.graph(config, name, form)


@app.command()
def audit(
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 2027-01-04T09:00Z, or 7d.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Print the audit trail as JSON Lines, oldest first."""
    from robotlab.cli import upkeep

    _run(upkeep.audit(stored_config(config), since))


@db.command()
def upgrade(config: ConfigFile = DEFAULT_CONFIG) -> None:
    """Make the database, or bring its tables up to date."""
    from robotlab.cli import upkeep

    _run(upkeep.upgrade(stored_config(config)))


@db.command()
def backup(
    target: Annotated[str, typer.Argument(metavar="PATH", help="A new file, or a folder.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write a consistent copy, also while a server runs."""
    from robotlab.cli import upkeep

    _run(upkeep.back_up(stored_config(config), target, overwrite=overwrite))


@db.command()
def copy(
    source: Annotated[
        str | None, typer.Option("--from", metavar="DATABASE", help="A URL or a SQLite file.")
    ] = None,
    target: Annotated[
        str | None, typer.Option("--to", metavar="DATABASE", help="A URL or a SQLite file.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Copy everything to an unused database. The one you leave out is the configured one."""
    from robotlab.cli import upkeep

    _run(upkeep.copy(stored_config(config), source, target))


@db.command()
def prune(
    older_than: Annotated[str, typer.Option(metavar="AGE", help="Such as 90d.")],
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Delete old runs that have ended, with their audit trail."""
    from robotlab.cli import upkeep

    _run(upkeep.prune(stored_config(config), older_than))


@slack.command()
def manifest(
    name: Annotated[str, typer.Option("--name", metavar="NAME", help="The app's.")] = "RobotLab",
    request_url: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Your public HTTPS address. Without it, Socket Mode."),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Print an app manifest for the configured bots. It needs no tokens."""
    from robotlab.cli import slack

    slack.manifest(config, name, request_url)


def stored_config(path: Path) -> "Config":
    """Where there is no configuration but the demo has been run, the demo's."""
    from robotlab.cli.demo import settings
    from robotlab.cli.output import remark
    from robotlab.config import load_config

    database = path.parent / settings.DATABASE
    if path.name == DEFAULT_CONFIG.name and not path.exists() and database.exists():
        remark(f"There is no {path}, so this is about the demo's database, {database}.")
        return settings.config(path.parent)
    return load_config(path)


def _execute(path: Path, action: "Action", target: str, by: str | None, text: str = "") -> None:
    from robotlab.cli import operations
    from robotlab.services.operators import Operation

    _run(operations.execute(stored_config(path), Operation(action, target, by, text)))


def _run(work: Coroutine[Any, Any, None]) -> None:
    import asyncio

    asyncio.run(work)
