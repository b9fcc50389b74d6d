"""Claim, resolve, approve, ship. A rollback ships the commit that was there before."""

import asyncio
from functools import partial
from uuid import uuid4

from robotlab import (
    Action,
    Bot,
    ClaimHeld,
    ConfigError,
    Context,
    File,
    Message,
    Refused,
    RobotLabError,
    Transaction,
    UsageError,
)
from robotlab_deploy import programs
from robotlab_deploy.settings import Settings

bot = Bot("deploy", settings=Settings, files=True)


@bot.on_load
def check_audiences() -> None:
    settings: Settings = bot.settings
    _people("allow", settings.allow)
    _people("allow_rollback", settings.allow_rollback or [])
    for name, environment in settings.environments.items():
        key = f"environments.{name}"
        audience = environment.approvers + [one for step in environment.escalate for one in step.to]
        people = _people(key, audience)
        needed = environment.quorum
        # Who is on call, or in a synced group, is counted when the question is put.
        uncounted = bot.may_grow(audience) or (needed == 1 and "anyone" in audience)
        if audience and not uncounted and len(people) < needed:
            raise ConfigError(
                f"deploy.{key}: the quorum is {needed}, but only {len(people)} can be asked. "
                "Add approvers or lower the quorum."
            )


@bot.on_check
async def check_programs() -> list[str]:
    """Or a missing one would show only after people had approved."""
    settings: Settings = bot.settings
    problems = []
    for name, service in settings.services.items():
        for key, command in (("resolve", service.resolve), ("ship", service.ship)):
            problems += [
                f"deploy.services.{name}.{key}: {program} is missing or is not executable. "
                f"A path starts from {service.folder}, and a bare name is sought in PATH."
                for program in programs.missing(command, service, name, settings.environments)
            ]
    return problems


def check_request(user: str | None, service: str, env: str = "", ref: str = "") -> None:
    settings: Settings = bot.settings
    if user is not None and not bot.includes(settings.allow, user):
        raise Refused(f"/deploy is only for {', '.join(settings.allow)}.")
    settings.target(service, env, ref)


def check_rollback(user: str | None, service: str, env: str = "", commit: str = "") -> None:
    settings: Settings = bot.settings
    allowed = settings.allow_rollback or settings.allow
    if user is not None and not bot.includes(allowed, user):
        raise Refused(f"Rolling back is only for {', '.join(allowed)}.")
    settings.target(service, env)


@bot.command("deploy", idempotent=True, check=check_request)
async def deploy(ctx: Context, service: str, env: str = "", ref: str = "") -> str:
    """Deploy a branch, a tag or a commit of a service."""
    settings: Settings = bot.settings
    # Recorded, so that a default which changes while people decide cannot move this deploy.
    service, env, ref = await ctx.once(
        "target", settings.target, service, env, ref, idempotent=True
    )
    if busy := await _claim(ctx, service, env):
        return f"Not deployed: {busy}"
    commit = await ctx.once("resolve", _resolve, service=service, env=env, ref=ref, idempotent=True)
    approved, words = await _approve(ctx, env, f"Deploy {service} to {env} at {commit} ({ref})?")
    if not approved:
        return f"Not deployed: {words}"
    output = await _ship_and_record(ctx, service, env, commit, is_rollback=False)
    return f"Deployed {service} to {env} at {commit[:12]}{words}.{output}"


@bot.command("deploy-rollback", idempotent=True, check=check_rollback)
async def rollback(ctx: Context, service: str, env: str = "", commit: str = "") -> str:
    """Undo the latest deploy of a service, if that was of this commit."""
    service, env, _ = await ctx.once("target", bot.settings.target, service, env, idempotent=True)
    if busy := await _claim(ctx, service, env):
        return f"Not rolled back: {busy}"
    latest = await bot.transaction(partial(_latest, service, env), name="latest")
    current, before = latest["commit"], latest["before"]
    if current and not current.startswith(commit.lower()):
        return f"Not rolled back: {service} in {env} has since moved to {current[:12]}."
    if not before:
        return f"Not rolled back: no earlier deploy of {service} to {env} is known. Use /deploy."
    question = f"Roll {service} in {env} back from {current[:12]} to {before}?"
    approved, words = await _approve(ctx, env, question)
    if not approved:
        return f"Not rolled back: {words}"
    output = await _ship_and_record(ctx, service, env, before, is_rollback=True)
    return f"Rolled {service} in {env} back to {before[:12]}{words}.{output}"


