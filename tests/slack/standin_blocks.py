"""Block Kit for the stand-in: what Slack refuses, what it shows, and whom it notifies."""

import json
import re

#: Slack refuses a message past a total that it does not document; reports put it near here.
MESSAGE_TEXT = 12_000

_BOXES = {"rich_text_section", "rich_text_quote", "rich_text_preformatted"}
_TOKEN = re.compile(r"<[@!]([^<>|]+)")
_BARE_MENTION = re.compile(r"(?<!\w)@(here|channel|everyone)\b")


class SlackError(Exception):
    def __init__(self, code, **more):
        super().__init__(code, more)
        self.code = code
        self.more = more


def _require(condition, problem):
    if not condition:
        raise SlackError("invalid_blocks", errors=[problem])


def _length(text):
    return len(text.encode("utf-16-le", errors="replace")) // 2


def _check_text(item, limit, kinds=("plain_text",)):
    _require(item.get("type") in kinds, f"the text must be one of {kinds}")
    _require(1 <= _length(item.get("text", "")) <= limit, f"the text must have 1 to {limit} chars")


def _check_unique(ids):
    ids = [name for name in ids if name is not None]
    _require(len(ids) == len(set(ids)), "an id is used twice")
    _require(all(1 <= len(name) <= 255 for name in ids), "an id must have 1 to 255 chars")


def _check_control(control):
    if control.get("type") == "button":
        _check_text(control["text"], 75)
        _require(1 <= len(control.get("value", "x")) <= 2000, "the value is too long")
        _require(control.get("style", "primary") in ("primary", "danger"), "unknown style")
        return
    _require(control.get("type") == "static_select", "unknown element")
    _check_text(control["placeholder"], 150)
    _require(1 <= len(control["options"]) <= 100, "a select has 1 to 100 options")
    for option in control["options"]:
        _require(set(option) == {"text", "value"}, "an option has a text and a value")
        _check_text(option["text"], 75)
        _require(1 <= len(option["value"]) <= 150, "the option's value is too long")
    _check_unique(option["value"] for option in control["options"])


def _check_rich_text(block):
    _require(block["elements"], "rich text must not be empty")
    for box in block["elements"]:
        _require(box.get("type") in _BOXES and box["elements"], "unknown or empty rich text")
        for element in box["elements"]:
            needs = {"text": "text", "link": "url", "user": "user_id", "broadcast": "range"}
            if element.get("type") == "date":
                _require(box["type"] != "rich_text_preformatted", "a date in preformatted text")
                _require(isinstance(element.get("timestamp"), int), "a date needs a timestamp")
                needs["date"] = "format"
            _require(element.get(needs.get(element.get("type"))), "unknown or empty element")
            _require(len(element.get("url", "")) <= 3000, "the URL is too long")
            styles = set(element.get("style", ()))
            _require(styles <= {"bold", "italic", "strike", "code"}, "unknown style")


def _check_input(block):
    for key in {"hint"} & set(block) | {"label"}:
        _check_text(block[key], 2000)
    element = block["element"]
    if element["type"] == "plain_text_input":
        _require(1 <= len(element.get("initial_value", "x")) <= 3000, "a bad initial_value")
        return
    many = element["type"] == "multi_static_select"
    _require(("initial_option" if many else "initial_options") not in element, "the wrong initial")
    _require(element.get("initial_options", True), "initial_options must not be empty")
    _check_control({**element, "type": "static_select"} if many else element)
    _require(all(one in element["options"] for one in initial(element)), "initial is no option")


def initial(menu):
    return [menu["initial_option"]] if "initial_option" in menu else menu.get("initial_options", [])


def input_state(block, value):
    """What Slack sends for an input. None leaves what it was opened with."""
    element = block["element"]
    if element["type"] == "plain_text_input":
        entered = element.get("initial_value") if value is None else value
        assert len(entered or "") <= 3000, "A field holds 3,000 characters."
        state = {"value": entered or None}
    else:
        options = {option["text"]["text"]: option for option in element["options"]}
        if element["type"] == "multi_static_select":
            entered = initial(element) if value is None else [options[one] for one in value]
            state = {"selected_options": entered}
        else:
            entered = element.get("initial_option") if value is None else options.get(value)
            state = {"selected_option": entered}
    assert entered or block.get("optional"), f"{block['block_id']} is required."
    return {element["action_id"]: {"type": element["type"], **state}}


