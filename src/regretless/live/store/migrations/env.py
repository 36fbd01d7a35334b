"""Alembic's entry point. `Store` hands it a connection that holds the lock on the schema."""

from alembic import context

from regretless.live.store.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