async def _claim(ctx: Context, service: str, env: str) -> str:
    """Returns who is in the way, if anyone is."""
    try:
        await ctx.claim(f"deploy:{service}:{env}")
    except ClaimHeld as held:
        return (
            f"{held.holder or 'someone'} is already deploying {service} to {env} "
            f"(run {held.run}). Wait for that run to end, or cancel it."
        )
    return ""


async def _approve(ctx: Context, env: str, question: str) -> tuple[bool, str]:
    """Whether to go on, and the words that say who decided."""
    environment = bot.settings.environment(env)
    if not environment.approvers:
        return True, ""
    decision = await ctx.approve(
        question,
        to=environment.approvers,
        quorum=environment.quorum,
        timeout=environment.timeout,
        remind=environment.remind,
        escalate=[(step.after, step.to) for step in environment.escalate],
    )
    names = " and ".join(decision.by)
    if decision:
        return True, f", approved by {names}"
    by = f" by {names}" if decision.status == "rejected" else ""
    return False, f"{decision.status}{by}. {decision.reason}".strip()


async def _ship_and_record(
    ctx: Context, service: str, env: str, commit: str, *, is_rollback: bool
) -> str:
    """Returns the end of the output."""
    await ctx.sleep(0)  # a wait, so that a cancellation which came meanwhile stops it here
    what = f"{service} to {env} at {commit[:12]}"
    message = await ctx.say(f"Shipping {what}.")
    replaced = await bot.transaction(partial(_latest, service, env), name="replaced")
    output: str = await ctx.once("ship", _ship, ctx, message, service, env, commit, replaced)
    record = partial(_record, service, env, commit, is_rollback)
    before = await bot.transaction(record, name="shipped")
    undo = Action("Roll back", "deploy-rollback", service=service, env=env, commit=commit)
    if before:
        await message.edit(f"Shipped {what}, in place of {before[:12]}.", buttons=[undo])
    else:
        await message.edit(f"Shipped {what}.")
    return output


def _latest(service: str, env: str, tx: Transaction) -> dict[str, str]:
    found: dict[str, str] = tx.records.get(f"{service}:{env}", {"commit": "", "before": ""})
    return found


def _record(service: str, env: str, commit: str, is_rollback: bool, tx: Transaction) -> str:
    """Returns the commit that a rollback would ship. It is never one that was rolled back."""
    latest = _latest(service, env, tx)
    before = latest["before" if latest["commit"] == commit else "commit"]
    before = "" if is_rollback else before
    tx.records.put(f"{service}:{env}", {"commit": commit, "before": before})
    return before


# These look the service up themselves. As an argument, an edit to it would hold a waiting run.
async def _resolve(service: str, env: str, ref: str) -> str:
    return await programs.resolve(bot.settings.service(service), service=service, env=env, ref=ref)


async def _ship(
    ctx: Context, message: Message, service: str, env: str, commit: str, replaced: dict[str, str]
) -> str:
    """The log is posted here, so that a failure has one too, and the journal none."""
    what = f"{service} to {env} at {commit[:12]}"

    async def progress(line: str) -> None:
        await message.edit(f"Shipping {what}.\n{line}".strip())

    latest = await bot.transaction(partial(_latest, service, env), name=f"latest {uuid4()}")
    if latest != replaced:  # Only a retry can find this, since the claim was given up meanwhile.
        raise RobotLabError(
            f"Not shipped: {service} in {env} has since moved to {latest['commit'][:12]}, and "
            "this would undo that. Start a new deploy."
        )
    await progress("")  # A retry finds the message saying that it failed.
    ending = await programs.ship(
        bot.settings.service(service), service=service, env=env, commit=commit, progress=progress
    )
    if log := await asyncio.to_thread(lambda: ending.log):
        file = File(f"{service}-{env}-{commit[:12]}.log", f"{log}\n")
        await ctx.say(files=[file], name=f"log {uuid4()}")  # a name of its own at each retry
    if ending.problem:
        await message.edit(f"Shipping {what} failed.")
        raise RobotLabError(
            f"Shipping {service} to {env} failed: the command {ending.problem}.{ending.shown}"
        )
    return ending.shown


def _people(key: str, audience: list[str]) -> list[str]:
    try:
        return bot.check_audience(audience, trusted=True)
    except UsageError as error:
        raise ConfigError(f"deploy.{key}: {error}") from None
