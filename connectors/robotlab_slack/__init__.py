"""RobotLab in Slack, over Socket Mode or signed HTTP. See docs/slack.md."""

from robotlab_slack.connector import SlackConnector

__all__ = ["SlackConnector"]
