"""A throw-away PostgreSQL server, on loopback and in a temporary folder."""

import atexit
import functools
import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest
import sqlalchemy as sa

import robotlab_migrations
from tests.ports import free_port

PASSWORD = "tests-only"


@functools.cache
def programs():
    """The folder with initdb. Debian keeps it off the path."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (found := shutil.which("initdb") or next(reversed(debian), None)):
        _missing("postgresql")
    return Path(found).resolve().parent


def _missing(package):
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(f"{package} is missing. Install Debian's package, as .ci/run does.")


class Postgres:
    """It runs until `remove`, or until Python ends. Only a `durable` one syncs to disk."""

    def __init__(self, *, durable=False):
        programs()
        self._folder = Path(tempfile.mkdtemp(prefix="robotlab-postgres-"))
        self._numbers = itertools.count(1)
        self._as = {}
        if os.getuid() == 0:  # which PostgreSQL refuses to run as
            nobody = pwd.getpwnam("nobody")
            self._as = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
        self.port = free_port()
        (self._folder / "password").write_text(PASSWORD)
        atexit.register(self.remove)
        options = "-U lab --pwfile password -A password -E UTF8 --locale C --no-sync"
        self._run("initdb", *options.split())
        with (self._folder / "data" / "postgresql.conf").open("a") as config:
            config.write(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n")
            config.write(f"unix_socket_directories = ''\nfsync = {durable}\n")
            config.write(f"full_page_writes = {durable}\nautovacuum = {durable}\n")
        self.start()
        # Checking a SCRAM password costs more than most tests' queries.
        execute(self.url(), f"SET password_encryption = md5; ALTER USER lab PASSWORD '{PASSWORD}'")

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", "log")

    def stop(self, mode="immediate"):
        """By default as a crash would."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def remove(self):
        atexit.unregister(self.remove)
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def url(self, name="postgres"):
        return f"postgresql://lab:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self, options="LOCALE_PROVIDER icu ICU_LOCALE 'en-US'"):
        """An empty one's URL. As on most servers, it does not sort text by code point."""
        name = f"lab{next(self._numbers)}"
        execute(self.url(), f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        return self.url(name)

    def new_database_with_tables(self):
        """A copy takes a tenth of the time that the migrations do."""
        name = f"lab{next(self._numbers)}"
        execute(self.url(), f"CREATE DATABASE {name} TEMPLATE {self._migrated} STRATEGY file_copy")
        return self.url(name)

    @functools.cached_property
    def _migrated(self):
        url = self.new_database()
        engine = sa.create_engine(url.replace(":", "+psycopg:", 1), poolclass=sa.NullPool)
        with engine.begin() as connection:
            robotlab_migrations.upgrade(connection)
        return url.rpartition("/")[2]

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, **self._as)
        assert done.returncode == 0, done.stdout + done.stderr


@functools.cache
def shared():
    """The server for tests that do not stop it."""
    return Postgres()


@contextmanager
def pgbouncer(url, **settings):
    """Gives the URL of the same database through a PgBouncer with these settings."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    if not program:
        _missing("pgbouncer")
    server_port, port = urlsplit(url).port, free_port()
    settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "auth_type": "any"}
    lines = [
        "[databases]",
        f"* = host=127.0.0.1 port={server_port} user=lab password={PASSWORD}",
        "[pgbouncer]",
        "unix_socket_dir =",
        *(f"{name} = {value}" for name, value in settings.items()),
    ]
    with tempfile.NamedTemporaryFile("w", suffix=".ini") as file:
        print(*lines, sep="\n", file=file, flush=True)
        os.chmod(file.name, 0o644)
        command = [program, *(["--user", "nobody"] if os.getuid() == 0 else []), file.name]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as pooler:
            try:
                assert any("process up" in line for line in pooler.stderr), "PgBouncer ended."
                yield url.replace(f":{server_port}/", f":{port}/")
            finally:
                pooler.kill()


def fill_pool(url, size):
    """Has a pooler open that many connections to the server."""
    with ExitStack() as stack:
        for _ in range(size):
            stack.enter_context(psycopg.connect(url)).execute("SELECT 1")


def execute(url, sql, *parameters):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else None
