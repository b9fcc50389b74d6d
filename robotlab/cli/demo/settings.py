"""The demo's configuration. It is all that a robotlab.toml could hold, and nothing more."""

import os
import secrets
import sys
from pathlib import Path
from typing import Any, Literal

from robotlab.config import Config, parse_config

DATABASE = "robotlab-demo.db"
_SIMULATED = {"model": "simulated", "vision": False}
#: For the sample alerts, by service.
KEYS = {name: secrets.token_hex(16) for name in ("checkout", "search", "database")}

_TOOLS = "robotlab.cli.demo.incident"
_PRINT_A_COMMIT = "import sys, hashlib; print(hashlib.sha1(repr(sys.argv).encode()).hexdigest())"
_PRINT_A_DEPLOY = "print('(simulated: this demo deploys nothing)')"


def model() -> dict[str, Any]:
    """The settings of the real model that the environment names, if it names one."""
    if not (name := os.environ.get("ROBOTLAB_MODEL", "").strip()):
        return {}
    api_base = os.environ.get("ROBOTLAB_API_BASE") or None
    # A local server wants no key, but OpenAI's client will not go without one.
    api_key = os.environ.get("ROBOTLAB_API_KEY") or (api_base and "none")
    return {"model": name, "api_base": api_base, "api_key": api_key}


def config(
    folder: Path, *, web: bool = False, assistant: Literal["usual", "simulated"] | None = "usual"
) -> Config:
    python = [sys.executable.replace("{", "{{").replace("}", "}}"), "-I", "-c"]
    service = {
        "resolve": [*python, _PRINT_A_COMMIT, "{service}", "{ref}"],
        "ship": [*python, _PRINT_A_DEPLOY],
    }
    data: dict[str, Any] = {
        "database": f"sqlite:///{DATABASE}",
        "bots": ["robotlab_deploy", "robotlab_oncall"],
        "people": {"ana": {}, "ben": {}, "chi": {}},
        "groups": {"release": ["ana", "ben", "chi"]},
        "deploy": {
            "allow": "anyone",
            "default_environment": "staging",
            "environments": {
                "staging": {"approvers": []},
                "prod": {"approvers": "group:release", "timeout": "1w"},
            },
            "services": {"checkout": service, "search": service},
        },
        "rooms": {"ops": "local:ops"},
        "oncall": {
            "room": "ops",
            "responders": "group:release",
            "schedules": {
                "primary": {
                    "timezone": "UTC",
                    "rotation": ["ana", "ben"],
                    "start": "2024-01-01T09:00",
                    "notices": False,
                }
            },
            "policies": {"default": {"steps": [{"to": "oncall:primary"}, {"to": "chi"}]}},
            "services": {"checkout": {"policy": "default"}},
        },
    }
    if assistant:
        data["oncall"]["assistant"] = {
            **((assistant == "usual" and model()) or _SIMULATED),
            "tools": [f"{_TOOLS}:recent_deploys", f"{_TOOLS}:restart"],
            "read_only": ["recent_deploys"],
            "max_tokens": 300,
            "review_after": "1s",
        }
    if web:
        _add_a_team(data)
    return parse_config(data, folder, source="the demo's configuration")


def _add_a_team(data: dict[str, Any]) -> None:
    """The console has more to show with zones, phones, a second schedule and more services."""
    zones = {"ana": "Europe/Lisbon", "ben": "Europe/Berlin", "chi": "America/New_York"}
    for number, (name, zone) in enumerate(zones.items()):
        data["people"][name] = {"timezone": zone, "phone": f"+1 202 555 010{number}"}
    oncall = data["oncall"]
    secondary = {"rotation": ["chi", "ben", "ana"], "start": "2024-01-01T00:00", "days": "Mon-Sat"}
    oncall["schedules"]["secondary"] = oncall["schedules"]["primary"] | secondary
    oncall["services"] = {name: {"policy": "default", "key": key} for name, key in KEYS.items()}
