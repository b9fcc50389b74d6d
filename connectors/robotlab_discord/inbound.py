"""Hands messages, commands, clicks and forms to the platform, and gives Discord its response."""

import asyncio
import logging
from collections.abc import AsyncIterator, Coroutine, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any
from weakref import WeakValueDictionary

import discord

from robotlab.connector import (
    FORM,
    ActionEvent,
    CommandEvent,
    DeleteEvent,
    Host,
    MessageEvent,
    command_in,
    describe,
)
from robotlab.connector.layout import Control
from robotlab_discord import commands, controls, forms, layout
from robotlab_discord.directory import NEEDED, Directory, place_of
from robotlab_discord.ephemeral import WORKING, Ephemeral
from robotlab_discord.errors import FAILURES, error_for
from robotlab_discord.reading import Reader, event_id, has_words_of_a_person

log = logging.getLogger(__name__)

#: Real seconds for which a response waits for the commit. Discord allows three in all.
DEFER_AFTER = 1.5
#: Real seconds that what has arrived is given at a stop.
GRACE = 3.0
_NEEDED_IN_A_THREAD = discord.Permissions(
    view_channel=True, read_message_history=True, send_messages_in_threads=True
)
_NOT_STORED = "I could not store that. If nothing comes of it in a moment, please try again."
_NOT_INVITED = (
    "Nothing was started: I am not in this private thread. Mention me here, which adds me, "
    "and give the command again."
)
_NOT_OURS = "That control no longer does anything."


