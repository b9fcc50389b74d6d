"""Buttons, menus and forms. Each carries its question, so it works after any restart."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, TypeVar

from robotlab.connector import Button, Card
from robotlab_slack.api import Json

#: More plain choices than this become a menu.
_MOST_BUTTONS = 5
_LABEL_LENGTH = 75
_FIELD = "answer"

Item = TypeVar("Item")


@dataclass(frozen=True)
class Choice:
    """What a button or a menu option stands for."""

    question: str
    value: str
    prompt: str = ""

    def encode(self) -> str:
        return f"{self.question} {self.value} {_clip(self.prompt, 500)}".rstrip()

    @classmethod
    def of(cls, action: Json) -> Self | None:
        """None for a control that is not ours."""
        encoded = (action.get("selected_option") or action).get("value", "").split(" ", 2)
        ours = action.get("action_id", "").startswith("robotlab-") and len(encoded) > 1
        return cls(*encoded) if ours else None


def action_blocks(card: Card) -> list[Json]:
    plain = [b for b in card.buttons if b.style == "plain" and b.prompt is None]
    in_menu = {b.value for b in plain} if len(plain) > _MOST_BUTTONS else set()
    options, buttons = [], []
    for number, button in enumerate(card.buttons, 1):
        prompt = "" if button.prompt is None else button.prompt.strip() or "Your answer"
        control: Json = {
            "text": _text(_label(number, button), _LABEL_LENGTH),
            "value": Choice(card.question, button.value, prompt).encode(),
        }
        if button.value in in_menu:
            options.append(control)
        else:
            style = {} if button.style == "plain" else {"style": button.style}
            buttons.append({"type": "button", **control, **style})
    menus = [
        {"type": "static_select", "placeholder": _text("Choose", 150), "options": batch}
        for batch in _batches(options, 100)
    ]
    elements = [{**e, "action_id": f"robotlab-{n}"} for n, e in enumerate([*menus, *buttons])]
    return [{"type": "actions", "elements": batch} for batch in _batches(elements, 25)]


def labels_size(card: Card) -> int:
    return sum(min(len(button.label), _LABEL_LENGTH) for button in card.buttons)


def _label(number: int, button: Button) -> str:
    """Long labels may be alike once clipped, so they get the number they have in the hint."""
    label = button.label
    fits = label.strip() and _clip(label, _LABEL_LENGTH) == label
    return label if fits else f"{number}) {label}"


def form(choice: Choice, title: str, origin: Json) -> Json:
    """A modal with one text field. `origin` comes back with what is typed."""
    field = {"type": "plain_text_input", "action_id": _FIELD, "multiline": True}
    return {
        "type": "modal",
        "callback_id": "robotlab-form",
        "private_metadata": json.dumps([choice.question, choice.value, origin]),
        "title": _text(title, 24),
        "submit": _text("Send", 24),
        "close": _text("Cancel", 24),
        "blocks": [
            {
                "type": "input",
                "block_id": _FIELD,
                "label": _text(choice.prompt, 2_000),
                "element": field,
                # The platform knows whether this answer needs its text.
                "optional": True,
            }
        ],
    }


def read_form(view: Json) -> tuple[Choice, str, Json]:
    """The choice, the text and the origin of a submitted `form`."""
    question, value, origin = json.loads(view["private_metadata"])
    typed = view["state"]["values"][_FIELD][_FIELD].get("value") or ""
    return Choice(question, value), typed, origin


def _text(text: str, length: int) -> Json:
    return {"type": "plain_text", "text": _clip(text, length), "emoji": False}


def _clip(text: str, length: int) -> str:
    """Counts in UTF-16, the stricter reading of Slack's limits."""
    units = text.encode("utf-16-le", errors="replace")
    if len(units) <= 2 * length:
        return text
    return units[: 2 * (length - 1)].decode("utf-16-le", errors="ignore") + "…"


def _batches(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
