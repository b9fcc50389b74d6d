"""`robotlab demo --web`: the console, beside the chat in the terminal."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from robotlab.config import Config
from robotlab.config.sections import Http
from robotlab.platform import Platform
from robotlab.services import sign_in
from robotlab.services.operators import CLI


def on_a_free_port(config: Config) -> Config:
    """The usual port, unless something has it: the demo has no file in which to choose another."""
    host = config.http.listen[0]
    try:
        socket.create_server(config.http.listen).close()
    except OSError:
        with socket.create_server((host, 0)) as probe:
            port = probe.getsockname()[1]
        return config.model_copy(update={"http": Http.model_construct(listen=(host, port))})
    return config


@asynccontextmanager
async def serving(platform: Platform) -> AsyncIterator[str]:
    from robotlab.web import console
    from robotlab.web.server import Server

    people = platform.database.directory.people
    async with Server(platform.config.http.listen, console.routes(platform)):
        links = await platform.database.commit(
            lambda uow: [f"  {name}  {sign_in.new_link(uow, name)}" for name in people],
            via=CLI,
        )
        yield "\n".join(
            [
                "\n\nA new database begins with sample incidents. Texts and calls are simulated.",
                f"The web console. Each link works once, within {sign_in.LINK_MINUTES} "
                "minutes; /robotlab console gives another.",
                *links,
            ]
        )
