import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from robotlab.lifecycle import YOUNG_OBJECTS
from robotlab.testing.clock import FakeClock
from tests.databases import blank_postgres_url, connections, database, postgres_url  # noqa: F401
from tests.tracing.collected import spans, tracer_provider  # noqa: F401 (fixtures)

# Tests talk to loopback only, whatever proxy the machine has.
for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
    del os.environ[variable]

# As while a platform is open. Collecting would take much of the time that the imports do.
gc.set_threshold(YOUNG_OBJECTS)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Otherwise every full collection walks all the libraries, which takes a second.
    gc.freeze()


@pytest.fixture
def clock():
    return FakeClock()
