"""The training loop of the perceptron, MIRA and the structured SVM.

For each batch of sentences, the learner decodes with the current weights and returns an update
along features(gold) - features(predicted). The result averages the weights after each batch.

With batches of one sentence that is the textbook method. Larger batches are much faster, and three
measures keep them as accurate. A feature that many sentences of a batch share would receive all
their updates at once and overshoot, so its learning rate is damped. The gold path must win by an
extra margin, or the next batch would undo the correction. And a sentence that is repeatedly decoded
correctly is revisited with exponential backoff, which leaves more time for the difficult ones.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import find_unique
from tagger.features.groups import (
    BatchFeatures,
    ByOrder,
    SparseGroup,
    gather_token_rows,
    map_by_order,
)
from tagger.lattice.lattice import Lattice
from tagger.optimizers.examples import Examples, FeatureCounts
from tagger.optimizers.problem import DensityPolicy, Learner, Problem, Step
from tagger.weights.table import SparsityPattern
from tagger.weights.weights import Weights

# Online learners hold few work vectors and update few weights, so they can afford many dense rows.
_DENSITY = DensityPolicy(min_count=1, budget=32_000_000)
OnlineLearner = partial(Learner, density=ByOrder(_DENSITY, _DENSITY))

_MIN_BATCH_COUNT = 50  # per epoch, with the default batch size
_MAX_BATCH_ELEMENTS = 1_000_000  # tokens x labels, with the default batch size
_DAMPING = 1.0
# Sentences are sorted by length within each bucket. Sorting them all is a little faster, but a
# batch of only headings, or of only long sentences, biases the weights.
_BATCHES_PER_BUCKET = 4
_MAX_EAGER_LINES = 16  # a group with more lines is gathered on demand if it is rarely active
_MAX_RARE_FRACTION = 0.25  # of the tokens
_LARGE_VALUE = 4  # templates scale their values to about 1, but a caller's may have any magnitude


class FeatureDifference(NamedTuple):
    """features(gold) - features(predicted) for a batch, as terms whose indices may repeat."""

    weight_indices: Array  # [terms]: indices into the parameter vector
    values: Array  # [terms]
    rates: Array  # [terms]: the learning rate of the term's feature
    sentences: Array  # [terms]: the index of the term's sentence in the batch
    errors: Array  # [sentences]: the number of mislabeled tokens

    def compute_squared_norms(self) -> Array:
        """Return each sentence's squared norm, with each weight's square multiplied by its rate."""
        ids, representatives = find_unique(self.weight_indices * len(self.errors) + self.sentences)
        squares = np.bincount(ids, self.values) ** 2 * self.rates[representatives]
        return np.bincount(self.sentences[representatives], squares, len(self.errors))

    def scale(self, step_sizes: Array) -> FeatureDifference:
        """Multiply each sentence's terms by its element of the [sentences] `step_sizes`."""
        return self._replace(values=self.values * step_sizes[self.sentences])


class MiniBatch(NamedTuple):
    """A batch of training sentences, scored with the current weights."""

    lattice: Lattice
    gold: Array  # [rows]
    features: BatchFeatures  # with exactly one sparse group of each order
    loop: OnlineLoop

    def with_costs(self, costs: Array) -> Lattice:
        """Return a cost-augmented lattice: each gold label's score less its element of `costs`."""
        lattice = self.lattice.with_scores(self.lattice.scores.copy())
        lattice.apply_costs(self.gold, costs.take(self.gold))
        return lattice

    def compute_difference(self, predicted: Array) -> FeatureDifference | None:
        """Compute features(gold) - features(predicted); None if the [rows] paths are equal."""
        lattice, gold, features, loop = self
        error_rows = (predicted != gold).nonzero()[0]
        if not len(error_rows):
            return None
        layout, prior = loop.problem.layout, loop.problem.prior
        sentence_count = len(lattice.packing.lengths)
        labels = np.stack([gold[error_rows], predicted[error_rows]])
        transitions = np.stack(
            [
                lattice.compute_transition_indices(gold),
                lattice.compute_transition_indices(predicted),
            ]
        )
        error_steps = (transitions[0] != transitions[1]).nonzero()[0]
        list_unary_terms = partial(_list_terms, layout.unary, 0, loop.rates.unary)
        list_pairwise_terms = partial(
            _list_terms, layout.pairwise, layout.unary.size, loop.rates.pairwise
        )
        terms = [
            list_unary_terms(features.unary[0], error_rows, labels),
            list_pairwise_terms(
                features.pairwise[0], error_steps + sentence_count, transitions[:, error_steps]
            ),
        ]
        for dense in features.dense:  # as a sparse group with one pattern per mislabeled token
            group = SparseGroup(
                error_rows.searchsorted(np.arange(len(gold))),
                dense.rows.reshape(-1, 1).repeat(len(error_rows), axis=1),
                dense.gather_values(error_rows),
            )
            terms.append(list_unary_terms(group, error_rows, labels))
        weight_indices, values, rates, term_rows = map(np.concatenate, zip(*terms, strict=True))
        if prior:
            rates /= prior.precision.take(weight_indices)
        sentences = lattice.packing.sentences
        errors = np.bincount(sentences.take(error_rows), minlength=sentence_count)
        return FeatureDifference(weight_indices, values, rates, sentences.take(term_rows), errors)


