"""The platform's rows in an SQL database."""

from robotlab_sql.sqlite import SqliteStore as SqliteStore
