"""Real IMAP servers on loopback: pymap, and Dovecot with TLS.

Each is started once, when first needed, and ends with this process. Every test gets an empty
folder of its own.
"""

import atexit
import functools
import grp
import imaplib
import itertools
import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import trustme

from tests.ports import free_port

PASSWORD = "open-sesame"
DOVECOT = Path("/usr/sbin/dovecot")

_DOVECOT_CONFIG = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{home}/server.pem
ssl_key = <{home}/server.pem
auth_mechanisms = plain login xoauth2
auth_failure_delay = 0
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {user}
first_valid_uid = 1
mail_location = maildir:{home}/mail/%n
mail_fsync = never
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={home}/mail/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {starttls_port}
  }}
  inet_listener imaps {{
    port = {port}
  }}
}}
"""
# Its own password hash takes a tenth of a second at each login.
_PYMAP = """
import pymap.config, pymap.main, pysasl.hashing
pymap.config.BuiltinHash = lambda: pysasl.hashing.BuiltinHash(rounds=1)
pymap.main.main()
"""
_numbers = itertools.count(1)


@functools.cache
def scratch():
    folder = Path(tempfile.mkdtemp(prefix="robotlab-mail-"))
    folder.chmod(0o755)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


@functools.cache
def certificates():
    """The file of an authority, and its certificate for 127.0.0.1."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(scratch() / "ca.pem")
    return scratch() / "ca.pem", authority.issue_cert("127.0.0.1")


class PymapFolder:
    def __init__(self):
        self.port, self._admin = _pymap()
        self._name = f"Box {next(_numbers)}"
        self.settings = {"user": "bot", "folder": self._name, "tls": "off"}
        self._mails = []
        self._do("create")

    def add(self, raw, at):
        self.add_many([raw], at)

    def add_many(self, mails, at):
        """With one command (RFC 3502), which imaplib has no method for."""
        self._mails += [(raw, at) for raw in mails]
        date = imaplib.Time2Internaldate(at).encode()
        literals = (b"%s {%d+}\r\n%s" % (date, len(raw), raw) for raw in mails)
        self._admin.send(b'add APPEND "%s" %s\r\n' % (self._name.encode(), b" ".join(literals)))
        answer = self._admin.readline()
        assert answer.startswith(b"add OK"), answer

    def renumber(self):
        """As when a mailbox is restored from a backup."""
        self._do("delete")
        self._do("create")
        mails, self._mails = self._mails, []
        for raw, at in mails:
            self.add(raw, at)

    def _do(self, command):
        status, answer = getattr(self._admin, command)(f'"{self._name}"')
        assert status == "OK", answer


class DovecotFolder:
    def __init__(self):
        self.port, self.starttls_port, home, self._owner = _dovecot()
        user = f"bot{next(_numbers)}"
        self.settings = {"user": user}
        self.path = home / "mail" / user
        for folder in (self.path, *(self.path / name for name in ("tmp", "new", "cur"))):
            folder.mkdir()
            os.chown(folder, *self._owner)

    def add(self, raw, at):
        # Dovecot numbers new mail in the order of the files' names.
        file = self.path / "tmp" / f"{10**9 + next(_numbers)}.mail"
        file.write_bytes(raw)
        os.chown(file, *self._owner)
        os.utime(file, (at, at))
        file.rename(self.path / "new" / file.name)

    def add_many(self, mails, at):
        for raw in mails:
            self.add(raw, at)

    def renumber(self):
        (listing,) = self.path.glob("dovecot-uidlist")
        validity = int(listing.read_text().split()[1].removeprefix("V"))
        for index in self.path.glob("dovecot*"):
            index.unlink()
        listing.write_text(f"3 V{validity + 1} N1\n")
        os.chown(listing, *self._owner)


FOLDERS = {"pymap": PymapFolder, "dovecot": DovecotFolder}


@functools.cache
def _pymap():
    port = free_port()
    command = [sys.executable, "-c", _PYMAP, "--no-tls"]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    for service in ("managesieve", "admin", "swim"):
        command += ["--no-service", service]
    server = _start([*command, "dict", "--demo-user", "bot", "--demo-password", PASSWORD], port)
    atexit.register(server.kill)  # Asked to stop, it waits for connections that tests left open.
    admin = imaplib.IMAP4("127.0.0.1", port)
    admin.login("bot", PASSWORD)
    atexit.register(admin.shutdown)
    return port, admin


@functools.cache
def _dovecot():
    if not DOVECOT.exists():
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up(f"{DOVECOT} is missing. Install Debian's dovecot-imapd, as .ci/run does.")
    is_root = os.getuid() == 0
    account = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.getuid())
    owner, home, port = (account.pw_uid, account.pw_gid), scratch() / "dovecot", free_port()
    while (starttls_port := free_port()) == port:
        pass
    (home / "mail").mkdir(parents=True)
    certificates()[1].private_key_and_cert_chain_pem.write_to_path(home / "server.pem")
    (home / "conf").write_text(
        _DOVECOT_CONFIG.format(
            home=home,
            port=port,
            starttls_port=starttls_port,
            password=PASSWORD,
            user=account.pw_name,
            group=grp.getgrgid(account.pw_gid).gr_name,
        )
    )
    for path in (home, *home.iterdir()):
        os.chown(path, *owner)
    identity = {"user": owner[0], "group": owner[1], "extra_groups": []} if is_root else {}
    _start([DOVECOT, "-F", "-c", home / "conf"], port, **identity)
    return port, starttls_port, home, owner


def _start(command, port, **options):
    output = scratch() / f"{port}.out"
    with output.open("w") as file:
        process = subprocess.Popen(command, stdout=file, stderr=file, **options)
    atexit.register(process.wait)
    atexit.register(process.terminate)
    while process.poll() is None:
        try:
            socket.create_connection(("127.0.0.1", port)).close()
            return process
        except ConnectionRefusedError:
            time.sleep(0.02)
    raise RuntimeError(f"{command[0]} did not start: {output.read_text()}")
