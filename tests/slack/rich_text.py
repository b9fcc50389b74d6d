"""Blocks as Slack's editor makes them."""

from tests.slack.standin import BOT_USER

ME = {"type": "user", "user_id": BOT_USER}


def words(text, *styles):
    return {"type": "text", "text": text} | (
        {"style": dict.fromkeys(styles, True)} if styles else {}
    )


def box(*elements, kind="section", **more):
    return {"type": f"rich_text_{kind}", "elements": list(elements), **more}


def rich_text(*boxes):
    return [{"type": "rich_text", "elements": list(boxes)}]
