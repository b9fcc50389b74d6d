"""A regular request to a service that raises the alarm when the requests stop."""

import logging

import aiohttp

from robotlab_oncall.callouts import TIMEOUT
from robotlab_oncall.definition import bot, settings

log = logging.getLogger("robotlab.oncall")


@bot.repeat
async def heartbeat() -> float | None:
    if (chosen := settings().heartbeat) is None:
        return None
    # A server that cannot store an alert is as good as down, so then this fails first.
    await bot.transaction(lambda tx: tx.records.put("heartbeat", tx.now.timestamp()))
    try:
        async with (
            aiohttp.ClientSession(timeout=TIMEOUT, trust_env=True) as session,
            session.get(chosen.url.get_secret_value(), allow_redirects=False) as response,
        ):
            if response.status >= 300:
                log.warning("The heartbeat got %s. Check oncall.heartbeat.url.", response.status)
    except (aiohttp.ClientError, TimeoutError) as error:
        log.warning("The heartbeat got no answer (%s).", type(error).__name__)
    return chosen.every
