"""The JSON API: start a run, and wait for what becomes of it."""

import asyncio
import hashlib
import hmac
import json
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from aiohttp import web
from pydantic import BaseModel, ConfigDict, ValidationError

from robotlab.bot.triggers.commands import SlashCommand
from robotlab.config import Config
from robotlab.config.mistakes import Mistakes
from robotlab.config.server import ApiSettings, ApiToken
from robotlab.durations import seconds
from robotlab.errors import NotStorable, Refused, RobotLabError, UsageError
from robotlab.files import File
from robotlab.names import is_within, suggest, with_subcommand
from robotlab.platform import Platform
from robotlab.questions.form_lines import as_typed
from robotlab.questions.kinds.form import form_of
from robotlab.questions.model import QuestionState
from robotlab.services import operations, starting
from robotlab.services.policy import OPERATOR, Actor, check_is_active
from robotlab.services.views import questions, runs
from robotlab.store.database import Database
from robotlab.store.directory import Directory
from robotlab.store.unit_of_work import UnitOfWork
from robotlab.times.marks import unmarked
from robotlab.workers.answer_checks import until_checked

_VIA = "api"
_LONGEST_KEY = 255
_LONGEST_WAIT = 300.0


def routes(platform: Platform, loaded: Database | None = None) -> list[web.RouteDef]:
    """None, unless a token is configured. `loaded` is what a reload is about to put in force."""
    loaded = loaded or platform.database
    tokens = read_tokens(loaded.config, loaded.directory, loaded.registry.named(SlashCommand))
    if not tokens:
        return []
    api = _Api(platform, tokens)
    return [
        web.get("/api/commands", api.guarded(api.commands)),
        web.post("/api/runs", api.guarded(api.start)),
        web.get("/api/runs/{id}", api.guarded(api.state)),
        web.post("/api/questions/{id}/answer", api.guarded(api.answer)),
    ]


def read_tokens(
    config: Config, directory: Directory, commands: Collection[str]
) -> dict[str, ApiToken]:
    """By name. Raises `ConfigError`."""
    tokens = config.table("api", ApiSettings).tokens
    mistakes, owners = Mistakes(config.source), dict[str, str]()
    for name, token in tokens.items():
        key = ("api", "tokens", name)
        try:
            token.acts_as = directory.person(token.acts_as)
        except UsageError as error:
            mistakes.add((*key, "acts_as"), str(error))
        if token.commands:
            token.commands = [command.removeprefix("/") for command in token.commands]
        for command in token.commands or ():
            if not any(is_within(one, command) for one in commands):
                problem = f"there is no command {command!r}. {suggest(command, commands)}"
                mistakes.add((*key, "commands"), problem)
        if (owner := owners.setdefault(token.token.get_secret_value(), name)) != name:
            mistakes.add((*key, "token"), f"{owner} has the same token. Give each its own.")
    if mistakes:
        raise mistakes.error()
    return tokens


