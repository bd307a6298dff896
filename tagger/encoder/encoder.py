"""`Encoder`: a frozen pretrained transformer that is loaded on first use, with its caches."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import split_evenly
from tagger.corpus.corpus import Corpus
from tagger.encoder.files import EncoderFiles, find_encoder_files
from tagger.errors import TaggerError
from tagger.io.files import PathLike
from tagger.progress import track_progress
lazy from tagger.encoder.cache import StateCache, compute_cache_key
lazy from tagger.encoder.network import Network
lazy from tagger.encoder.pretrained import load_config

_CHUNK_TOKENS = 16_000  # encoded and cached together
_MAX_RESIDENT_BYTES = 1 << 27  # a larger array of states is mapped from a temporary file
# Of the encoder's depth. On dev splits, its last third costs time and adds no accuracy.
_LAYER_FRACTIONS = (1 / 6, 2 / 6, 3 / 6, 4 / 6)


class EncoderSpec(NamedTuple):
    """What a model records of its encoder."""

    name: str  # as in `EncoderFiles`
    revision: str | None
    checksum: str
    layers: tuple[int, ...]  # whose states are concatenated, numbered from 1
    dimension_count: int  # of all those layers

    def describe(self) -> str:
        """Return the name, with the revision if there is one."""
        return f"{self.name} (revision {self.revision})" if self.revision else self.name


class Encoder:
    """Computes a state vector for each word of a sentence. It is thread-safe."""

    def __init__(
        self,
        spec: EncoderSpec,
        files: EncoderFiles | None = None,
        cache_directory: PathLike | None = None,
        thread_count: int | None = None,
    ) -> None:
        """`files` must have the checksum of `spec`. By default they are found on first use."""
        self.spec = spec
        self._files = files
        self._cache_directory = cache_directory
        self._thread_count = thread_count
        self._network: Network | None = None
        self._temporary_cache: StateCache | None = None
        self._cache_user_count = 0
        self._lock = threading.Lock()  # one call uses all threads

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.spec,)

    @classmethod
    def load(
        cls, source: str, cache_directory: PathLike | None = None, thread_count: int | None = None
    ) -> Encoder:
        """Open the encoder in the directory `source`, or of that name on Hugging Face."""
        _require_libraries()
        files = find_encoder_files(source)
        config = load_config(files)
        depths = {max(1, round(config.num_hidden_layers * part)) for part in _LAYER_FRACTIONS}
        layers = tuple(sorted(depths))
        dimension_count = len(layers) * config.hidden_size
        checksum = files.compute_checksum()
        spec = EncoderSpec(files.name, files.revision, checksum, layers, dimension_count)
        return cls(spec, files, cache_directory, thread_count)

    def configure(
        self, source: str | None, cache_directory: PathLike | None, thread_count: int | None
    ) -> Encoder:
        """Return the same encoder with other settings. `source` has a copy of its files."""
        files = self._files
        if source is not None:
            _require_libraries()
            files = self._verify_files(find_encoder_files(source))
        return Encoder(self.spec, files, cache_directory, thread_count)

    @contextmanager
    def cache_states(self) -> Iterator[None]:
        """Encode each sentence only once in the enclosed code, by means of a temporary file."""
        with self._lock:
            self._temporary_cache = self._temporary_cache or StateCache(None)
            self._cache_user_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._cache_user_count -= 1
                if not self._cache_user_count:
                    self._temporary_cache.close()
                    self._temporary_cache = None

    def encode(self, corpus: Corpus) -> Array:
        """Return the [tokens + 1, dimensions] int8 states of the words. The last row is zero."""
        states = _allocate_states(corpus.token_count + 1, self.spec.dimension_count)
        offsets = corpus.sentence_offsets
        sentence_states = np.split(states, offsets[1:])  # views
        with self._lock, self._open_cache() as cache:
            network = self._load_network()
            namespace = f"{self.spec.checksum} {self.spec.layers} {network.precision}"
            sentences = corpus.split_by_sentence(corpus.columns[0].to_list())
            keys = [compute_cache_key(namespace, words) for words in sentences]
            first_by_key: dict[bytes, int] = {}
            missing = []
            for index, key in enumerate(keys):
                if first_by_key.setdefault(key, index) != index:
                    continue
                if value := cache and cache.get(key):
                    sentence_states[index].ravel()[:] = np.frombuffer(value, np.int8)
                else:
                    missing.append(index)
            for indices, chunk_states in self._encode_chunks(network, corpus, np.array(missing)):
                for index, values in zip(indices, chunk_states, strict=True):
                    sentence_states[index][:] = values
                if cache:
                    cache.put_many((keys[i], sentence_states[i].tobytes()) for i in indices)
        for index, key in enumerate(keys):
            if first_by_key[key] != index:
                sentence_states[index][:] = sentence_states[first_by_key[key]]
        return states

    def _encode_chunks(
        self, network: Network, corpus: Corpus, sentences: Array
    ) -> Iterator[tuple[list[int], list[Array]]]:
        """Yield the indices and the states of some of `sentences` at a time."""
        if not len(sentences):
            return
        lengths = corpus.lengths[sentences]
        token_count = int(lengths.sum())
        with track_progress("encoding", "words", token_count) as advance:
            for chunk_slice in split_evenly(lengths, -(-token_count // _CHUNK_TOKENS)):
                chunk = corpus.take(sentences[chunk_slice])
                states = network.encode(chunk, self._thread_count, advance)
                yield (
                    sentences[chunk_slice].tolist(),
                    np.split(states, chunk.sentence_offsets[1:-1]),
                )

    def _open_cache(self) -> AbstractContextManager[StateCache | None]:
        if self._cache_directory is None:
            return nullcontext(self._temporary_cache)
        return closing(StateCache(Path(self._cache_directory)))

    def _load_network(self) -> Network:
        if self._network is None:
            self._files = self._files or self._find_recorded_files()
            self._network = Network(self._files, self.spec.layers)
        return self._network

    def _find_recorded_files(self) -> EncoderFiles:
        _require_libraries()
        name, revision = self.spec.name, self.spec.revision
        if revision is None and not Path(name).is_dir():
            raise TaggerError(
                f"{name}: the model's encoder was in this directory, which does not exist; give"
                " its present directory with --encoder"
            )
        return self._verify_files(find_encoder_files(name, revision))

    def _verify_files(self, files: EncoderFiles) -> EncoderFiles:
        if files.compute_checksum() != self.spec.checksum:
            raise TaggerError(
                f"{files.name}: has other weights or another vocabulary than the model was trained"
                f" with, which are those of {self.spec.describe()} at that time; give --encoder an"
                " exact copy of those files, or train again"
            )
        return files


def _require_libraries() -> None:
    """Raise TaggerError unless the `encoder` extra is installed."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise TaggerError(
            "an encoder needs the `encoder` extra; install it with: pip install torch transformers"
        )


def _allocate_states(row_count: int, dimension_count: int) -> Array:
    """Return a zero int8 array. A large one is on disk, so the system can page it out."""
    shape = (row_count, dimension_count)
    if row_count * dimension_count <= _MAX_RESIDENT_BYTES:
        return np.zeros(shape, np.int8)
    with tempfile.TemporaryFile() as stream:
        # Writing reserves the space: on a full disk, a sparse file would cause SIGBUS later.
        stream.writelines(bytes(dimension_count) for _ in range(row_count))
        stream.flush()
        return np.asarray(np.memmap(stream, np.int8, "r+", shape=shape))
