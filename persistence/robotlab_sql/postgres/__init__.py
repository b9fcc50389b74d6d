"""The store for several machines. It needs the extra `postgres`."""

from importlib.util import find_spec

from robotlab.errors import ConfigError

if not (find_spec("psycopg") and find_spec("procrastinate")):
    raise ConfigError(
        "PostgreSQL needs the extra `postgres`. Install RobotLab again with it, "
        'as in: pip install ".[postgres]"'
    )

from robotlab_sql.postgres.store import PostgresStore as PostgresStore
