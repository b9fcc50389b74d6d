"""The ways a robot's run can go wrong."""

from robotlab.errors import RobotLabError


class ModelError(RobotLabError):
    """The model could not be reached, refused the request or gave no usable answer.

    An answer is unusable if the model refused, a filter stopped it, or its structured output is
    invalid. So is one whose tokens ran out before any text, in structured output or in a tool call.

    Status 408, 409, 429 and 5xx and a broken connection are retried first, with pauses that double
    up to 30 seconds or follow `Retry-After`. A stream is not, once `on_content` has had some of it.
    """


class LimitReached(RobotLabError):
    """A run used up its tokens, its money or its rounds of tool calls."""


class ToolError(RobotLabError):
    """A tool call went wrong. The model is told, and the run goes on."""
