"""A real `regretless serve`, in a process of its own."""

import os
import re
import subprocess
import sys
import time
import uuid

import httpx

ADMIN, CLIENT = "admin-key", "client-key"
KEYS = {"REGRETLESS_ADMIN_KEY": ADMIN, "REGRETLESS_CLIENT_KEY": CLIENT}


def eventually(check, seconds=60):
    end = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < end, "it never came true"
        time.sleep(0.02)
    return result


class Server:
    def __init__(self, store, folder, *flags, keys=KEYS):
        self.store, self._log = store, folder / f"{uuid.uuid4().hex}.log"
        command = [sys.executable, "-m", "regretless", "serve", "--store", store, "--port", "0"]
        others = {name: value for name, value in os.environ.items() if name not in KEYS}
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*command, *flags], stdout=log, stderr=log, cwd=folder, env=others | keys
            )
        try:
            self.url = eventually(self._address, 300)
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise
        self.admin, self.client = self.caller(ADMIN), self.caller(CLIENT)

    @property
    def output(self):
        return self._log.read_text()

    def caller(self, key=None):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        limits = httpx.Limits(max_connections=None)
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=120, limits=limits, trust_env=False
        )

    def create(self, name=None, **settings):
        """Make an experiment, and return its path."""
        path = f"/experiments/{name or uuid.uuid4().hex}"
        settings = {"arms": ["a", "b"], "reward_mode": "outcomes", "seed": 1} | settings
        self.admin.put(path, json=settings).raise_for_status()
        return path

    def _address(self):
        assert self.process.poll() is None, self.output
        found = re.search(r"Listening on (\S+)\n", self.output)
        return found and found[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.admin.close()
        self.client.close()
        self.process.kill()
        self.process.wait()
        assert "Traceback" not in self.output, self.output
