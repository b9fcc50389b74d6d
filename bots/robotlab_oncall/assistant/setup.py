"""Turns the assistant on, if the settings have one."""

from robotlab import Bot, UsageError
from robotlab_oncall.definition import bot, settings


@bot.configure
def add_assistant(more: Bot) -> None:
    if (chosen := settings().robot) is None:
        return
    # Imported here, so that a server with no assistant never loads the model library.
    from robotlab_oncall.assistant import toolbox, work

    try:
        work.add_to(more, toolbox.Toolbox(chosen))
    except UsageError as error:
        raise UsageError(f"assistant: {error}") from None


@bot.on_check
async def try_mcp_servers() -> list[str]:
    """Otherwise a wrong command or a misspelt tool would first show during an incident."""
    if (chosen := settings().robot) is None or not chosen.mcp:
        return []
    from robotlab_oncall.assistant.toolbox import Toolbox

    return await Toolbox(chosen).try_servers()


@bot.on_load
def check_approvers() -> None:
    if (chosen := settings().assistant) is None or chosen.approvers is None:
        return
    try:
        known = bot.check_audience(chosen.approvers, trusted=True)
    except UsageError as error:
        raise UsageError(f"assistant.approvers: {error}") from None
    if len(known) < chosen.quorum and not bot.may_grow(chosen.approvers):
        raise UsageError(
            f"assistant.quorum: {chosen.quorum} is more than there are approvers. Name more people."
        )
