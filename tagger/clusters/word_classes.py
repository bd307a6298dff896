"""Word classes from unlabeled text, in three steps.

1. Count the left and right neighbors of each word.
2. Reduce the counts to a short vector per word (PPMI, then a truncated SVD).
3. Grow a binary tree over the vectors by repeatedly bisecting the class with the largest inertia.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from scipy import linalg, sparse

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError

_BOUNDARY_ID = 0  # the id of the empty word, which separates sentences
_CHUNK_TOKENS = 1 << 20
_MIN_PAIR_LIMIT = 1 << 23
_PAIRS_PER_WORD = 32
_DIMENSIONS = 100
_SMOOTHING_EXPONENT = 0.75  # below 1, it lowers the mutual information of rare contexts
_OVERSAMPLING_DIMENSIONS = 10
_SUBSPACE_ITERATIONS = 4
_POWER_ITERATIONS = 8
_MAX_LLOYD_ITERATIONS = 20
_MIN_VARIANCE = 1e-8  # unit vectors with a lower variance differ only by rounding


def count_neighbors(
    batches: Iterable[Corpus], min_count: int
) -> tuple[list[str], sparse.csr_array]:
    """Count the contexts of the words that occur at least `min_count` times.

    Returns the lower-cased words, most frequent first, and their [words, contexts] counts.
    A context is a neighboring word, of any frequency, together with its side.
    """
    id_by_form = {"": _BOUNDARY_ID}
    form_counts = np.zeros(1, np.int64)
    pair_counts = sparse.csr_array((1, 2))
    for form_ids in _encode_chunks(batches, id_by_form):
        form_count = len(id_by_form)
        form_counts = np.pad(form_counts, (0, form_count - len(form_counts)))
        form_counts += np.bincount(form_ids, minlength=form_count)
        pair_counts.resize(form_count, 2 * form_count)
        pair_counts += _count_pairs(form_ids, form_count)
        max_pairs = max(_MIN_PAIR_LIMIT, _PAIRS_PER_WORD * form_count)
        if pair_counts.nnz > max_pairs:
            _prune_rare_contexts(pair_counts, max_pairs // 2)
    form_counts[_BOUNDARY_ID] = 0

    # Sum the rows of each word's case variants. As contexts, the variants stay distinct.
    lowercased = Column.from_texts(map(str.lower, id_by_form))
    form_indices = np.arange(len(lowercased.ids))
    merge_matrix = sparse.csr_array((np.ones(len(form_indices)), (lowercased.ids, form_indices)))
    words = lowercased.values
    word_counts = merge_matrix @ form_counts
    if not word_counts.any():
        raise TaggerError("the input has no words; give running text")
    if word_counts.max() < min_count:
        raise TaggerError(f"no word occurs {min_count} times; give more text, or lower --min-count")
    frequent_ids = np.flatnonzero(word_counts >= min_count).tolist()
    alphabetical_ids = np.array(sorted(frequent_ids, key=words.__getitem__), np.intp)
    ranked_ids = alphabetical_ids[np.argsort(-word_counts[alphabetical_ids], kind="stable")]
    return [words[word_id] for word_id in ranked_ids], merge_matrix[ranked_ids] @ pair_counts


def _encode_chunks(batches: Iterable[Corpus], id_by_form: dict[str, int]) -> Iterator[Array]:
    """Yield long arrays of word ids, with `_BOUNDARY_ID` before and after each sentence.

    Adds unseen word forms to `id_by_form`.
    """
    pending: list[Array] = []
    token_count = 0
    for batch in batches:
        words = batch.columns[0]
        value_ids = [id_by_form.setdefault(word, len(id_by_form)) for word in words.values]
        token_ids = np.array(value_ids, np.int32).take(words.ids)
        pending.append(np.insert(token_ids, batch.sentence_offsets, _BOUNDARY_ID))
        token_count += batch.token_count
        if token_count >= max(_CHUNK_TOKENS, 8 * len(id_by_form)):  # amortizes the sparse addition
            yield np.concatenate(pending)
            pending = []
            token_count = 0
    if pending:
        yield np.concatenate(pending)


def _count_pairs(form_ids: Array, form_count: int) -> sparse.csr_array:
    """Count adjacent words: column 2v is word v on the left, and column 2v + 1 on the right."""
    token_indices = np.flatnonzero(form_ids != _BOUNDARY_ID)
    rows = np.tile(form_ids[token_indices], 2)
    left_contexts = 2 * form_ids[token_indices - 1]
    right_contexts = 2 * form_ids[token_indices + 1] + 1
    columns = np.concatenate([left_contexts, right_contexts])
    shape = (form_count, 2 * form_count)
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)


def _prune_rare_contexts(pair_counts: sparse.csr_array, max_entries: int) -> None:
    """Keep the most frequent columns that fit in `max_entries`, and zero the others in place.

    Mutual information divides by a column's total, so a column that was reset during counting
    is noisier, but on the same scale.
    """
    order = np.argsort(-pair_counts.sum(axis=0), kind="stable")
    entry_counts = np.bincount(pair_counts.indices, minlength=len(order))
    keep_mask = np.empty(len(order), bool)
    keep_mask[order] = entry_counts[order].cumsum() <= max_entries
    pair_counts.data *= keep_mask[pair_counts.indices]
    pair_counts.eliminate_zeros()


def compute_embeddings(pair_counts: sparse.csr_array, seed: int) -> Array:
    """Compute [words, dimensions] vectors; words with similar contexts have similar directions."""
    matrix = compute_ppmi(pair_counts)
    norms = np.sqrt(matrix.power(2).sum(axis=1))
    matrix.data /= norms.repeat(np.diff(matrix.indptr))
    return compute_truncated_svd(matrix, _DIMENSIONS, seed)


def compute_ppmi(pair_counts: sparse.csr_array) -> sparse.csr_array:
    """Compute max(0, log P(context | word) / P(context)), with P(context) from smoothed counts."""
    indices, indptr = pair_counts.indices, pair_counts.indptr
    context_totals = pair_counts.sum(axis=0) ** _SMOOTHING_EXPONENT
    word_totals = pair_counts.sum(axis=1).repeat(np.diff(indptr))
    ratios = pair_counts.data * context_totals.sum() / (word_totals * context_totals[indices])
    values = np.log(ratios.clip(min=1), dtype=np.float32)
    ppmi = sparse.csr_array((values, indices, indptr), pair_counts.shape, copy=True)
    ppmi.eliminate_zeros()
    return ppmi


def compute_truncated_svd(matrix: sparse.csr_array, dimensions: int, seed: int) -> Array:
    """Compute U S of the truncated SVD by subspace iteration, which suits any shape and rank."""
    row_count = matrix.shape[0]
    basis_shape = (row_count, min(row_count, dimensions + _OVERSAMPLING_DIMENSIONS))
    basis = np.random.default_rng(seed).standard_normal(basis_shape, np.float32)
    for _ in range(_SUBSPACE_ITERATIONS):
        basis = linalg.qr(matrix @ (matrix.T @ basis), mode="economic", overwrite_a=True)[0]
    projected = matrix.T @ basis
    directions = linalg.svd(projected, full_matrices=False)[0][:, :dimensions]
    return matrix @ directions


def build_cluster_tree(
    vectors: Array, max_classes: int, seed: int, on_split: Callable[[], object] = lambda: None
) -> list[tuple[str, Array]]:
    """Cluster the rows of `vectors` ([words, dimensions]) into at most `max_classes` leaves.

    Returns each leaf's bit path from the root, such as "0110", and its word indices, sorted by
    path. Only directions matter, so the rows are normalized in place.
    """
    norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors /= np.where(norms > 0, norms, 1)[:, None]
    rng = np.random.default_rng(seed)
    heap = [(-_compute_inertia(vectors), "", np.arange(len(vectors)))]
    while len(heap) < max_classes and heap[0][0] < 0:
        _, path, members = heapq.heappop(heap)
        is_second_child = _split_points(vectors[members], rng)
        for bit, child in (("0", members[~is_second_child]), ("1", members[is_second_child])):
            heapq.heappush(heap, (-_compute_inertia(vectors[child]), path + bit, child))
        on_split()
    return sorted((path or "0", members) for _, path, members in heap)


def _compute_inertia(points: Array) -> float:
    """Sum the squared distances from the mean. Returns 0 if the points differ only by rounding."""
    shifted = points - points[0]  # makes the variance of equal points exactly 0
    variance = float(shifted.var(axis=0).sum())
    return variance * len(points) if variance > _MIN_VARIANCE else 0.0


def _split_points(points: Array, rng: np.random.Generator) -> Array:
    """Split `points` by 2-means, initialized by the sign along the principal axis.

    Returns a [points] mask of the cluster that does not contain point 0.
    """
    points -= points.mean(axis=0, dtype=np.float64).astype(points.dtype)
    axis = rng.standard_normal(points.shape[1], points.dtype)
    for _ in range(_POWER_ITERATIONS):
        axis = (points @ axis) @ points
        axis /= np.linalg.norm(axis)
    mask = points @ axis > 0
    for _ in range(_MAX_LLOYD_ITERATIONS):
        # The points sum to 0, so the two means are total / size and -total / (points - size).
        total = mask.astype(points.dtype) @ points
        size = int(mask.sum())
        midpoint = total * (1 / size - 1 / (len(points) - size)) / 2
        previous_mask = mask
        mask = points @ total > midpoint @ total
        if np.array_equal(mask, previous_mask):
            break
    return mask != mask[0]