class Inbound:
    def __init__(
        self, directory: Directory, reader: Reader, ephemeral: Ephemeral, host: Host
    ) -> None:
        self._ephemeral = ephemeral
        self._directory = directory
        self._reader = reader
        self._host = host
        self._storing: set[asyncio.Task[Any]] = set()
        self._responding: set[asyncio.Task[Any]] = set()
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def close(self) -> None:
        """Storing ends first, so that whoever it fails can still be told."""
        await asyncio.sleep(0)  # An event that has been read may not have reached us yet.
        for tasks in (self._storing, self._responding):
            if tasks:
                await asyncio.wait(tasks, timeout=GRACE)
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def on_message(self, message: discord.Message) -> None:
        if has_words_of_a_person(message):
            await _start(self._take_message(message), self._storing)

    async def on_raw_message_edit(self, edit: discord.RawMessageUpdateEvent) -> None:
        if edit.message.edited_at:  # A link's preview is an update too.
            await self.on_message(edit.message)

    async def on_raw_message_delete(self, gone: discord.RawMessageDeleteEvent) -> None:
        await _start(self._take_deletions(gone.channel_id, [gone.message_id]), self._storing)

    async def on_raw_bulk_message_delete(self, gone: discord.RawBulkMessageDeleteEvent) -> None:
        await _start(self._take_deletions(gone.channel_id, gone.message_ids), self._storing)

    async def on_raw_reaction_add(self, added: discord.RawReactionActionEvent) -> None:
        by_a_bot = added.member is not None and added.member.bot
        if not by_a_bot and self._host.takes_reaction(added.emoji.name):
            await _start(self._take_reaction(added), self._storing)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        """No view is involved, so a control outlives its process, and even its message."""
        is_typing = interaction.type == discord.InteractionType.autocomplete
        is_private = not is_typing and self._is_private(interaction)
        responded = self._ephemeral.expect(_id_of(interaction), interaction) if is_private else None
        try:
            work = self._suggest(interaction) if is_typing else self._respond(interaction)
            await _start(work, self._responding)
        except FAILURES as error:
            log.warning("%s", error_for("respond to a command or a click", error))
        finally:
            if responded:
                responded.set()

    def _read(self, interaction: discord.Interaction) -> commands.Invocation:
        return commands.read(interaction.data or {}, self._host.commands, self._reader.plain)

    def _is_private(self, interaction: discord.Interaction) -> bool:
        if interaction.type != discord.InteractionType.application_command:
            return False
        given = self._read(interaction)
        command = command_in(f"{given.name} {given.text}", self._host.commands)
        return bool(command and command.private) and not place_of(interaction.channel).direct

    async def _suggest(self, interaction: discord.Interaction) -> None:
        name, _, arguments, focused = self._read(interaction)
        values: Sequence[str] = ()
        if arguments and focused:
            sender = await self._directory.sender(interaction.user.id, interaction.guild_id)
            values = await self._host.complete(sender, name, focused, str(arguments[focused]))
        await interaction.response.autocomplete(commands.as_choices(values))

    async def _take_message(self, message: discord.Message) -> None:
        async with self._in_turn(message.channel.id):
            channel = message.channel
            if isinstance(channel, discord.PartialMessageable):
                channel = await self._directory.channel(channel.id)
            guild = channel.guild.id if channel.guild else None
            event = await self._reader.event(message, place_of(channel), guild)
            if event.edit_of and not (event.place.thread or event.place.direct):
                return  # It cannot have been an answer.
            if obstacle := _obstacle_to_mention(event, channel):
                await _refuse(message, obstacle)
                return
            try:
                await self._host.accept(event)
            except Exception:
                # A command is not read from the history, so only its sender can bring it back.
                if event.addressed and not event.sender.outsider:
                    await _refuse(message, _NOT_STORED)
                raise

    async def _take_reaction(self, added: discord.RawReactionActionEvent) -> None:
        async with self._in_turn(added.channel_id):
            if event := await self._reader.reaction(added):
                await self._host.accept(event)

    async def _take_deletions(self, channel_id: int, messages: Iterable[int]) -> None:
        async with self._in_turn(channel_id):
            place = place_of(await self._directory.channel(channel_id))
            for gone in map(event_id, messages):
                await self._host.accept(
                    DeleteEvent(id=f"{gone}:deleted", place=place, message=gone)
                )

    @asynccontextmanager
    async def _in_turn(self, channel_id: int) -> AsyncIterator[None]:
        """Look-ups take different times, and must not let one message overtake another."""
        async with self._turns.setdefault(channel_id, asyncio.Lock()):
            try:
                yield
            except Exception as error:
                log.warning("A message from Discord was not stored: %s", describe(error))
                # Discord will not send it again, but an answer can be read from the history.
                self._host.reconnected()

    async def _respond(self, interaction: discord.Interaction) -> None:
        data: Mapping[str, Any] = interaction.data or {}
        control, response = controls.control_in(data), interaction.response
        if control and control.prompt:
            await response.send_modal(controls.form(control))
            return
        if control and control.value == FORM and await self._form(interaction, data, control):
            return
        is_command = interaction.type == discord.InteractionType.application_command
        work = self._command(interaction) if is_command else self._action(interaction, data)
        storing = _start(work, self._storing)
        # Responding after the commit lets Discord tell the sender if we die before it.
        await asyncio.wait([storing], timeout=DEFER_AFTER)
        stopgap = WORKING if self._is_private(interaction) else ""
        thinking = not storing.done() or (is_command and not (_reply(storing) or stopgap))
        if thinking:
            await response.defer(ephemeral=True, thinking=True)
            await asyncio.wait([storing])
        if not storing.cancelled() and (error := storing.exception()):
            log.warning("A command or a click from Discord was not stored: %s", describe(error))
        first, *rest = layout.draw_private(_reply(storing) or stopgap) or [""]
        if thinking and first:
            await interaction.edit_original_response(content=first)
        elif thinking:
            await interaction.delete_original_response()
        elif first:
            await response.send_message(first, ephemeral=True, suppress_embeds=True)
        else:
            await response.defer()
        for text in rest:
            await interaction.followup.send(text, ephemeral=True, suppress_embeds=True)

    async def _form(
        self, interaction: discord.Interaction, data: Mapping[str, Any], control: Control
    ) -> bool:
        """Open a page of a form, or take one in. False if it is not this person's to fill in."""
        event = ActionEvent(
            **await self._common(interaction),
            question=control.question,
            value=FORM,
            fields=forms.entered_in(data),
        )
        if event.fields is None:
            if form := await self._host.form_for(event):
                await interaction.response.send_modal(forms.modal(form, event.question))
            return form is not None
        storing = _start(self._host.accept(event), self._storing)
        # Responding after the commit leaves the modal open, with its values, if we die before it.
        await asyncio.wait([storing], timeout=DEFER_AFTER)
        await interaction.response.defer(ephemeral=True, thinking=True)
        await asyncio.wait([storing])
        form = None if _reply(storing) else await self._host.form_for(event)
        view = forms.way_on(form, event.question) if form else None
        if texts := layout.draw_private(forms.what_is_left(form) if form else _reply(storing)):
            await interaction.edit_original_response(content=texts[0], view=view)
        else:
            await interaction.delete_original_response()
        return True

    async def _command(self, interaction: discord.Interaction) -> str | None:
        if not self._is_private(interaction):
            if obstacle := _obstacle(interaction.channel, interaction.app_permissions):
                return obstacle
            if await self._directory.is_shut_out_of(interaction.channel):
                return _NOT_INVITED
        name, text, arguments, _ = self._read(interaction)
        common = await self._common(interaction)
        return await self._host.accept(
            CommandEvent(**common, name=name, text=text, arguments=arguments)
        )

    async def _action(
        self, interaction: discord.Interaction, data: Mapping[str, Any]
    ) -> str | None:
        if (control := controls.control_in(data)) is None:
            return _NOT_OURS
        common, text = await self._common(interaction), controls.typed_in(data)
        return await self._host.accept(
            ActionEvent(**common, question=control.question, value=control.value, text=text)
        )

    async def _common(self, interaction: discord.Interaction) -> dict[str, Any]:
        return {
            "id": _id_of(interaction),
            "sender": await self._directory.sender(interaction.user.id, interaction.guild_id),
            "place": place_of(interaction.channel),
            "at": interaction.created_at.timestamp(),
        }


