"""Loading of word vectors, and saving them in the packed format."""

import os
import re
from collections.abc import Callable, Iterator

import numpy as np

from tagger.arrays import WordVectorBlock
from tagger.errors import TaggerError
from tagger.features.dense.word_vectors import WordVectors
from tagger.io.files import PACKED_VECTORS_FILE, PathLike, check_writable, open_atomic
from tagger.limits import DEFAULT_VECTOR_WORDS
from tagger.messages import Notify, log_info, redirect_messages
from tagger.model.storage import read_prefix
lazy from tagger.io.vector_files import read_vectors

# A file counts as alphabetically sorted if this fraction of adjacent words is in ascending order.
_MIN_SORTED_FRACTION = 0.9


def load_vectors(
    path: PathLike,
    *,
    words: int = DEFAULT_VECTOR_WORDS,
    encoding: str = "utf-8",
    notify: Notify | None = None,
    on_progress: Callable[[int], object] = lambda count: None,
) -> WordVectors:
    """Read a word2vec, GloVe or fastText file, or a file that `save_vectors` wrote.

    The first three formats list words by descending frequency, and only the first `words` entries
    are read. `on_progress` is called with the number of words in each block that is read.
    """
    if re.match(PACKED_VECTORS_FILE.signature, read_prefix(path, 64)):
        return _load_packed_vectors(path)
    with redirect_messages(notify):
        return WordVectors.from_blocks(_read_first_words(path, words, encoding, on_progress))


def _load_packed_vectors(path: PathLike) -> WordVectors:
    try:
        with np.load(path) as arrays:
            return WordVectors.from_arrays(arrays)
    except Exception:  # zipfile, zlib and numpy each define their own exception classes
        raise TaggerError(f"{path}: is damaged; recreate it with `tagger vectors`") from None


def _read_first_words(
    path: PathLike, max_words: int, encoding: str, on_progress: Callable[[int], object]
) -> Iterator[WordVectorBlock]:
    """Yield blocks of the first `max_words` entries. Refuses to truncate an alphabetical file."""
    word_count = ascending_count = 0
    for words, vectors in read_vectors(os.fspath(path), encoding):
        remaining_count = max_words - word_count
        if remaining_count:
            yield words[:remaining_count], vectors[:remaining_count]
        ascending_count += sum(map(str.__le__, words, words[1:remaining_count]))
        word_count += len(words)
        on_progress(len(words))
        if word_count <= max_words:
            continue
        if ascending_count > _MIN_SORTED_FRACTION * max_words:
            raise TaggerError(
                f"{path}: has over {max_words:,} words in alphabetical order, so truncation would"
                " drop frequent words; convert it with `tagger vectors --words N`, where N is its"
                " word count"
            )
        log_info(f"{path}: kept the first {max_words:,} words; see `tagger vectors`")
        return


def save_vectors(vectors: WordVectors, path: PathLike) -> None:
    """Write `vectors` to `path` atomically, in the packed format that loads without parsing."""
    check_writable(path, file_type=PACKED_VECTORS_FILE)
    with open_atomic(path) as stream:
        np.savez(stream, allow_pickle=False, **vectors.to_arrays())


def resolve_vectors(vectors: WordVectors | PathLike | None) -> WordVectors | None:
    """Load `vectors` if it is a path, and otherwise return it unchanged."""
    if vectors is None or isinstance(vectors, WordVectors):
        return vectors
    return load_vectors(vectors)
