"""RobotLab in Slack, over Socket Mode or signed HTTP. See docs/guides/slack.md."""

from robotlab_slack.connector import SlackConnector

__all__ = ["SlackConnector"]