class _Start(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    command: str
    message: str = ""
    params: dict[str, Any] = {}
    room: str | None = None


class _Problem(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class _Caller:
    name: str
    token: ApiToken


@dataclass(frozen=True)
class _Wait:
    seconds: float
    until: str


class _Api:
    def __init__(self, platform: Platform, tokens: Mapping[str, ApiToken]) -> None:
        self._platform = platform
        self._callers = [
            (_digest(token.token.get_secret_value()), _Caller(name, token))
            for name, token in tokens.items()
        ]

    def guarded(
        self, handler: Callable[[web.Request, _Caller], Awaitable[web.Response]]
    ) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def handle(request: web.Request) -> web.Response:
            try:
                caller = self._caller(request)
                if "RobotLab-Agent" in request.headers:  # It only ever takes rights away.
                    caller = _Caller(caller.name, caller.token.model_copy(update={"agent": True}))
                if self._platform.config.directory:
                    person = caller.token.acts_as
                    await self._platform.database.read(lambda uow: check_is_active(uow, person))
                return await handler(request, caller)
            except _Problem as problem:
                return _json({"error": str(problem)}, problem.status)
            except Refused as refusal:
                return _json({"error": str(refusal)}, 403)
            except (UsageError, NotStorable) as mistake:
                return _json({"error": str(mistake)}, 400)

        return handle

    async def commands(self, request: web.Request, caller: _Caller) -> web.Response:
        is_agent = caller.token.agent

        def allowed(uow: UnitOfWork) -> list[SlashCommand]:
            found = []
            for name, command in uow.registry.named(SlashCommand).items():
                is_covered = _covers(caller.token.commands, name) and (
                    command.agents or not is_agent
                )
                if is_covered and command.allows(uow, caller.token.acts_as):
                    found.append(command)
            return found

        found = await self._platform.database.read(allowed)
        listed = [{"name": one.name, "summary": one.summary, "schema": one.schema} for one in found]
        return _json({"commands": listed}, 200)

    async def start(self, request: web.Request, caller: _Caller) -> web.Response:
        wait, key, body = _wait(request), _key(request), await _body(request)
        if not self._platform.is_taking_work:
            raise _Problem(503, "The server is starting or stopping. Try again shortly.")
        # Keyed with the token, since a plain hash would let a secret argument be guessed.
        fingerprint = hmac.digest(
            caller.token.token.get_secret_value().encode(),
            json.dumps(body.model_dump(), sort_keys=True).encode(),
            "sha256",
        ).hex()
        stored_key = key and f"{_VIA} {json.dumps([caller.name, key])}"
        is_agent = caller.token.agent
        # An agent that has lost its key, or never had one, repeats its request word for word.
        repeat_key = f"{_VIA} agent {fingerprint}"

        def start(uow: UnitOfWork) -> tuple[str, bool]:
            if stored_key and (earlier := starting.started_with(uow, stored_key)):
                run_id, earlier_fingerprint = earlier
                if earlier_fingerprint != fingerprint:
                    raise _Problem(
                        409,
                        f"That Idempotency-Key started run {run_id}, with another body or token. "
                        "Use a new key for a new request.",
                    )
                if not runs.visible(uow, OPERATOR, run_id):
                    raise _Problem(
                        409,
                        f"That Idempotency-Key started run {run_id}, which has been pruned. "
                        "Use a new key to start another.",
                    )
                return run_id, False
            known = uow.registry.named(SlashCommand)
            name, text = with_subcommand(known, body.command.removeprefix("/"), body.message)
            command, by = self._command(name, caller), caller.token.acts_as
            if is_agent:
                command.check_agents_may_start()
                if still_open := _open_run(uow, repeat_key):
                    if stored_key:
                        starting.remember(uow, stored_key, still_open, fingerprint)
                    return still_open, False
            given = command.read(uow, by, text, body.params)
            given = replace(given, room=body.room, fingerprint=fingerprint, by_agent=is_agent)
            run_id = starting.start_run(uow, command.workflow, given, by, stored_key)
            if is_agent:
                starting.remember(uow, repeat_key, run_id)
            uow.audit("token used", caller.name, by=by, run=run_id)
            return run_id, True

        run_id, is_new = await self._platform.database.commit(start, via=_VIA)
        response = _json(await self._state(run_id, caller, wait), 201 if is_new else 200)
        response.headers["Location"] = f"/api/runs/{run_id}"
        return response

    async def state(self, request: web.Request, caller: _Caller) -> web.Response:
        return _json(await self._state(request.match_info["id"], caller, _wait(request)), 200)

    async def answer(self, request: web.Request, caller: _Caller) -> web.Response:
        """Only a form: a token can approve nothing."""
        if caller.token.agent:
            raise Refused("An agent's token can answer no question, not even a form.")
        question_id, values = request.match_info["id"], await _fields(request)
        person, allowed = caller.token.acts_as, caller.token.commands

        def find(uow: UnitOfWork) -> QuestionState:
            question = questions.visible(uow, Actor(person), question_id)
            run = question and runs.visible(uow, OPERATOR, question.run or "")
            if not (question and run) or not _covers(allowed, run.command):
                raise _Problem(404, f"There is no form {question_id[:40]!r} for this token.")
            return question

        def fill(uow: UnitOfWork) -> str:
            question = find(uow)
            uow.audit("token used", caller.name, by=person, run=question.run)
            return operations.fill(uow, Actor(person), question.id, values, drawn=False)

        if refusal := await self._platform.database.commit(fill, via=_VIA):
            raise Refused(refusal)
        await until_checked(self._platform.database, question_id)
        question = await self._platform.database.read(find)
        if person not in question.votes and (form := form_of(question, person)).errors:
            return _json({"error": form.complaint, "errors": form.errors}, 422)
        return _json(runs.decision(question), 200 if question.status == "answered" else 202)

    async def _state(self, run_id: str, caller: _Caller, wait: _Wait) -> dict[str, Any]:
        person, allowed = caller.token.acts_as, caller.token.commands

        def look(uow: UnitOfWork) -> dict[str, Any]:
            run = runs.visible(uow, Actor(person), run_id)
            is_hidden = run and caller.token.agent and _is_for_people(uow, run.command)
            if run is None or is_hidden or not _covers(allowed, run.command):
                raise _Problem(404, f"There is no run {run_id[:40]!r} that this token may see.")
            return runs.outcome(uow, run)

        state = await self._platform.database.read(look)
        if state["ended"] or not wait.seconds:
            return state
        try:
            async with asyncio.timeout(wait.seconds):
                if wait.until == "waiting":
                    await self._platform.questions(run=run_id, limit=0)
                else:
                    await self._platform.wait(run_id)
        except TimeoutError:
            pass
        except RobotLabError as stopped:
            raise _Problem(503, str(stopped)) from None
        return await self._platform.database.read(look)

    def _caller(self, request: web.Request) -> _Caller:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        digest = _digest(given.strip())
        found = [caller for known, caller in self._callers if hmac.compare_digest(known, digest)]
        if scheme.lower() != "bearer" or not found:
            raise _Problem(401, "Send a token from [api.tokens] as `Authorization: Bearer TOKEN`.")
        return found[0]

    def _command(self, name: str, caller: _Caller) -> SlashCommand:
        if not _covers(allowed := caller.token.commands, name):
            raise Refused(f"This token may only start: {', '.join(allowed or ()) or 'nothing'}.")
        commands = self._platform.database.registry.named(SlashCommand)
        if name not in commands:
            hint = suggest(name[:40], commands)
            raise UsageError(f"There is no command {name[:40]!r}. {hint}")
        return commands[name]


def _open_run(uow: UnitOfWork, key: str) -> str | None:
    earlier = starting.started_with(uow, key)
    run = runs.visible(uow, OPERATOR, earlier[0]) if earlier else None
    return run.id if run and run.is_open else None


def _is_for_people(uow: UnitOfWork, name: str) -> bool:
    """An agent reads only the runs of what it could have started itself."""
    found = uow.registry.named(starting.Startable).get(name)
    return found is not None and not (isinstance(found, SlashCommand) and found.agents)


def _covers(allowed: Collection[str] | None, command: str) -> bool:
    return allowed is None or any(is_within(command, one) for one in allowed)


async def _body(request: web.Request) -> _Start:
    try:
        body = _Start.model_validate(unmarked(json.loads(await request.read())))
    except web.HTTPRequestEntityTooLarge:
        raise _Problem(413, "The body is over 1 MiB. Send a link to the long part.") from None
    except ValidationError as invalid:
        [error, *_] = invalid.errors()
        where = str(error["loc"][0])[:40] if error["loc"] else "The body"
        problem = error["msg"] if error["loc"] else "it must be an object"
        raise UsageError(
            f"{where}: {problem}. The keys are command, message, params and room."
        ) from None
    except (ValueError, RecursionError):
        raise UsageError('The body must be JSON, like {"command": "deploy"}.') from None
    if not isinstance(body.params.get("message", ""), str):
        raise UsageError("params.message must be text.")
    return body


async def _fields(request: web.Request) -> dict[str, str]:
    try:
        body = unmarked(json.loads(await request.read()))
    except web.HTTPRequestEntityTooLarge:
        raise _Problem(413, "The body is over 1 MiB. Send a link to the long part.") from None
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise UsageError('The body must be a JSON object of the fields, like {"hours": 2}.')
    return as_typed(body)


def _key(request: web.Request) -> str | None:
    key = request.headers.get("Idempotency-Key")
    if key is not None and not 0 < len(key) <= _LONGEST_KEY:
        raise UsageError(f"An Idempotency-Key has 1 to {_LONGEST_KEY} characters.")
    return key


def _wait(request: web.Request) -> _Wait:
    if (until := request.query.get("until", "ended")) not in ("ended", "waiting"):
        raise UsageError('`until` is "ended" or "waiting".')
    with suppress(ValueError):
        if 0 <= (wait := seconds(request.query.get("wait", "0s"))) <= _LONGEST_WAIT:
            return _Wait(wait, until)
    raise UsageError(f'`wait` is a duration such as "30s", of at most {_LONGEST_WAIT:g} seconds.')


def _digest(token: str) -> bytes:
    """Digests are compared, so that not even a token's length shows in the time taken."""
    return hashlib.sha256(token.encode(errors="backslashreplace")).digest()


def _json(body: dict[str, Any], status: int) -> web.Response:
    headers = {"Cache-Control": "no-store"}
    if status == 401:
        headers["WWW-Authenticate"] = "Bearer"
    return web.Response(
        text=json.dumps(unmarked(body), default=_as_json) + "\n",
        status=status,
        headers=headers,
        content_type="application/json",
    )


def _as_json(value: Any) -> Any:
    return value.attachment if isinstance(value, File) else asdict(value)
