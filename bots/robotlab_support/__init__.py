"""Answers customers' mail with drafts that a person has approved. See docs/guides/support.md."""

from robotlab_support.cases import bot

__all__ = ["bot"]
