"""A regular request to a service that raises the alarm when the requests stop."""

import logging

from robotlab import RobotLabError
from robotlab.connector.http import request
from robotlab_oncall.definition import bot, settings

log = logging.getLogger("robotlab.oncall")


@bot.repeat
async def heartbeat() -> float | None:
    # Someone's chat must not hide that the server is down.
    if (chosen := settings().heartbeat) is None or bot.in_terminal:
        return None
    # A server that cannot store an alert is as good as down, so then this fails first.
    await bot.transaction(lambda tx: tx.records.put("heartbeat", tx.now.timestamp()))
    try:
        async with request("The heartbeat's URL", "GET", chosen.url.get_secret_value()) as response:
            if response.status >= 300:
                log.warning("The heartbeat got %s. Check oncall.heartbeat.url.", response.status)
    except RobotLabError as error:
        log.warning("%s", error)
    return chosen.every
