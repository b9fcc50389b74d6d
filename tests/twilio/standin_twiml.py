"""The TwiML that the stand-in runs. Any other verb or attribute is refused."""

from xml.etree import ElementTree

#: Each verb's attributes, and the verbs that it may hold.
_VERBS = {
    "Say": ({"language", "voice"}, set()),
    "Pause": ({"length"}, set()),
    "Gather": ({"action", "method", "numDigits", "timeout", "finishOnKey"}, {"Say", "Pause"}),
    "Hangup": (set(), set()),
    "Message": (set(), set()),
}
_TOP = {"call": {"Say", "Pause", "Gather", "Hangup"}, "text": {"Message"}}


def parse(document, kind):
    """Its verbs, or None if Twilio would report an application error."""
    try:
        root = ElementTree.fromstring(document)
    except ElementTree.ParseError:
        return None
    is_valid = root.tag == "Response" and all(_is_valid(verb, _TOP[kind]) for verb in root)
    return list(root) if is_valid else None


def _is_valid(verb, allowed):
    if verb.tag not in allowed:
        return False
    attributes, children = _VERBS[verb.tag]
    # A call whose TwiML was given inline has no address for a relative one to start from.
    if verb.tag == "Gather" and not verb.get("action", "").startswith("http"):
        return False
    if verb.tag in ("Say", "Message") and not (verb.text or "").strip():
        return False
    return set(verb.attrib) <= attributes and all(_is_valid(child, children) for child in verb)
