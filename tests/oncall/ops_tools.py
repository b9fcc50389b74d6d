"""Tools for the assistant, which its settings name."""

from robotlab import tool

restarted = []


def recent_deploys(service: str) -> str:
    """List a service's latest deploys."""
    return f"{service} v42, 4 minutes ago"


def restart(service: str) -> str:
    """Restart a service."""
    restarted.append(service)
    return "It is up again."


@tool(approval="eve")
def drop_slot() -> None:
    restarted.append("slot")
