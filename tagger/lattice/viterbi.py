"""The best path of each sentence.

The forward pass stores only maxima; backtracking recomputes the one argmax that it needs.
Among tied paths the lowest label wins, from the last token backward, as in CRF++.

Each position costs several numpy calls, however few sentences reach it. A single sentence therefore
has a routine with fewer calls, and long sentences are split into segments that advance together.
All routines do the same arithmetic and return identical paths.
"""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets, compute_segment_ids, concatenate_ranges
from tagger.lattice.lattice import Lattice, normalize_by_max
from tagger.lattice.packing import Packing

_RECENTER_INTERVAL = 32  # positions; keeps sums small, so that long sentences lose no precision
_MAX_SINGLE_SENTENCE_LABELS = 256  # with more, the pruned product is faster even for one sentence
_SINGLE_SENTENCE_SPEEDUP = 4  # of a step of `_decode_single_sentence` over a batched step
_INITIAL_OVERLAP = _RECENTER_INTERVAL  # positions by which a segment extends into each neighbor
_OVERLAPS_PER_SEGMENT = 8
_MIN_SEGMENTS = 4  # in the longest sentence, for splitting to save steps


def compute_prefix_scores(lattice: Lattice) -> Array:
    """Return [rows, L] scores of the best path ending in each label, up to a constant per row."""
    scores = lattice.scores
    prefix_scores = np.empty_like(scores)
    prefix_scores[lattice.packing.first_rows] = scores[lattice.packing.first_rows]
    max_plus = lattice.matrices.max_plus
    for position, (previous_rows, rows) in enumerate(lattice.packing.steps, 1):
        if lattice.contexts is None:
            incoming_scores = max_plus(prefix_scores[previous_rows])
        else:
            transitions = lattice.transitions[lattice.contexts[rows]]
            incoming_scores = (prefix_scores[previous_rows, :, None] + transitions).max(1)
        current = np.add(incoming_scores, scores[rows], out=prefix_scores[rows])
        if position % _RECENTER_INTERVAL == 0:
            current[:] = normalize_by_max(current)
    return prefix_scores


def run_viterbi(lattice: Lattice, overlap: int = _INITIAL_OVERLAP) -> Array:
    """Return the [rows] labels of the best paths.

    A sentence with no allowed path gets one whose score is minus infinity. `overlap` is the number
    of positions that neighboring segments of a long sentence share; it affects only the speed.
    """
    packing = lattice.packing
    is_single_sentence = (
        len(packing.lengths) == 1
        and lattice.contexts is None
        and lattice.scores.shape[1] <= _MAX_SINGLE_SENTENCE_LABELS
    )
    max_unsplit_length = overlap * _OVERLAPS_PER_SEGMENT * _MIN_SEGMENTS
    if is_single_sentence:
        max_unsplit_length *= _SINGLE_SENTENCE_SPEEDUP
    if len(packing.batch_sizes) > max_unsplit_length:
        return _decode_in_segments(lattice, overlap)
    if is_single_sentence:
        return _decode_single_sentence(lattice)
    return _trace_best_paths(lattice, compute_prefix_scores(lattice))


def _decode_single_sentence(lattice: Lattice) -> Array:
    """Decode with backpointers: for one sentence argmax is faster than max."""
    scores = lattice.scores
    matrix = lattice.matrices.incoming[0]
    candidates = np.empty(matrix.shape, scores.dtype)
    flat_candidates = candidates.ravel()
    row_starts = np.arange(0, matrix.size, len(matrix))
    argmax = candidates.argmax
    backpointers: Array = np.empty(scores.shape, np.intp)
    prefix_scores = scores[0]
    for position in range(1, len(scores)):
        candidates[...] = prefix_scores  # with the next line, faster than a broadcast sum
        candidates += matrix
        prefix_scores = flat_candidates[argmax(1, backpointers[position]) + row_starts]
        prefix_scores += scores[position]
        if position % _RECENTER_INTERVAL == 0:
            prefix_scores = normalize_by_max(prefix_scores)
    label = int(prefix_scores.argmax())
    path = [label]
    for position in range(len(scores) - 1, 0, -1):
        label = backpointers.item(position, label)
        path.append(label)
    return np.array(path[::-1], np.intp)


def _decode_in_segments(lattice: Lattice, overlap: int) -> Array:
    """Decode overlapping segments as separate sentences, and verify that neighbors agree.

    Best paths merge within a few tokens, so prefix scores soon become independent of where a
    segment starts. If two segments have equal prefix scores at their split point, the second is
    exact from there on; if they also have the same label there, backtracking in the first is
    exact. Otherwise the sentence is decoded again with a larger overlap.
    """
    packing = lattice.packing
    segment_size = overlap * _OVERLAPS_PER_SEGMENT
    segment_counts = -(-packing.lengths // segment_size)
    sentence_offsets = compute_offsets(packing.lengths)
    # [segments]: each supplies the labels from its split point to the next, and starts earlier.
    sentences = compute_segment_ids(segment_counts)
    index_in_sentence = concatenate_ranges(0, segment_counts)
    split_points = sentence_offsets[sentences] + index_in_sentence * segment_size
    starts = split_points - overlap * (index_in_sentence > 0)
    stops = np.minimum(split_points + segment_size + overlap, sentence_offsets[sentences + 1])

    segments = Packing(stops - starts)
    rows = packing.rows.take(starts.take(segments.sentences) + segments.positions)
    contexts = None if lattice.contexts is None else lattice.contexts.take(rows)
    segmented = Lattice(segments, lattice.scores.take(rows, axis=0), lattice.matrices, contexts)
    prefix_scores = compute_prefix_scores(segmented)
    labels = _trace_best_paths(segmented, prefix_scores)

    # From a token to its copy in a segment.
    shifts = compute_offsets(segments.lengths)[:-1] - starts
    output_lengths = np.diff(split_points, append=sentence_offsets[-1])
    output_rows = segments.rows.take(concatenate_ranges(split_points + shifts, output_lengths))
    path = labels.take(output_rows).take(packing.tokens)

    successors = index_in_sentence.nonzero()[0]
    left_rows = segments.rows.take(split_points[successors] + shifts[successors - 1])
    right_rows = segments.rows.take(split_points[successors] + shifts[successors])
    is_mismatch = labels[left_rows] != labels[right_rows]
    is_mismatch |= (prefix_scores[left_rows] != prefix_scores[right_rows]).any(axis=1)
    if is_mismatch.any():
        needs_retry = np.bincount(sentences[successors], is_mismatch, len(segment_counts)) > 0
        retry_lattice, retry_rows = lattice.select(needs_retry)
        path[retry_rows] = run_viterbi(retry_lattice, 4 * overlap)
    return path


def _trace_best_paths(lattice: Lattice, prefix_scores: Array) -> Array:
    """Recover the [rows] best paths from the result of `compute_prefix_scores`."""
    packing = lattice.packing
    path = np.empty(len(prefix_scores), np.intp)
    path[packing.last_rows] = prefix_scores.take(packing.last_rows, axis=0).argmax(axis=1)
    label_count = prefix_scores.shape[1]
    incoming = lattice.matrices.incoming.reshape(-1, label_count)
    for previous_rows, rows in reversed(packing.steps):
        matrix_rows = path[rows]
        if lattice.contexts is not None:
            matrix_rows = matrix_rows + lattice.contexts[rows] * label_count
        candidates = incoming.take(matrix_rows, axis=0)
        candidates += prefix_scores[previous_rows]
        candidates.argmax(axis=1, out=path[previous_rows])
    return path
