"""The [support] table."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field, SecretStr

from robotlab import seconds


def _as_list(audience: Any) -> Any:
    return [audience] if isinstance(audience, str) else audience


Audience = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0), BeforeValidator(seconds)]
Text = Annotated[str, Field(min_length=1)]


class Escalation(BaseModel):
    after: Seconds
    to: Audience


class Specialist(BaseModel):
    #: What the classifier is told that this one is for.
    handles: Text
    prompt: str = ""
    model: Text | None = None


_SPECIALISTS = {
    "billing": Specialist(handles="charges, invoices, refunds and plans"),
    "technical": Specialist(handles="errors, outages and how to use the product"),
    "general": Specialist(handles="anything else"),
}


class Settings(BaseModel):
    model: Text
    api_base: Text | None = None
    api_key: SecretStr | None = None
    approvers: Audience
    #: Told to every specialist: the product, the tone, how to sign.
    prompt: str = ""
    #: The last one also gets what the classifier cannot place.
    specialists: dict[Annotated[str, Field(pattern=r"^\w[\w-]*$")], Specialist] = Field(
        default=_SPECIALISTS, min_length=1
    )
    remind: Seconds = 4 * 3600
    escalate: list[Escalation] = []
    timeout: Seconds | None = None
