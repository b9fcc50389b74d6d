"""What the fork server imports, once, for all the processes that are forked from it."""

import gc
import importlib
import pkgutil

import pytest  # noqa: F401 (each child imports the main script again, which may be pytest's)

from robotlab.robots import model

_PACKAGES = ["robotlab.cli", "robotlab.workers", "robotlab.web", "robotlab_migrations"]
_PACKAGES += [f"robotlab_{name}" for name in ("slack", "discord", "email", "sql", "oncall")]
_PACKAGES += ["robotlab_twilio", "robotlab_pushover"]

gc.disable()
for package in map(importlib.import_module, _PACKAGES):
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if module.name != "robotlab_migrations.env":  # which only Alembic can run
            importlib.import_module(module.name)
importlib.import_module("procrastinate.schema")
importlib.import_module("tests.cli.forks")
model._load()
# Otherwise each child's first collection would copy all of this memory.
gc.freeze()
gc.enable()
