"""The encoder's forward pass, from words to standardized int8 states."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids
from tagger.corpus.corpus import Corpus
from tagger.encoder.files import EncoderFiles
from tagger.encoder.int8_linear import Int8Linear, supports_int8
from tagger.encoder.pretrained import load_model, load_tokenizer, translate_errors
from tagger.encoder.subwords import Subwords, SubwordSplitter, Window, group_windows, plan_windows
from tagger.errors import TaggerError
from tagger.parallel import ThreadPool
from tagger.progress import Advance

# Saved models depend on these constants, and on `_build_probe`.
_STEPS_PER_STD = 16
_MAX_WINDOW_LENGTH = 256  # including the special tokens
_PROBE_SHAPE = (3, 32)  # sentences, subwords

_RESERVED_POSITIONS = 2  # RoBERTa numbers its positions from 2
_MAX_STATE = 127
_MIN_DEVIATION = 1e-6
_CPU_BATCH_SUBWORDS = 256  # larger activations leave the CPU cache
_GPU_BATCH_SUBWORDS = 8192


class Network:
    """Computes, for each word, the mean of its subwords' hidden states after some layers."""

    def __init__(self, files: EncoderFiles, layers: Sequence[int], use_int8: bool = True) -> None:
        """`layers` are numbered from 1. `use_int8` applies only without a GPU."""
        tokenizer = load_tokenizer(files)
        self._splitter = SubwordSplitter(tokenizer)
        self._layers = layers
        self._model = load_model(files, max(layers))
        position_count = getattr(self._model.config, "max_position_embeddings", _MAX_WINDOW_LENGTH)
        special_count = len(self._splitter.prefix_ids) + len(self._splitter.suffix_ids)
        max_length = min(_MAX_WINDOW_LENGTH, position_count - _RESERVED_POSITIONS)
        self._max_subwords = max_length - special_count

        if tokenizer.vocab_size > self._model.config.vocab_size:
            raise TaggerError(f"{files.name}: its tokenizer is that of another model; replace it")
        self.precision = "float32"
        self._device = torch.device("cpu")
        probe = _build_probe(tokenizer.vocab_size)[:, : self._max_subwords]
        with translate_errors(files), _use_one_torch_thread():
            with _record_linear_inputs(self._model) as inputs_by_name:
                probe_states = self._compute_states(probe).flatten(end_dim=1)
            if accelerator := torch.accelerator.current_accelerator(check_available=True):
                self._device = accelerator
                self._model.to(accelerator)
            elif use_int8 and supports_int8():
                self._quantize_linear_layers(inputs_by_name)
            self._compute_states(probe[:1, :1])  # an unsupported architecture fails here, not later
        deviations, self._means = torch.std_mean(probe_states, dim=0)
        self._factors = _STEPS_PER_STD / deviations.clamp(min=_MIN_DEVIATION)

    def encode(self, corpus: Corpus, thread_count: int | None, advance: Advance) -> Array:
        """Return the [tokens, dimensions] int8 states of the words of `corpus`."""
        subwords = self._splitter.split_words(corpus.columns[0])
        sentence_offsets = compute_offsets(subwords.counts)[corpus.sentence_offsets]
        windows = list(plan_windows(sentence_offsets.tolist(), self._max_subwords))
        is_cpu = self._device.type == "cpu"
        batches = group_windows(windows, _CPU_BATCH_SUBWORDS if is_cpu else _GPU_BATCH_SUBWORDS)
        subword_tokens = compute_segment_ids(subwords.counts)
        encode_batch = partial(self._encode_batch, subwords, subword_tokens)

        states = np.zeros((corpus.token_count, len(self._means)), np.int8)
        with _use_one_torch_thread(), ThreadPool(thread_count if is_cpu else 1) as pool:
            for first_token, terms in chain.from_iterable(pool.map(encode_batch, batches)):
                # A word that spans the cores of several windows gets a term from each.
                rows = states[first_token : first_token + len(terms)]
                rows[:] = (rows + terms).clip(-_MAX_STATE, _MAX_STATE)
                advance(len(terms))
        return states

    def _quantize_linear_layers(self, inputs_by_name: dict[str, torch.Tensor]) -> None:
        for name, inputs in inputs_by_name.items():
            self._model.set_submodule(name, Int8Linear(self._model.get_submodule(name), inputs))
        self.precision = "int8"

    def _encode_batch(
        self, subwords: Subwords, subword_tokens: Array, windows: list[Window]
    ) -> list[tuple[int, Array]]:
        """Return each window's first token, and its [tokens, dimensions] terms of their means."""
        ids = np.stack([subwords.ids[window.start : window.stop] for window in windows])
        batch_states = ((self._compute_states(ids) - self._means) * self._factors).numpy()
        results = []
        for window, states in zip(windows, batch_states, strict=True):
            core_states = states[window.core_start - window.start : window.core_stop - window.start]
            core_tokens = subword_tokens[window.core_start : window.core_stop]
            tokens, starts = np.unique(core_tokens, return_index=True)
            terms = np.add.reduceat(core_states, starts)
            terms /= subwords.counts[tokens, None].astype(np.float32)
            terms = terms.round().clip(-_MAX_STATE, _MAX_STATE).astype(np.int16)
            results.append((int(tokens[0]), terms))
        return results

    def _compute_states(self, ids: Array) -> torch.Tensor:
        """Map [windows, subwords] ids to [windows, subwords, dimensions] states, on the CPU."""
        prefix, suffix = self._splitter.prefix_ids, self._splitter.suffix_ids
        input_ids = torch.tensor([prefix + row + suffix for row in ids.tolist()])
        outputs = self._model(input_ids=input_ids.to(self._device), output_hidden_states=True)
        states = torch.cat([outputs.hidden_states[layer] for layer in self._layers], dim=2)
        return states[:, len(prefix) : len(prefix) + ids.shape[1]].cpu()


def _build_probe(vocabulary_size: int) -> Array:
    """Return fixed subword ids, whose activations set the scales for any text and language.

    Vocabularies list frequent subwords first, so geometric spacing imitates their frequencies.
    """
    count = _PROBE_SHAPE[0] * _PROBE_SHAPE[1]
    ids = np.geomspace(vocabulary_size / 500, vocabulary_size / 2, count).astype(int)
    return ids[np.arange(count) * 37 % count].reshape(_PROBE_SHAPE)  # 37 is coprime to `count`


@contextmanager
def _record_linear_inputs(model: Any) -> Iterator[dict[str, torch.Tensor]]:
    """Collect the first [tokens, channels] input of each linear layer that runs, by its name."""
    inputs_by_name: dict[str, torch.Tensor] = {}

    def record_input(name: str, _module: object, inputs: tuple[torch.Tensor, ...]) -> None:
        inputs_by_name.setdefault(name, inputs[0].flatten(end_dim=-2))

    hooks = [
        module.register_forward_pre_hook(partial(record_input, name))
        for name, module in model.named_modules()
        if type(module) is torch.nn.Linear
    ]
    yield inputs_by_name
    for hook in hooks:
        hook.remove()


@contextmanager
def _use_one_torch_thread() -> Iterator[None]:
    """Run each operation on one thread, so that its rounding does not depend on a thread count."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)
