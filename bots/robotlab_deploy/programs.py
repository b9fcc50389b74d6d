"""Running a service's programs: without a shell, within a time limit, keeping the output's end."""

import asyncio
import errno
import os
import re
import shutil
import signal
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from subprocess import DEVNULL, PIPE, STDOUT, Popen

from robotlab import RobotLabError
from robotlab_deploy.settings import Service

_BYTES_KEPT = 2_000_000
#: Real seconds between looks at a program's latest line, and how far back that is sought.
PROGRESS_INTERVAL, _PROGRESS_BYTES = 1.0, 16_000
_LINE_SHOWN = 200
_LEFT_OUT = "[Earlier output is left out.]"
_CHARACTERS_SHOWN = 1_500
SECONDS_TO_CLEAN_UP = 5.0
# A daemon that the program has started may hold the pipes open for ever.
_SECONDS_TO_DRAIN = 1.0
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")
_SECRET_NAME = re.compile(
    r"token|secret|passw|passphrase|key|credential|webhook|(_|^)(pass|pat|auth|dsn)$|_pwd$",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 8
_URL_PASSWORD = re.compile(r"(://[^\s/:@]*:)[^\s/]+@")
#: Secrets that a script has fetched for itself. Each pattern's group is what stays.
_SECRET_SHAPES = [
    re.compile(pattern)
    for pattern in (
        r"""(?i)(authorization["']?: ["']?(?:bearer|basic|token) )[\w.~+/=-]{8,}+""",
        # As in `export API_TOKEN=...`, `--password=...` and JSON.
        r"""(?i)((?:token|secret|password|passwd|(?:api|access|secret|private)[_-]?key)"""
        r"""(?:=["']?|": ?"))(?!\$\{)[^\s"'&]{8,}+""",
        r"\b(gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|[sr]k_live_|hvs\.)[\w-]{16,}+",
        r"(?<![\w-])(eyJ)[\w-]++\.[\w-]++\.[\w-]++",
        r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]++",
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----\s?)(?>[^-]|-(?!----))++",
    )
]
#: Reads a process group's id, and kills the group when its input ends.
_GUARD = 'read -r group && ! read -r _ && kill -s KILL -- "-$group"'

Progress = Callable[[str], Awaitable[None]]


async def resolve(settings: Service, *, service: str, env: str, ref: str) -> str:
    """The full id of the commit that `ref` means now."""
    command = [part.format(service=service, env=env, ref=ref) for part in settings.resolve]
    ending = await _run(command, settings, errors=PIPE)
    if ending.problem:
        raise RobotLabError(f"Could not resolve {ref}: the command {ending.problem}.{ending.shown}")
    # The first word of each line, so that `git ls-remote` serves as it is.
    found = {line.split()[0] for line in ending.output.splitlines() if line.strip()}
    if len(found) != 1 or not _COMMIT.fullmatch(commit := found.pop()):
        raise RobotLabError(
            f"Could not resolve {ref}: the command must print one full commit id."
            + (ending.shown or " It printed nothing.")
        )
    return commit


async def ship(
    settings: Service, *, service: str, env: str, commit: str, progress: Progress
) -> "Ending":
    """`progress` is given the program's latest line, from time to time."""
    command = [part.format(service=service, env=env, commit=commit) for part in settings.ship]
    return await _run(command, settings, errors=STDOUT, progress=progress)


def missing(command: list[str], settings: Service, service: str, envs: Iterable[str]) -> list[str]:
    """The programs that this command names, over these environments, and that cannot be run."""
    if "{commit}" in command[0]:
        return []
    named = dict.fromkeys(command[0].format(service=service, env=env) for env in envs)
    return [one for one in named if not shutil.which(settings.folder / one if "/" in one else one)]


@dataclass(frozen=True)
class Ending:
    problem: str | None
    output: str = ""
    errors: str = ""

    @cached_property
    def log(self) -> str:
        return _cleaned(self.output + self.errors).strip()

    @property
    def shown(self) -> str:
        """The end of the log, on lines of its own."""
        if len(text := self.log) > _CHARACTERS_SHOWN:
            text = f"{_LEFT_OUT}\n{text[-_CHARACTERS_SHOWN:]}"
        return f"\n{text}" if text else ""