def _check_block(block):
    either = ("plain_text", "mrkdwn")
    match block.get("type"):
        case "rich_text":
            _check_rich_text(block)
        case "section":
            _check_text(block["text"], 3000, either)
            _require(len(block.get("fields", ())) <= 10, "a section has at most 10 fields")
        case "header":
            _check_text(block["text"], 150)
        case "context":
            _require(1 <= len(block["elements"]) <= 10, "a context has 1 to 10 elements")
            for element in block["elements"]:
                _check_text(element, 3000, either)
        case "actions":
            _require(1 <= len(block["elements"]) <= 25, "actions have 1 to 25 elements")
            _check_unique(control.get("action_id") for control in block["elements"])
            for control in block["elements"]:
                _check_control(control)
        case "input":
            _check_input(block)
        case kind:
            _require(kind == "divider", "unknown block")


def check_blocks(blocks, most=50):
    _require(len(blocks) <= most, f"at most {most} blocks")
    _check_unique(block.get("block_id") for block in blocks)
    try:
        for block in blocks:
            _check_block(block)
    except KeyError as missing:
        _require(False, f"{missing} is required")
    if sum(len(n["text"]) for n in walk(blocks) if isinstance(n.get("text"), str)) > MESSAGE_TEXT:
        raise SlackError("msg_blocks_too_long")


def check_view(view):
    _require(view.get("type") == "modal", "not a modal")
    _require("submit" in view, "a modal with an input needs a submit button")
    for key in {"title", "submit", "close"} & set(view) | {"title"}:
        _check_text(view.get(key, {}), 24)
    _require(len(view.get("private_metadata", "")) <= 3000, "private_metadata is too long")
    check_blocks(view["blocks"], most=100)


def check_metadata(metadata):
    if set(metadata) != {"event_type", "event_payload"}:
        raise SlackError("invalid_metadata_format")
    if not re.fullmatch(r"[\w-]+", metadata["event_type"]):
        raise SlackError("invalid_metadata_schema")
    if len(json.dumps(metadata)) > 1_000:  # The real limit is not published.
        raise SlackError("metadata_too_large")


def walk(node):
    """Every object in some JSON, in reading order."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from walk(child)


def unescape(text):
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _shown(node):
    match node.get("type"):
        case "user":
            return f"@{node['user_id']}"
        case "broadcast":
            return f"@{node['range']}"
        case "date":
            return f"<date {node['timestamp']}>"
        case "link":
            return node.get("text", node["url"])
        case "mrkdwn":
            return unescape(node["text"])
        case "text" | "plain_text":
            return node["text"]
    return ""


def shown(text, blocks):
    """What a reader sees, without the controls. Blocks replace the text."""
    if not blocks:
        return unescape(text)
    readable = [block for block in blocks if block["type"] != "actions"]
    return "\n".join("".join(map(_shown, walk(block))) for block in readable)


def controls(blocks):
    """The action that each label stands for, whether it is a button or a menu's option."""
    found = {}
    for node in walk(blocks):
        if node.get("type") == "button":
            found[node["text"]["text"]] = node
        elif node.get("type") == "static_select":
            for option in node["options"]:
                menu = {"type": "static_select", "action_id": node["action_id"]}
                found[option["text"]["text"]] = {**menu, "selected_option": option}
    return found


def notified(text, blocks, link_names=False):
    """Member ids, and "here", "channel" and the like."""
    names = set(_TOKEN.findall(text)) | set(_BARE_MENTION.findall(text) if link_names else ())
    for node in walk(blocks):
        if node.get("type") in ("user", "broadcast"):
            names.add(node.get("user_id") or node["range"])
        elif node.get("type") == "mrkdwn":
            names |= notified(node["text"], [], link_names=not node.get("verbatim"))
    return names
