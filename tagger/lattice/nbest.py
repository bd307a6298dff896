"""The N best paths of each sentence.

Viterbi's forward pass gives the score of the best completion of any suffix. A beam of N suffixes,
ranked by that score and extended from the last token backward, therefore contains the N best paths.
"""

import numpy as np

from tagger.arrays import Array
from tagger.lattice.lattice import Lattice, normalize_by_max
from tagger.lattice.viterbi import compute_prefix_scores

_MAX_ARGMAX_COUNT = 16  # up to this count, repeated argmax is faster than a sort


def find_nbest_paths(lattice: Lattice, count: int) -> tuple[Array, Array]:
    """Return [at most count, rows] paths, best first, and each sentence's number of valid paths."""
    packing = lattice.packing
    prefix_scores = compute_prefix_scores(lattice)
    label_count = prefix_scores.shape[1]
    count = int(count_max_paths(packing.lengths, label_count, count).max())
    labels = np.empty((len(prefix_scores), count), np.min_scalar_type(label_count))
    # each suffix's index in the beam of the next position
    parents = np.empty(labels.shape, np.min_scalar_type(count))
    # [sentences by rank, count]: each suffix's best completion, relative to the best path
    beam_scores = np.full((len(packing.lengths), count), -np.inf, prefix_scores.dtype)
    beam_scores[:, 0] = 0
    candidates = normalize_by_max(prefix_scores[packing.last_rows, None, :])
    candidates = candidates + beam_scores[:, :, None]
    selected, beam_scores = _select_top(candidates.reshape(len(beam_scores), -1), count)
    labels[packing.last_rows] = selected % label_count

    incoming = lattice.transitions.transpose(0, 2, 1)
    for previous_rows, rows in reversed(packing.steps):
        batch_size = rows.stop - rows.start
        context = np.reshape(lattice.get_context(rows), (-1, 1))
        transitions = incoming[context, labels[rows]]
        candidates = normalize_by_max(transitions + prefix_scores[previous_rows, None, :])
        candidates += beam_scores[:batch_size, :, None]
        selected, beam_scores[:batch_size] = _select_top(candidates.reshape(batch_size, -1), count)
        parents[previous_rows], labels[previous_rows] = np.divmod(selected, label_count)

    # Follow each path from its first token, tracking its index in the beam.
    beam_indices = np.tile(np.arange(count), (len(beam_scores), 1))
    for previous_rows, rows in packing.steps:
        beam_indices = beam_indices[: rows.stop - rows.start]
        beam_indices = np.take_along_axis(parents[previous_rows], beam_indices, axis=1)
        labels[rows] = np.take_along_axis(labels[rows], beam_indices, axis=1)
    path_counts = np.empty(len(beam_scores), np.intp)
    path_counts[packing.sorted_indices] = (beam_scores > -np.inf).sum(axis=1)
    return labels.T, path_counts


def count_max_paths(lengths: Array, label_count: int, count: int) -> Array:
    """Return, for each sentence, the smaller of `count` and its number of label sequences."""
    max_length = int(count).bit_length()  # two labels give `count` sequences at this length
    sequence_counts = float(label_count) ** np.minimum(lengths, max_length)
    return np.minimum(sequence_counts, count).astype(np.intp)


def _select_top(candidates: Array, count: int) -> tuple[Array, Array]:
    """Return the indices and values of each row's `count` largest. Overwrites `candidates`."""
    if count > _MAX_ARGMAX_COUNT:
        indices = (-candidates).argsort(axis=1, kind="stable")[:, :count]
        return indices, np.take_along_axis(candidates, indices, axis=1)
    indices = np.empty((len(candidates), count), np.intp)
    values = np.empty(indices.shape, candidates.dtype)
    rows = np.arange(len(candidates))
    for rank in range(count):
        indices[:, rank] = columns = candidates.argmax(axis=1)
        values[:, rank] = candidates[rows, columns]
        candidates[rows, columns] = -np.inf
    return indices, values
