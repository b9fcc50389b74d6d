"""The stated limits. Each is far above real use; docs/reference/limits.md lists them."""

from robotlab.errors import UsageError

TEXT_LENGTH = 100_000
AUDIENCE_SIZE = 1_000
CHOICES = 100
FORM_FIELDS = 50
FIELD_LENGTH = 3_000
BUTTONS, LABEL_LENGTH = 25, 75
#: What `ctx.thread` returns: so many messages, of so many characters each.
THREAD_MESSAGES, THREAD_TEXT = 200, 20_000
#: In characters: how much of a thread a robot is shown, unless it is given another `context_size`.
CONTEXT_SIZE = 24_000
#: So many of a thread's images go to a model, each of at most so many bytes.
IMAGES, IMAGE_SIZE = 4, 3_500_000
#: In seconds: for this long a robot takes a person's next message with no mention.
FOLLOW_UP_TIME = 600
COMMANDS_PER_MINUTE = 120
#: How much of a message `Bot.hear` searches.
HEARD_LENGTH = 4_000
#: In seconds: how long one pattern may search one message.
HEARING_TIME = 1
#: Runs in a row, each started by the one before. Past the shorter length they are rate-limited.
RUN_CHAIN, SHORT_RUN_CHAIN = 20, 5
#: Roughly, in characters of JSON.
RESULT_SIZE = 5_000_000
#: In bytes: of one file, and of all those of a message.
FILE_SIZE = 10_000_000
FILES_SIZE = 25_000_000
FILES_PER_MESSAGE = 10


def check_length(text: str, what: str) -> None:
    if len(text) > TEXT_LENGTH:
        raise UsageError(
            f"{what} has {len(text):,} characters and the limit is {TEXT_LENGTH:,}. "
            "Shorten it, or link to the long part."
        )
