"""Durable experiments and their HTTP service. They need the extra `serve`."""

from regretless.errors import need_extra

need_extra("serve", "A live experiment", "alembic", "sqlalchemy")
