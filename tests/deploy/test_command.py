import asyncio
import fcntl
import sys

import pytest

from robotlab import ConfigError
from robotlab.testing import Lab
from robotlab_deploy import bot, programs
from robotlab_deploy.command import check_programs
from tests.deploy.service import NOTE_ARGUMENTS, Service, python

GROUPS = {"engineers": ["ana", "ben", "chi"], "release": ["ana", "ben", "chi"]}


@pytest.fixture
def checkout(tmp_path):
    return Service(tmp_path)


@pytest.fixture
def table(checkout):
    return {
        "allow": "group:engineers",
        "default_environment": "staging",
        "environments": {
            "staging": {"approvers": []},
            "prod": {"approvers": "group:release", "quorum": 2, "timeout": "30m"},
        },
        "services": {"checkout": checkout.settings},
    }


@pytest.fixture
def new_lab(table):
    people = ["ana", "ben", "chi", "dee"]
    return lambda: Lab(bot, people=people, groups=GROUPS, config={"deploy": table})


@pytest.fixture
async def lab(new_lab):
    async with new_lab() as lab:
        yield lab


async def approve(thread):
    await thread.click("ben", "Approve")
    await thread.click("chi", "Approve")


async def until(holds):
    async with asyncio.timeout(30):
        while not holds():
            await asyncio.sleep(0.01)


async def test_an_environment_without_approvers_ships_at_once(lab, checkout):
    thread = await lab.command("ana", "/deploy Checkout")
    commit = checkout.first_commit
    assert checkout.shipped == [["checkout", "staging", commit]]
    assert thread.last == f"Deployed checkout to staging at {commit[:12]}.\nrolled out"
    assert not thread.questions


async def test_the_approved_commit_ships_once_though_the_branch_moves(lab, checkout):
    thread = await lab.command("ana", "/deploy checkout prod")
    assert f"Deploy checkout to prod at {checkout.first_commit} (main)?" in thread
    await thread.click("ben", "Approve")
    checkout.commit()
    await lab.restart()
    assert checkout.shipped == []
    await thread.click("chi", "Approve")
    await lab.restart()
    assert checkout.shipped == [["checkout", "prod", checkout.first_commit]]
    assert "approved by ben and chi" in thread.last


async def test_a_ref_picks_the_commit(lab, checkout):
    checkout.git("tag", "--annotate", "--message=Release", "release/v1.2")
    checkout.commit()
    await lab.command("ana", "/deploy checkout ref=release/v1.2")
    assert checkout.shipped == [["checkout", "staging", checkout.first_commit]]


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("/deploy", "Missing service"),
        ("/deploy chekout", "Did you mean 'checkout'?"),
        ("/deploy checkout prd", "Did you mean 'prod'?"),
        ("/deploy checkout staging --force", "is not a branch"),
        ("/deploy checkout staging -f", "is not a branch"),
        ("/deploy checkout staging main extra", "is not a branch"),
        ("/deploy checkout staging main\nextra", "is not a branch"),
        ("/deploy checkout staging main;true", "is not a branch"),
        ("/deploy checkout staging $HOME", "is not a branch"),
        ("/deploy checkout staging {env}", "is not a branch"),
        ("/deploy checkout staging a/../b", "is not a branch"),
    ],
)
async def test_bad_arguments_get_a_private_hint_and_no_thread(lab, line, hint):
    thread = await lab.command("ana", line)
    assert hint in thread.reply
    assert "Usage: /deploy <service> [env] [ref]" in thread.reply
    assert not lab.chat.messages
    assert not await lab.platform.runs()


async def test_only_those_allowed_may_deploy(lab):
    thread = await lab.command("dee", "/deploy checkout")
    assert thread.reply == "/deploy is only for group:engineers."
    assert not await lab.platform.runs()


async def test_with_no_default_the_environment_must_be_named(new_lab, table):
    del table["default_environment"]
    async with new_lab() as lab:
        assert "Say where: staging or prod." in (await lab.command("ana", "/deploy checkout")).reply


async def test_one_deploy_per_service_and_environment_at_a_time(lab, checkout):
    first = await lab.command("ana", "/deploy checkout prod")
    second = await lab.command("ben", "/deploy CHECKOUT Prod")
    assert "ana is already deploying checkout to prod" in second.last
    assert "Deployed" in await lab.command("ben", "/deploy checkout staging")
    await first.click("ben", "Reject", text="not on a Friday")
    assert first.last == "Not deployed: rejected by ben. not on a Friday"
    assert (await lab.command("ben", "/deploy checkout prod")).questions
    assert [env for _, env, _ in checkout.shipped] == ["staging"]


