"""The two keys: from the environment, or else generated and kept for the owner's eyes only."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from regretless.errors import InputError
from regretless.storage.atomic import check_destination

_NAMES = ("REGRETLESS_ADMIN_KEY", "REGRETLESS_CLIENT_KEY")
SHORTEST_IN_PUBLIC = 16


class Keys(NamedTuple):
    """`file` holds those that the environment did not give."""

    admin: str
    client: str
    file: Path | None = None

    def __repr__(self) -> str:
        return "Keys(...)"


def find_keys(path: Path) -> Keys:
    given = {name: os.environ.get(name, "").strip() for name in _NAMES}
    kept = {} if all(given.values()) else _kept_in(path)
    admin, client = (given[name] or kept.get(name, "").strip() for name in _NAMES)
    if not (admin and client):
        raise InputError(f"{path} must set {' and '.join(_NAMES)}. Delete it to get new keys.")
    if admin == client:
        raise InputError("The client key is the admin key, so every client would be an admin.")
    return Keys(admin, client, path if kept else None)


def _kept_in(path: Path) -> dict[str, str]:
    if not check_destination(path).exists():
        # The draft is private from the start, and of two servers that link theirs, one wins.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.writelines(f"{name}={secrets.token_urlsafe(32)}\n" for name in _NAMES)
            draft.flush()
            os.fsync(draft.fileno())
            path.hardlink_to(draft.name)
    if os.name == "posix" and path.stat().st_mode & 0o077:
        raise InputError(f"Others have access to the keys in {path}. Run: chmod 600 {path}")
    return dict(line.partition("=")[::2] for line in path.read_text(errors="replace").splitlines())
