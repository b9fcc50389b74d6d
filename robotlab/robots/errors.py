"""The ways a robot's run can go wrong."""

from robotlab.errors import RobotLabError


class ModelError(RobotLabError):
    """The model could not be reached, refused the request or gave no usable answer."""


class LimitReached(RobotLabError):
    """A run used up its tokens, its money or its rounds of tool calls."""


class ToolError(RobotLabError):
    """A tool call went wrong. The model is told, and the run goes on."""
