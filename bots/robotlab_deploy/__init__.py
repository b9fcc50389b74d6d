"""`/deploy <service> [env] [ref]`, set up by the [deploy] table. See docs/guides/deploy.md."""

from robotlab_deploy.command import bot

__all__ = ["bot"]
