import base64
import io
import json
from urllib.parse import urlencode

import pytest

from robotlab import Bot, ConfigError, StoreError
from robotlab.testing import Lab
from robotlab.web.site import Site
from tests.web.serving import served
from tests.web.signing import KEY, SECRET, headers_for

WHSEC = f"whsec_{base64.b64encode(KEY).decode()}"
TABLES = {
    "github": {"verify": "github", "secret": SECRET},
    "gitlab": {"verify": "gitlab", "secret": SECRET},
    "gitlab-signed": {"verify": "gitlab", "secret": WHSEC},
    "standard": {"verify": "standard", "secret": WHSEC},
    "bearer": {"verify": "bearer", "secret": SECRET},
}
BODY = b'{"type": "made", "n": 1}'


def bot_for(*names):
    bot = Bot("sample")
    for name in names:
        bot.webhook(name, room="ops")(lambda ctx: f"{ctx.event} {json.dumps(ctx.params)}")
    return bot


@pytest.fixture
async def lab():
    config = {"webhooks": TABLES, "rooms": {"ops": "local:ops"}}
    async with served(bot_for(*TABLES), config=config) as lab:
        yield lab


async def post(lab, hook, body=BODY, headers=None, **signing):
    headers = headers_for(hook, body, lab.clock.now(), **signing) if headers is None else headers
    async with lab.http.post(f"/hooks/{hook}", data=io.BytesIO(body), headers=headers) as response:
        return response.status


async def posted(lab):
    await lab.settle()
    return [message.text for message in lab.chat.messages]


async def test_each_senders_delivery_is_stored_before_the_reply_and_counts_once(lab):
    for count, hook in enumerate(TABLES):
        assert await post(lab, hook) == 202
        assert len(await lab.platform.runs()) == 2 * count + 1
        assert await post(lab, hook) == 202
        assert await post(lab, hook, b"[2]", delivery="d2") == 202
    assert len(await lab.platform.runs()) == 10
    firsts = sorted(text.removesuffix(BODY.decode()) for text in await posted(lab) if "{" in text)
    assert firsts == ["Push Hook ", "Push Hook ", "made ", "made ", "push "]


async def test_a_wrong_or_missing_signature_gets_401_and_one_line_in_the_log(lab, caplog):
    for hook in TABLES:
        assert await post(lab, hook, secret="sécret", key=b"other") == 401
        assert await post(lab, hook, headers={}) == 401
    for hook in ("github", "standard", "gitlab-signed"):
        assert await post(lab, hook, b"{}", headers_for(hook, BODY, lab.clock.now())) == 401
    assert await post(lab, "gitlab-signed", headers={"X-Gitlab-Token": WHSEC}) == 401
    assert await post(lab, "unknown") == 404
    assert await lab.platform.runs() == []
    assert caplog.text.count("/hooks/github got 401") == 1


async def test_a_copy_of_a_signed_delivery_starts_nothing(lab):
    assert await post(lab, "github") == await post(lab, "github", delivery="other") == 202
    for skew in (-301, 301):
        assert (
            await post(lab, "standard", BODY, headers_for("standard", BODY, lab.clock.now() + skew))
            == 401
        )
    assert len(await lab.platform.runs()) == 1


async def test_githubs_ping_starts_nothing_and_its_form_encoding_is_read(lab):
    ping = headers_for("github", BODY, 0) | {"X-GitHub-Event": "ping"}
    assert await post(lab, "github", headers=ping) == 200
    assert await post(lab, "github", urlencode({"payload": '{"a": "b&c"}'}).encode()) == 202
    assert await posted(lab) == ['push {"a": "b&c"}']


async def test_a_body_is_json_of_up_to_five_megabytes(lab):
    for body in (b"plain", b'{"a": NaN}', b"\xff", b"[" * 100_000, b"payload="):
        assert await post(lab, "github", body) == 400
    assert await post(lab, "github", b" " * 5_000_000 + b"{}") == 413
    assert await post(lab, "github", b" " * 2_000_000 + rb'["\ud800\u0000"]') == 202
    assert await posted(lab) == [r'push ["\ud800\u0000"]']


async def test_what_cannot_be_stored_is_not_acknowledged(lab, monkeypatch):
    async def full(*_):
        raise StoreError("The disk is full.")

    with monkeypatch.context() as patch:
        patch.setattr(lab.platform.database.store, "transact", full)
        assert await post(lab, "github") == 503
    await lab.stop()
    assert await post(lab, "github") == 503


@pytest.mark.parametrize(
    ("tables", "complaint"),
    [
        ({}, "webhooks.push: missing, though the bot sample"),
        ({"psuh": TABLES["github"]}, "webhooks.psuh: no bot has this webhook. Did you mean 'push'"),
        ({"push": {"verify": "none", "secret": SECRET}}, "webhooks.push.verify"),
        ({"push": {"verify": "github", "secret": " "}}, "webhooks.push.secret: it is empty"),
        ({"push": {"verify": "standard", "secret": "short"}}, "webhooks.push.secret: .*whsec_"),
        ({"push": TABLES["github"] | {"secert": "x"}}, "webhooks.push.secert"),
    ],
)
async def test_no_webhook_is_served_unverified(tables, complaint):
    async with Lab(
        bot_for("push"), config={"webhooks": tables, "rooms": {"ops": "local:o"}}
    ) as lab:
        with pytest.raises(ConfigError, match=complaint):
            Site(lab.platform)
