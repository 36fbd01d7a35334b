"""`regretless serve`."""

import os
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

_STORE = "sqlite:///FILE, or postgresql://USER@HOST/DATABASE for several servers."
_KEYS = "Where generated keys are kept.  [default: beside a SQLite file, or regretless.keys]"
_WAITING = "Requests that may be under way at once. Further ones get 503."
_ORIGIN = "Let pages from this origin call the server. May be repeated."


def serve(
    store: Annotated[
        str, Option(metavar="URL", envvar="REGRETLESS_STORE", help=_STORE)
    ] = "sqlite:///regretless.db",
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65_535, help="0 takes a free one.")] = 8000,
    keys: Annotated[Path | None, Option(metavar="FILE", help=_KEYS)] = None,
    max_waiting: Annotated[int, Option(metavar="N", min=1, help=_WAITING)] = 1_000,
    allow_origin: Annotated[list[str] | None, Option(metavar="ORIGIN", help=_ORIGIN)] = None,
) -> None:
    """Run experiments live.

    The keys come from REGRETLESS_ADMIN_KEY and REGRETLESS_CLIENT_KEY, or are generated.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its idle threads spin, and steal a core.
    from regretless.live.server import app

    app.serve(
        store,
        host=host,
        port=port,
        key_file=keys,
        most_waiting=max_waiting,
        origins=allow_origin or (),
        say=partial(print, file=sys.stderr, flush=True),
    )
    # Python would wait for good for a thread whose database is frozen.
    last_resort = threading.Timer(2, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()
