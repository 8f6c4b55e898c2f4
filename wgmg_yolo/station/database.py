"""The station's SQLite file. What a request has been told is accepted is on the disk before the answer goes out."""

from __future__ import annotations

import json
import sqlite3
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from wgmg_yolo.core.errors import UsageError

MIGRATIONS = [
    """
    CREATE TABLE photos (
        id INTEGER PRIMARY KEY,
        key TEXT UNIQUE,            -- the sender's own, by which a repeated request is known
        name TEXT NOT NULL,
        file TEXT NOT NULL,
        lot TEXT NOT NULL,
        sample TEXT NOT NULL,       -- empty where the photo is a sample of its own
        mass_g REAL,
        settings TEXT NOT NULL,
        received TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
        retake_of INTEGER REFERENCES photos,
        replaced INTEGER NOT NULL DEFAULT 0,
        attempts INTEGER NOT NULL DEFAULT 0,
        status TEXT NOT NULL DEFAULT 'queued',
        seconds REAL,
        machine_count INTEGER,
        result TEXT,                -- its row of images.csv and its shares, after corrections
        held_out INTEGER            -- set for good when it is first taught from or compared on
    );
    CREATE INDEX photos_by_lot ON photos (lot);
    CREATE INDEX photos_by_status ON photos (status);
    CREATE TABLE records (
        photo INTEGER PRIMARY KEY REFERENCES photos,
        context TEXT NOT NULL,      -- the segmenter's classes and identity, and the profile as it was then
        machine BLOB NOT NULL,
        corrected BLOB
    );
    CREATE TABLE corrections (
        id INTEGER PRIMARY KEY,
        photo INTEGER NOT NULL REFERENCES photos,
        kind TEXT NOT NULL,
        edit TEXT NOT NULL,
        made TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
        undone INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX corrections_by_photo ON corrections (photo);
    CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,
        kind TEXT NOT NULL,
        request TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'queued',
        attempts INTEGER NOT NULL DEFAULT 0,
        stage TEXT NOT NULL DEFAULT '',
        done REAL NOT NULL DEFAULT 0,
        result TEXT
    );
    CREATE TABLE choices (id INTEGER PRIMARY KEY, profile TEXT NOT NULL, model TEXT NOT NULL);
    """,
]
"""Each raises the schema's version by one. Never edit one that has been released."""

Row = dict[str, Any]
_JSON_COLUMNS = {"settings", "result", "context", "edit", "request"}


class Database:
    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        try:
            self._connection = sqlite3.connect(path, timeout=30, isolation_level=None, check_same_thread=False)
            version = self._connection.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            raise UsageError(f"{path} is not a station's database: {error}") from error
        if version > len(MIGRATIONS):
            raise UsageError(f"{path} has schema {version}, from a newer WGMG-YOLO; upgrade to open it")
        self._connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            try:
                self._connection.executescript(f"BEGIN IMMEDIATE; {script}; PRAGMA user_version = {number}; COMMIT")
            finally:
                self._connection.rollback()
        self._connection.row_factory = _row
        self._connection.create_function(
            "casefold", 1, str.casefold, deterministic=True
        )  # SQLite's own knows only ASCII.

    def __call__(self, sql: str, *values: Any) -> list[Row]:
        """Dictionaries and lists among the values are stored as JSON."""
        with self._lock:
            stored = [json.dumps(value) if isinstance(value, dict | list) else value for value in values]
            return self._connection.execute(sql, stored).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            yield

    def close(self) -> None:
        with self._lock:
            self._connection.close()


def pack(record: dict[str, Any]) -> bytes:
    return zlib.compress(json.dumps(record).encode(), 1)


def _row(cursor: sqlite3.Cursor, values: tuple[Any, ...]) -> Row:
    row = {}
    for (name, *_), value in zip(cursor.description, values, strict=True):
        packed = isinstance(value, bytes)
        row[name] = (
            json.loads(zlib.decompress(value) if packed else value)
            if value and (packed or name in _JSON_COLUMNS)
            else value
        )
    return row