class OnlineLoop:
    """Batches and scores the training sentences, and applies and averages a learner's updates."""

    def __init__(self, problem: Problem, max_batch_size: int, damped: bool = True) -> None:
        """`max_batch_size` caps the default batch size. `damped` slows frequent features."""
        assert isinstance(problem.data, Examples)
        self.problem = problem
        self.examples = problem.data
        lengths = self.examples.lengths
        memory_bound = int(_MAX_BATCH_ELEMENTS / (lengths.mean() * self.examples.label_count))
        default_size = max(1, min(max_batch_size, len(lengths) // _MIN_BATCH_COUNT, memory_bound))
        self.batch_size = min(problem.options.batch_size or default_size, len(lengths))
        # A batch's updates move the scores like a random walk with one step per sentence.
        self.extra_margin = 2 * (self.batch_size - 1) ** 0.5
        damping = _DAMPING * (self.batch_size - 1) / len(lengths) if damped else 0.0
        self.rates = map_by_order(partial(_compute_rates, damping), problem.counts)
        self._token_features = map_by_order(
            partial(_TokenFeatures, len(self.examples.gold)), self.examples.features
        )

    def run(
        self,
        compute_update: Callable[[MiniBatch], FeatureDifference | None],
        scale: Callable[[float], float] = lambda seen_count: 1.0,
        averaging_weight: Callable[[float], float] = lambda seen_count: 1.0,
    ) -> Iterator[Step]:
        """Train with `compute_update`, yielding a `Step` per epoch.

        After n sentences the weights are prior mean + vector * scale(n), where the vector is the
        sum of the updates. `averaging_weight(n)` is their coefficient in the average.
        """
        problem, sentence_count = self.problem, len(self.examples.lengths)
        rng = np.random.default_rng(problem.options.seed)
        last_error_epochs = np.zeros(sentence_count, int)
        prior_mean = problem.prior.mean if problem.prior else 0
        vector = (problem.initial_weights - prior_mean) / scale(0)
        # With c_t the coefficient of vector_t in the average and C_t = c_1 + ... + c_t:
        # sum_t c_t vector_t = C_T vector_T - sum_t C_{t-1} update_t. The last sum is `correction`.
        correction = np.zeros(len(vector), vector.dtype)
        coefficient_sum = normalizer = seen_count = 0.0

        def compute_average() -> Weights:
            average = vector * coefficient_sum
            average -= correction
            average /= normalizer
            return problem.layout.to_weights(average + prior_mean if problem.prior else average)

        for epoch in range(1, problem.options.max_iter + 1):
            error_count = 0
            batches = self._schedule_batches(rng, epoch - last_error_epochs)
            scheduled_count = sum(map(len, batches))
            for sentences in batches:
                batch = self.score_batch(sentences, vector, scale(seen_count))
                difference = compute_update(batch)
                del batch  # free the lattice before the next one is built
                if difference:
                    mislabeled_sentences = sentences[difference.errors > 0]
                    last_error_epochs[mislabeled_sentences] = epoch
                    error_count += int(difference.errors.sum())
                    update = difference.values * difference.rates
                    update = update.astype(vector.dtype, copy=False)
                    np.add.at(vector, difference.weight_indices, update)
                    np.add.at(correction, difference.weight_indices, update * coefficient_sum)
                # Skipped sentences count as seen, spread evenly over the epoch.
                increment = len(sentences) * sentence_count / scheduled_count
                seen_count += increment
                normalizer += increment * averaging_weight(seen_count)
                coefficient_sum += increment * averaging_weight(seen_count) * scale(seen_count)
            stop_reason = "all epochs are done" if epoch == problem.options.max_iter else None
            yield Step(epoch, compute_average, errors=error_count, stop_reason=stop_reason)

    def score_batch(self, sentences: Array, vector: Array, scale: float = 1) -> MiniBatch:
        """Score `sentences` with the weights prior mean + `vector` * `scale`."""
        layout, prior = self.problem.layout, self.problem.prior
        packing, tokens = self.examples.pack(sentences)
        features = BatchFeatures(
            [self._token_features.unary.gather_group(tokens)],
            [self._token_features.pairwise.gather_group(tokens)],
            [group.take(tokens).compact() for group in self.examples.features.dense],
        )
        lattice = layout.to_weights(vector).build_lattice(packing, features)
        if scale != 1:
            lattice = lattice.scale(scale)
        if prior:
            prior_lattice = layout.to_weights(prior.mean).build_lattice(packing, features)
            lattice.scores += prior_lattice.scores
            transitions = lattice.transitions + prior_lattice.transitions
            lattice = Lattice(packing, lattice.scores, transitions, lattice.contexts)
        return MiniBatch(lattice, self.examples.gold.take(tokens), features, self)

    def _schedule_batches(self, rng: np.random.Generator, epochs_since_error: Array) -> list[Array]:
        """Return this epoch's sentences as shuffled batches of similar sentence lengths."""
        lengths = self.examples.lengths
        order = rng.permutation(len(lengths))
        if self.batch_size > 1:  # a sentence is revisited 1, 2, 4, 8... epochs after its last error
            delays = epochs_since_error[order]
            is_power_of_two = delays & (delays - 1) == 0
            order = order[is_power_of_two]
            buckets = np.arange(len(order)) // (_BATCHES_PER_BUCKET * self.batch_size)
            order = order[np.lexsort((lengths[order], buckets))]
        starts = rng.permutation(np.arange(0, len(order), self.batch_size))
        return [order[start : start + self.batch_size] for start in starts]


class _TokenFeatures:
    """The sparse features of one order, stored by token so that a batch gathers them at once."""

    def __init__(self, token_count: int, groups: Sequence[SparseGroup]) -> None:
        self.is_constant = all(group.rows.shape[1] == 1 for group in groups)
        common_groups = []
        # Each with its mask of active tokens.
        self.rare_groups: list[tuple[SparseGroup, Array]] = []
        for group in groups:
            is_active = group.mark_active_tokens() if len(group.rows) > _MAX_EAGER_LINES else None
            if is_active is not None and is_active.mean() < _MAX_RARE_FRACTION:
                self.rare_groups.append((group._replace(lines=()), is_active))
            else:
                common_groups.append(group)
        rows, values = gather_token_rows(
            common_groups, np.arange(1 if self.is_constant else token_count)
        )
        self.rows = rows.T.copy()
        self.values = None if values is None else values.T.copy()

    def gather_group(self, tokens: Array) -> SparseGroup:
        """Return all the features of `tokens` as one group."""
        ids = np.zeros_like(tokens) if self.is_constant else np.arange(len(tokens))
        indices = ids[:1] if self.is_constant else tokens
        values = None if self.values is None else self.values.take(indices, axis=0).T
        common_group = SparseGroup(ids, self.rows.take(indices, axis=0).T, values)
        rare_groups = [
            group._replace(ids=group.ids[tokens])
            for group, is_active in self.rare_groups
            if is_active[tokens].any()
        ]
        if not rare_groups:
            return common_group
        return SparseGroup(ids, *gather_token_rows([common_group, *rare_groups], ids))


def _compute_rates(damping: float, counts: FeatureCounts) -> Array:
    """Return the [rows] learning rates 1 / sqrt(1 + damping * occurrences).

    An update changes a score by the square of the feature's value, so the rate of a feature with
    large values is also divided by their mean square.
    """
    occurrences, squared_sums, _ = np.array(counts, np.float32)
    mean_squares = squared_sums / np.maximum(occurrences, 1)
    divisors = np.where(mean_squares > _LARGE_VALUE**2, mean_squares, 1)
    return (1 + damping * occurrences) ** -0.5 / divisors


def _list_terms(
    sparsity: SparsityPattern,
    offset: int,
    rates: Array,
    group: SparseGroup,
    tokens: Array,
    columns: Array,
) -> list[Array]:
    """Return the weight indices (plus `offset`), values, rates and tokens of a difference's terms.

    The features of `tokens` count positively in `columns[0]` and negatively in `columns[1]`.
    """
    patterns = group.ids.take(tokens)
    rows = group.rows[:, patterns]
    indices = sparsity.locate(rows, columns[:, None, :] % sparsity.width)  # [2, lines, tokens]
    terms = np.empty((2, *indices.shape), np.float32)  # values, then rates
    terms[0] = 1 if group.values is None else group.values[:, patterns]
    negated_values: Array = terms[0, 1]
    negated_values *= -1
    terms[1] = rates.take(rows)
    existing = (indices >= sparsity.width).ravel().nonzero()[0]
    values, term_rates = terms.reshape(2, -1).take(existing, axis=1)
    term_tokens = tokens.take(existing % max(1, len(tokens)))
    return [indices.take(existing) + offset, values, term_rates, term_tokens]
