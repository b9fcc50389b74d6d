"""The headers with which each sender signs a webhook."""

import base64
import hmac

KEY = bytes(range(32))

SECRET = "a-sample-secret-0123"


def headers_for(hook, body, now, *, delivery="d1", secret=SECRET, key=KEY):
    if hook == "github":
        signature = f"sha256={hmac.digest(secret.encode(), body, 'sha256').hex()}"
        named = {"X-GitHub-Event": "push", "X-GitHub-Delivery": delivery}
        return named | {"X-Hub-Signature-256": signature}
    if hook == "gitlab":
        return {
            "X-Gitlab-Token": secret,
            "X-Gitlab-Event": "Push Hook",
            "Idempotency-Key": delivery,
        }
    if hook == "bearer":
        return {"Authorization": f"bearer {secret}", "Idempotency-Key": delivery}
    digest = hmac.digest(key, f"{delivery}.{now:.0f}.".encode() + body, "sha256")
    return {
        "webhook-id": delivery,
        "webhook-timestamp": f"{now:.0f}",
        "webhook-signature": f"v1,c3RhbGU= v1,{base64.b64encode(digest).decode()}",
        "X-Gitlab-Event": "Push Hook",
    }