async def test_silence_reminds_escalates_and_never_ships(new_lab, table, checkout):
    table["environments"]["prod"] |= {"remind": "8m", "escalate": [{"after": "10m", "to": "dee"}]}
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout prod")
        await thread.click("ben", "Approve")
        await lab.advance("8m")
        assert list(thread.messages[-1].mentions) == ["chi"]
        await lab.advance("2m")
        assert list(thread.messages[-1].mentions) == ["dee"]
        await lab.advance("20m")
        assert thread.last == "Not deployed: expired."
    assert checkout.shipped == []


async def test_a_changed_default_does_not_move_a_waiting_deploy(new_lab, table, checkout):
    table["default_environment"] = "prod"
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout")
        table["default_environment"] = "staging"
        await lab.restart()
        await approve(thread)
    assert checkout.shipped == [["checkout", "prod", checkout.first_commit]]


async def test_taking_the_approvers_away_does_not_open_a_waiting_deploy(lab, table, checkout):
    thread = await lab.command("ana", "/deploy checkout prod")
    table["environments"]["prod"] = {"approvers": []}
    await lab.restart()
    await thread.click("ben", "Reject")
    assert thread.last.startswith("This run is on hold")
    assert checkout.shipped == []


async def test_an_unknown_ref_stops_before_anyone_is_asked(lab):
    thread = await lab.command("ana", "/deploy checkout prod nope")
    assert "Could not resolve nope: the command exited with status 128" in thread.last
    assert not thread.questions


@pytest.mark.parametrize("printed", ["", "main", "abc1234", f"{'a' * 40} x\n{'b' * 40} y"])
async def test_resolving_must_give_one_full_commit(new_lab, checkout, printed):
    checkout.settings["resolve"] = python(f"print({printed!r})")
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout")
    assert "must print one full commit id" in thread.last
    assert checkout.shipped == []


async def test_ls_remote_serves_to_resolve(new_lab, checkout):
    checkout.settings["resolve"] = ["git", "ls-remote", ".", "refs/heads/{ref}"]
    async with new_lab() as lab:
        await lab.command("ana", "/deploy checkout")
    assert checkout.shipped == [["checkout", "staging", checkout.first_commit]]


async def test_a_failed_ship_shows_its_output_and_a_retry_ships_what_was_approved(
    new_lab, checkout
):
    code = "import os, sys\nif not os.path.exists('ready'): sys.exit('no cluster')" + NOTE_ARGUMENTS
    checkout.settings["ship"] = python(code, "{commit}")
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout prod")
        await approve(thread)
        assert thread.last.endswith("the command exited with status 1.\nno cluster")
        (checkout.folder / "ready").touch()
        checkout.commit()
        [run] = await lab.platform.runs(status="failed")
        await lab.platform.retry(run.id, by="ana")
        await lab.settle()
        assert len(thread.questions) == 1
    assert checkout.shipped == [[checkout.first_commit]]


FAILS_ONCE = "import os, sys\nif not os.path.exists('tried'): open('tried', 'w'); sys.exit(1)"


async def test_a_retry_does_not_undo_a_later_deploy(new_lab, checkout):
    checkout.settings["ship"] = python(FAILS_ONCE + NOTE_ARGUMENTS, "{commit}")
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout")
        [run] = await lab.platform.runs(status="failed")
        checkout.commit()
        await lab.command("ben", "/deploy checkout")
        await lab.platform.retry(run.id, by="ana")
        await lab.settle()
        [[shipped]] = checkout.shipped
        assert f"has since moved to {shipped[:12]}" in thread.last


async def test_after_a_day_only_an_admin_can_retry_on_the_old_approval(new_lab, checkout):
    checkout.settings["ship"] = python(FAILS_ONCE + NOTE_ARGUMENTS, "{commit}")
    async with new_lab() as lab:
        await approve(await lab.command("ana", "/deploy checkout prod"))
        [run] = await lab.platform.runs(status="failed")
        await lab.advance("25h")
        refused = await lab.command("ana", f"/robotlab retry {run.id}")
        assert "approved more than a day ago" in refused.reply
        assert checkout.shipped == []
        await lab.platform.retry(run.id)
        await lab.settle()
    assert checkout.shipped == [[checkout.first_commit]]


