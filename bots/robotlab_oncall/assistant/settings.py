"""The [oncall.assistant] table, and [oncall.summary], which is an assistant that does less."""

from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, Field, SecretStr, model_validator

from robotlab_oncall.fields import Named, Seconds, Secret, SecretUrl, SomeTexts, Texts

_Count = Annotated[int, Field(ge=0)]


class _Model(BaseModel):
    model: Annotated[str, Field(min_length=1)]
    api_base: str | None = None
    api_key: Secret | None = None


class Server(BaseModel):
    command: SomeTexts | None = None
    env: dict[str, SecretStr] = {}
    url: SecretUrl | None = None
    headers: dict[str, Secret] = {}
    #: A server's own `readOnlyHint` is never believed: its next version could say anything.
    read_only: Texts = []


class Assistant(_Model):
    #: In seconds, the period in which at most `per_hour` incidents are investigated.
    storm_period: ClassVar[int] = 3600

    name: Annotated[str, Field(pattern=r"^\w+([.-]\w+)*$")] = "assistant"
    #: What it should know of your systems.
    prompt: str = ""
    vision: bool | None = None
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    #: Functions, each as "module:name".
    tools: Texts = []
    #: The names of those that change nothing, and so need no approval.
    read_only: Texts = []
    mcp: Named[Server] = {}
    #: Who may talk to it.
    allow: SomeTexts = ["anyone"]
    #: In place of the steps of the incident's policy.
    approvers: SomeTexts | None = None
    quorum: Annotated[int, Field(ge=1, le=20)] = 1
    approval_timeout: Seconds = 60 * 60
    review: bool = True
    #: People often say what happened only once it is over.
    review_after: Seconds = 60 * 60
    context_size: Annotated[int, Field(ge=1000)] = 24_000
    #: For each incident.
    token_budget: _Count = 300_000
    max_proposals: _Count = 3
    per_hour: _Count = 20

    @property
    def read_only_names(self) -> list[str]:
        return [*self.read_only, *(name for one in self.mcp.values() for name in one.read_only)]

    @model_validator(mode="after")
    def _one_declaration_each(self) -> Self:
        names = self.read_only_names
        if twice := [name for name in names if names.count(name) > 1 or name == "*"]:
            raise ValueError(f"read_only has {twice[0]!r}. Name each tool, and only once")
        return self


class OnlySummaries(Assistant):
    """It has no tools, and neither answers nor reviews. Its `per_hour` counts by the minute."""

    storm_period: ClassVar[int] = 60


class Summary(_Model):
    prompt: str = (
        "You help an engineer who has just been paged. From the alerts you are given, say in three "
        "short sentences what is broken and what to look at first. Do not guess beyond them."
    )

    def as_assistant(self) -> Assistant:
        return OnlySummaries(**dict(self), name="summariser", review=False, per_hour=10)
