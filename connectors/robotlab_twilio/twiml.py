"""What Twilio is told to say or to text. It is built as a tree, so text stays text."""

from collections.abc import Mapping
from xml.etree.ElementTree import Element, SubElement, tostring

from robotlab_twilio import gsm

#: Someone who has just woken misses the first reading. Each one keeps voicemail on the line longer.
_READINGS = 2
_SECONDS_FOR_A_KEY = 7


def menu(text: str, choices: Mapping[str, str], action: str) -> str:
    """Reads the text and the label of each key, and posts the key that is pressed to `action`."""
    response = Element("Response")
    keys = " ".join(
        f"Press {key} to {label[:1].lower()}{label[1:]}." for key, label in choices.items()
    )
    for _ in range(_READINGS):
        # With no key that finishes, "#" is a wrong key like any other.
        gather = SubElement(response, "Gather", action=action, numDigits="1", finishOnKey="")
        gather.set("timeout", str(_SECONDS_FOR_A_KEY))
        _say(gather, f"This is RobotLab. {text}")
        _say(gather, keys)
    _say(response, "No key was pressed. Goodbye.")
    return tostring(response, "unicode")


def goodbye(text: str | None) -> str:
    response = Element("Response")
    _say(response, f"{text or ''} Goodbye.")
    SubElement(response, "Hangup")
    return tostring(response, "unicode")


def reply(text: str | None) -> str:
    """With no text, nothing is sent."""
    response = Element("Response")
    if body := gsm.fit(text or ""):
        SubElement(response, "Message").text = body
    return tostring(response, "unicode")


def _say(parent: Element, text: str) -> None:
    # XML cannot hold control characters, even escaped.
    printable = "".join(character if character.isprintable() else " " for character in text)
    SubElement(parent, "Say").text = " ".join(printable.split())