async def test_a_missing_program_is_named(new_lab, checkout):
    checkout.settings["ship"] = ["./missing.sh"]
    async with new_lab() as lab:
        assert "did not start (./missing.sh: No such" in await lab.command(
            "ana", "/deploy checkout"
        )


async def test_output_is_bounded_plain_and_without_credentials(new_lab, checkout, monkeypatch):
    monkeypatch.setenv("REGISTRY_TOKEN", "sample-token-value")
    checkout.settings["ship"] = python(
        "import os\nprint('line\\n' * 1_000_000, flush=True)\n"
        "os.write(2, b'\\x1b[32mdone\\x1b[0m \\xff\\x00 ' + os.environb[b'REGISTRY_TOKEN'])"
    )
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout")
    assert "[Earlier output is left out.]" in thread.last
    assert thread.last.endswith("done \ufffd ${REGISTRY_TOKEN}")
    assert len(thread.last) < 2_000


async def test_a_password_in_a_url_is_masked(new_lab, checkout, monkeypatch):
    monkeypatch.setenv("APP_DB", "postgres://app:s@mple@db:5432/shop")
    checkout.settings["ship"] = python(
        "import os; print(os.environ['APP_DB'], 'http://web:80/@ana ssh://git@host')"
    )
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout")
    assert thread.last.endswith("postgres://app:***@db:5432/shop http://web:80/@ana ssh://git@host")


async def test_secrets_are_masked_by_their_shape(new_lab, checkout, monkeypatch):
    secret, begin = "0sample1sample2sample", "-----BEGIN PRIVATE KEY-----"
    monkeypatch.setenv("DB_PASS", "sample-pass")
    masked = {
        "sample-pass": "${DB_PASS}",
        f"+ curl -H 'Authorization: Bearer {secret}'": "+ curl -H 'Authorization: Bearer ***'",
        f"+ export VAULT_TOKEN={secret}": "+ export VAULT_TOKEN=***",
        f"helm --password='{secret}' up": "helm --password='***' up",
        f'{{"SecretAccessKey": "{secret}"}}': '{"SecretAccessKey": "***"}',
        f"using ghp_{secret} and eyJ{secret}.e30.{secret}": "using ghp_*** and eyJ***",
        f"{begin}\n{secret}\n-----END": f"{begin}\n***-----END",
        "secret/checkout-tls configured, token: refreshed": None,
    }
    checkout.settings["ship"] = python("print(open('output').read())")
    (checkout.folder / "output").write_text("\n".join(masked))
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout")
    assert thread.last.endswith("\n".join(after or before for before, after in masked.items()))


# The program and its child share a lock, which is free only once both are dead.
HANG = """
import fcntl, os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
if os.fork():
    print("[]", file=open("shipped", "a"), flush=True)
time.sleep(60)
"""


def all_are_dead(checkout):
    with open(checkout.folder / "lock") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


async def test_a_timeout_kills_the_whole_process_group(new_lab, checkout, monkeypatch):
    monkeypatch.setattr(programs, "SECONDS_TO_CLEAN_UP", 0.05)
    checkout.settings |= {"ship": python(HANG), "timeout": "2s"}
    async with new_lab() as lab:
        assert "was stopped after 2 s" in await lab.command("ana", "/deploy checkout")
    await until(lambda: all_are_dead(checkout))


SERVER = """
import asyncio, sys
from robotlab_deploy import programs, settings
service = settings.Service(resolve=["true"], ship=sys.argv[1:])
asyncio.run(programs.ship(service, service="s", env="e", commit="c", progress=None))
"""


async def test_a_ship_does_not_outlive_a_server_that_is_killed(checkout):
    server = await asyncio.create_subprocess_exec(
        sys.executable, "-c", SERVER, *python(HANG), cwd=checkout.folder
    )
    try:
        await until(lambda: checkout.shipped)
    finally:
        server.kill()
        await server.wait()
    await until(lambda: all_are_dead(checkout))


