"""A disk cache of encoded sentences, keyed by a hash of the encoder and the words."""

import hashlib
import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tagger.errors import TaggerError

_FILE_NAME = "encoder-states.sqlite"
_LOCK_TIMEOUT_SECONDS = 600


def compute_cache_key(namespace: str, words: Sequence[str]) -> bytes:
    """Return the key of a sentence. `namespace` identifies everything else that sets its states."""
    return hashlib.blake2b(json.dumps([namespace, words]).encode(), digest_size=16).digest()


class StateCache:
    """Maps keys to bytes. Processes may share a directory; threads must take turns."""

    def __init__(self, directory: Path | None) -> None:
        """Without `directory`, the cache is a temporary file that has no name and ends with it."""
        self._location = str(directory or "the temporary directory")
        path = ""
        if directory:  # the states reveal their text, so only the owner may read them
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            path = str(directory / _FILE_NAME)
            Path(path).touch(mode=0o600)
        with self._translate_errors(), ExitStack() as cleanup:
            self._connection = sqlite3.connect(
                path, timeout=_LOCK_TIMEOUT_SECONDS, check_same_thread=False
            )
            cleanup.callback(self.close)
            self._connection.execute("CREATE TABLE IF NOT EXISTS states (key PRIMARY KEY, value)")
            cleanup.pop_all()

    def get(self, key: bytes) -> bytes | None:
        """Return the value of `key`, or None."""
        with self._translate_errors():
            query = "SELECT value FROM states WHERE key = ?"
            row = self._connection.execute(query, (key,)).fetchone()
        return row[0] if row else None

    def put_many(self, items: Iterable[tuple[bytes, bytes]]) -> None:
        """Store (key, value) pairs in one transaction."""
        with self._translate_errors(), self._connection:
            self._connection.executemany("INSERT OR REPLACE INTO states VALUES (?, ?)", items)

    def close(self) -> None:
        """Close the file, which deletes a temporary one."""
        self._connection.close()

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise TaggerError(
                f"{self._location}: cannot use the cache of encoder states ({error}); give"
                " --encoder-cache a new directory on a disk with free space"
            ) from None
