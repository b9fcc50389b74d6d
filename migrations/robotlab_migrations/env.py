"""Alembic runs this for `robotlab_migrations.upgrade`."""

from alembic import context

from robotlab_migrations import VERSION_TABLE

context.configure(
    connection=context.config.attributes["connection"],
    version_table=VERSION_TABLE,
    transactional_ddl=True,
)
context.run_migrations()
