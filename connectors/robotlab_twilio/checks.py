"""For `robotlab check`: what in the account would keep a page from arriving, or its answer."""

from collections.abc import AsyncIterator

from robotlab_twilio.api import Api, Json
from robotlab_twilio.callbacks import SMS_PATH


async def problems(api: Api, account: Json, number: str, public_url: str) -> AsyncIterator[str]:
    if account.get("status") in ("suspended", "closed"):
        yield f"The account is {account['status']}. See Twilio's console."
    if account.get("type") == "Trial":
        yield "A trial account reaches only verified numbers, and interrupts calls. Upgrade it."
    owned = await api.rows("IncomingPhoneNumbers", PhoneNumber=number)
    ours = next((one for one in owned if one["phone_number"] == number), None)
    if ours is None:
        yield f"The account has no number {number}. Set twilio.from to one of its numbers."
        return
    can = ours.get("capabilities") or {}
    if lacking := [kind for kind in ("sms", "voice") if can.get(kind) is False]:
        yield f"{number} has no {' or '.join(lacking)}. Set twilio.from to a number that has both."
    wanted, webhook = public_url + SMS_PATH, (ours.get("sms_url") or "").partition("#")[0]
    if webhook != wanted or ours.get("sms_method") == "GET" or ours.get("sms_application_sid"):
        yield (
            f"Replies to {number} would not reach this server. In Twilio's console, set the "
            f'number\'s "A message comes in" to the webhook {wanted}, with HTTP POST.'
        )
