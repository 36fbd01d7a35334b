"""A route that does nothing, on the stack that `regretless serve` runs on."""

import sys

import uvicorn
from fastapi import FastAPI

from regretless.live.server.app import UVICORN

app = FastAPI()


@app.post("/empty/decisions")
async def empty() -> dict[str, str]:
    return {}


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]), **UVICORN)