def _cleaned(output: str) -> str:
    text = _TERMINAL_CODES.sub("", re.sub(r"\r\n?", "\n", output))
    # The program inherits our environment, and `set -x` would print the tokens in it. Progress
    # shows a line at a time, so each line of a key counts too.
    secrets = {
        part: name
        for name, value in os.environ.items()
        if _SECRET_NAME.search(name)
        for part in (value, *value.splitlines())
        if len(part) >= _SHORTEST_SECRET
    }
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, f"${{{secrets[secret]}}}")
    for shape in _SECRET_SHAPES:
        text = shape.sub(r"\1***", text)
    # As in DATABASE_URL or a git remote, whose names do not give them away.
    return _URL_PASSWORD.sub(r"\1***@", text)


def _end_of(output: bytearray, size: int) -> str:
    """A cut is made after a word, so that no half of a secret is left unmasked."""
    text = output[-size:].decode("utf-8-sig", errors="replace")
    return text if len(output) <= size else _LEFT_OUT + "\n" + re.sub(r"^\S{0,4000}\s?", "", text)


class _Listener(asyncio.SubprocessProtocol):
    def __init__(self) -> None:
        self.exited, self.drained = asyncio.Event(), asyncio.Event()
        self._tails = {1: bytearray(), 2: bytearray()}

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._tails[fd] += data
        del self._tails[fd][: -_BYTES_KEPT - 1]

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    def text(self, fd: int) -> str:
        return _end_of(self._tails[fd], _BYTES_KEPT)

    def latest_line(self) -> str:
        """One that is unfinished may end in half a secret."""
        text = _end_of(self._tails[1], _PROGRESS_BYTES)
        whole = text[: max(text.rfind("\n"), text.rfind("\r"), 0)]
        return _cleaned(whole).strip().rpartition("\n")[2][:_LINE_SHOWN]


@contextmanager
def _guard() -> Iterator[Callable[[int], object]]:
    """Give it a process group, which is killed if this process dies within the block.

    A crash releases the deploy's claim, so the next deploy could otherwise run beside this one.
    """
    reading, writing = os.pipe()
    with open(reading, "rb") as heard, open(writing, "wb", buffering=0) as told:
        guard = Popen(["/bin/sh", "-c", _GUARD], stdin=heard, start_new_session=True)
        try:
            yield lambda group: told.write(b"%d\n" % group)
        finally:
            guard.kill()
            guard.wait()


async def _run(
    command: list[str], settings: Service, errors: int, progress: Progress | None = None
) -> Ending:
    with _guard() as guard:
        return await _run_guarded(command, settings, errors, progress, guard)


async def _run_guarded(
    command: list[str],
    settings: Service,
    errors: int,
    progress: Progress | None,
    guard: Callable[[int], object],
) -> Ending:
    try:
        process, listener = await asyncio.get_running_loop().subprocess_exec(
            _Listener,
            *command,
            stdin=DEVNULL,
            stderr=errors,
            cwd=settings.folder,
            start_new_session=True,
        )
    except OSError as error:
        hint = ". A script must begin with #!" if error.errno == errno.ENOEXEC else ""
        return Ending(f"did not start ({error.filename or command[0]}: {error.strerror}{hint})")
    in_time = False
    try:
        guard(process.get_pid())
        if not (in_time := await _follow(listener, settings.timeout, progress)):
            _signal_group(process, signal.SIGTERM)
            await _within(SECONDS_TO_CLEAN_UP, listener.exited)
        await _within(_SECONDS_TO_DRAIN, listener.drained)
    finally:
        # Also when the server stops: nothing may go on deploying once its claim has lapsed.
        if not in_time:
            _signal_group(process, signal.SIGKILL)
            await _within(_SECONDS_TO_DRAIN, listener.exited)
        process.close()
    problem = None
    if not in_time:
        problem = f"was stopped after {settings.timeout:g} s, so check what it had done"
    elif status := process.get_returncode():
        problem = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
    return Ending(problem, listener.text(1), listener.text(2))


async def _follow(listener: _Listener, seconds: float, progress: Progress | None) -> bool:
    """Whether the program ends in time."""
    deadline, shown = time.monotonic() + seconds, ""
    while (left := deadline - time.monotonic()) > 0:
        if await _within(min(left, PROGRESS_INTERVAL), listener.exited):
            break
        if progress and (line := listener.latest_line()) != shown:
            await progress(shown := line)
    return listener.exited.is_set()


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


def _signal_group(process: asyncio.SubprocessTransport, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.get_pid(), number)