def _id_of(interaction: discord.Interaction) -> str:
    return f"interaction:{interaction.id}"


def _start(work: Coroutine[Any, Any, Any], tasks: set[asyncio.Task[Any]]) -> asyncio.Task[Any]:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


def _reply(storing: asyncio.Task[str | None]) -> str:
    return _NOT_STORED if storing.cancelled() or storing.exception() else storing.result() or ""


async def _refuse(message: discord.Message, text: str) -> None:
    """Not as a reply, which needs a permission that may be the one missing."""
    try:
        await message.channel.send(text, nonce=message.id)
    except FAILURES as error:
        log.warning("%s %s", text, error_for(f"say so in {message.channel.id}", error))


def _obstacle_to_mention(event: MessageEvent, channel: Any) -> str | None:
    """Only for one that needs a new thread. An answer counts wherever it can be heard."""
    needs_thread = event.addressed and event.place.thread is None and not event.sender.outsider
    # A server's details may not have come yet.
    me = getattr(channel.guild, "me", None)
    return _obstacle(channel, channel.permissions_for(me)) if needs_thread and me else None


def _obstacle(channel: Any, granted: discord.Permissions) -> str | None:
    """Commands can be given even where the bot could not say what came of them."""
    if isinstance(channel, discord.DMChannel):
        return None
    if not isinstance(channel, discord.TextChannel | discord.Thread):
        return "Nothing was started: I need a thread to work in. Use a text channel, or a DM."
    in_thread = isinstance(channel, discord.Thread)
    if isinstance(channel, discord.Thread) and channel.locked and not granted.manage_threads:
        return "Nothing was started: this thread is locked."
    missing = (_NEEDED_IN_A_THREAD if in_thread else NEEDED) & ~granted
    # No permission at all is what discord.py gives when Discord has not said.
    if missing.value and granted.value and not granted.administrator:
        names = [name.replace("read_messages", "view_channel") for name, on in missing if on]
        listed = ", ".join(name.replace("_", " ").title() for name in names)
        return f"Nothing was started: here I lack {listed}. Ask an admin, or use another channel."
    return None
