"""The HTTP service: routes, OFREP, the dashboard, and what guards them."""

from regretless.errors import need_extra

need_extra("serve", "The server", "fastapi", "prometheus_client", "uvicorn")