async def test_a_ship_cut_off_by_a_stop_is_reported_and_not_repeated(new_lab, checkout):
    checkout.settings["ship"] = python(HANG)
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout", settle=False)
        await until(lambda: checkout.shipped)
        await lab.restart()
        assert "its outcome is unknown" in thread.last
    await until(lambda: all_are_dead(checkout))
    assert len(checkout.shipped) == 1


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("allow", "group:enginers", "deploy.allow: .*Did you mean 'engineers'"),
        ("default_environment", "qa", "There is no environment 'qa'"),
        ("environments.prod", {}, "prod.approvers: this key is required"),
        ("environments.prod.approvers", ["ben", "chii"], "prod: .*Did you mean 'chi'"),
        ("environments.prod.approvers", [], "quorum is set, but nobody is asked"),
        ("environments.prod.approvers", "anyone", "the quorum is 2, but only 0"),
        ("environments.prod.quorum", 4, "the quorum is 4, but only 3"),
        ("environments.prod.timeout", "soon", "prod.timeout: 'soon' is not a duration"),
        ("environments.prod.escalate", [{"after": "1h", "to": "dee"}], "after the timeout"),
        ("environments.-x", {"approvers": []}, "rename '-x'"),
        ("services.checkout.ship", "make deploy", "not a shell line"),
        ("services.checkout.ship", ["ship", "{ref}"], "unknown placeholder"),
        ("services.checkout.ship", ["ship", "{env.upper}"], "unknown placeholder"),
        ("services.checkout.resolve", ["./{ref}"], "pick the program"),
        ("services.checkout.folder", "nowhere", "there is no folder"),
    ],
)
async def test_a_mistake_in_the_settings_stops_the_start(new_lab, table, key, value, message):
    *above, last = key.split(".")
    for part in above:
        table = table[part]
    table[last] = value
    with pytest.raises(ConfigError, match=message):
        async with new_lab():
            pass


async def test_a_check_finds_a_program_that_cannot_be_run(new_lab, checkout):
    checkout.settings["ship"] = ["./ship-{env}.sh", "{commit}"]
    for env, mode in [("staging", 0o755), ("prod", 0o644)]:
        (checkout.folder / f"ship-{env}.sh").touch(mode)
    async with new_lab():
        [problem] = await check_programs()
        assert problem.startswith("deploy.services.checkout.ship: ./ship-prod.sh is missing or")
        (checkout.folder / "ship-prod.sh").chmod(0o755)
        assert await check_programs() == []


async def test_a_script_without_its_first_line_is_explained(new_lab, checkout):
    checkout.settings["ship"] = ["./ship.sh"]
    (checkout.folder / "ship.sh").touch(0o755)
    (checkout.folder / "ship.sh").write_text("echo shipped\n")
    async with new_lab() as lab:
        assert "must begin with #!" in (await lab.command("ana", "/deploy checkout")).last


async def test_one_message_shows_the_latest_line_and_the_log_follows_as_a_file(
    new_lab, checkout, monkeypatch
):
    monkeypatch.setenv("SIGNING_KEY", "first-line-of-key\nsecond-line-of-key")
    monkeypatch.setattr(programs, "PROGRESS_INTERVAL", 0.02)
    checkout.settings["ship"] = python(
        "import os, time\n"
        "print('step\\n' * 600 + 'using first-line-of-key\\nsecond-line', end='', flush=True)\n"
        "while not os.path.exists('go'): time.sleep(0.01)\n"
        "print('-of-key'); raise SystemExit(3)"
    )
    async with new_lab() as lab:
        thread = await lab.command("ana", "/deploy checkout", settle=False)
        await until(lambda: thread.last.endswith(".\nusing ${SIGNING_KEY}"))
        (checkout.folder / "go").touch()
        await lab.settle()
        _, progress, log, outcome = thread.messages
        assert progress.text.endswith("failed.") and "status 3" in outcome.text
        assert await log.files[0].read() == b"step\n" * 600 + b"using ${SIGNING_KEY}\n"


async def test_a_rollback_undoes_only_the_deploy_that_its_button_is_on(lab, checkout):
    first = await lab.command("ana", "/deploy checkout")
    assert not any(message.buttons for message in first.messages)
    good = checkout.commit()
    second = await lab.command("ana", "/deploy checkout")
    checkout.commit()
    await lab.command("ana", "/deploy checkout")
    again = await lab.command("ana", "/deploy checkout")
    await second.click("ben", "Roll back")
    assert "has since moved" in second.last
    await again.click("ben", "Roll back")
    await again.click("ben", "Roll back")
    assert "no earlier deploy" in await lab.command("ana", "/deploy-rollback checkout")
    assert checkout.shipped[4:] == [["checkout", "staging", good]]
