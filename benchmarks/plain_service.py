"""The yardstick: FastAPI and SQLite, with a commit for each request and no bandit work."""

import os
import random
import sqlite3
import uuid

from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
database = sqlite3.connect(os.environ["PLAIN_DB"], check_same_thread=False)
database.executescript(
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
    "CREATE TABLE IF NOT EXISTS decisions (id TEXT PRIMARY KEY, unit TEXT, arm TEXT);"
)


class Ask(BaseModel):
    unit: str


@app.post("/v1/experiments/x/decisions")
async def decide(ask: Ask):
    id, arm = uuid.uuid4().hex, random.choice("ab")
    with database:
        database.execute("INSERT INTO decisions VALUES (?, ?, ?)", (id, ask.unit, arm))
    return {"id": id, "arm": arm, "probability": 0.5}
