"""The programs that call the bot over HTTP. Each sends a request until it is taken."""

import asyncio
import base64
import hmac
import json
import time
from contextlib import suppress

import aiohttp

from tests.chaos.installation import SIGNING_KEY, routing_key


async def alert(world, job, action, room):
    event = {"routing_key": routing_key(room), "event_action": action, "dedup_key": job.name}
    event["payload"] = {"summary": f"Alert {job.name}", "source": "web", "severity": "critical"}
    await _post(world, "/v2/enqueue", json.dumps(event).encode(), dict)


async def webhook(world, job, hook, body):
    raw = json.dumps(body, ensure_ascii=False).encode()

    def sign():
        if hook == "github":
            signature = hmac.digest(SIGNING_KEY, raw, "sha256").hex()
            return {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Event": "push"}
        now = f"{time.time():.0f}"
        signature = hmac.digest(SIGNING_KEY, f"{job.name}.{now}.".encode() + raw, "sha256")
        signed = {"webhook-signature": f"v1,{base64.b64encode(signature).decode()}"}
        return signed | {"webhook-id": job.name, "webhook-timestamp": now}

    reply = await _post(world, f"/hooks/{hook}", raw, sign)
    job.receipts.append(reply["run"])
    job.is_acknowledged = True


async def _post(world, path, body, sign):
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=5)) as http:
        while True:
            if url := world.url_of(path):
                headers = {"Content-Type": "application/json", **sign()}
                with suppress(aiohttp.ClientError, TimeoutError):
                    async with http.post(url, data=body, headers=headers) as response:
                        assert response.status in (202, 503), await response.text()
                        if response.status == 202:
                            world.counts["events"] += 1
                            return await response.json()
            await asyncio.sleep(0.1)
