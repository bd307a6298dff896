"""Word vectors as a dense source: the template lines with a `%e` macro."""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.unique import find_unique
from tagger.features.dense.names import build_dense_features
from tagger.features.dense.vector_block import VectorBlock
from tagger.features.dense.word_vectors import STEPS_PER_STD
from tagger.features.templates.padded_views import PaddedViews
from tagger.features.templates.view_plan import ViewPlan

# The typical norm of a vector's feature values. Penalties and learning rates suit features of
# value 1, of which a token has a few dozen. Saved models depend on it.
_VECTOR_NORM = 3.0
_MIN_TOKENS_TO_DEDUPLICATE = 400
_PADDING_ROWS = np.zeros(1, np.int32)  # row 0 of the vector table is zero


class WordVectorSource:
    """A `DenseSource` that looks up the word vector for each `%e` line of the plan's template."""

    def __init__(self, plan: ViewPlan) -> None:
        assert plan.template.vectors is not None
        lines = plan.template.lines
        self.line_indices = [index for index, line in enumerate(lines) if line.vector_macro]
        self._vectors = plan.template.vectors
        dimension_count = self._vectors.table.shape[1]
        self.feature_names = build_dense_features(plan.template, self.line_indices, dimension_count)
        self._scale = _VECTOR_NORM / STEPS_PER_STD / dimension_count**0.5
        macros = [line.vector_macro for line in lines if line.vector_macro]
        self._view_indices = np.array([[plan.view_indices[macro.view]] for macro in macros])
        self._offsets = np.array([[macro.offset] for macro in macros])
        self._unique_view_indices = sorted({plan.view_indices[macro.view] for macro in macros})

    def compute_block(self, views: PaddedViews, tokens: Array | slice) -> VectorBlock:
        """Return the word vectors that the `%e` lines read at `tokens`."""
        positions = views.token_positions[tokens]
        # The block's table has row 0 for padding, and then a row for each value of each view.
        block_row_by_substring = np.zeros(len(views.substrings.shifts), np.intp)
        row_arrays = [_PADDING_ROWS]
        for view_index in self._unique_view_indices:
            words = views.materialized[view_index]
            substrings = views.get_value_slice(view_index)
            start = sum(map(len, row_arrays))
            block_row_by_substring[substrings] = np.arange(start, start + len(words))
            row_arrays.append(
                self._vectors.find_rows(words, views.substrings.fingerprints[substrings])
            )
        substring_ids = views.gather_substring_ids(self._view_indices, self._offsets, positions)
        ids: Array = block_row_by_substring.take(substring_ids)
        vector_rows = np.concatenate(row_arrays)
        # Unknown words, and many known ones, share a vector.
        if len(positions) >= _MIN_TOKENS_TO_DEDUPLICATE:
            unique_ids, representatives = find_unique(vector_rows)
            ids = unique_ids.astype(np.int32).take(ids)
            vector_rows = vector_rows.take(representatives)
        return VectorBlock(ids, self._vectors.table.take(vector_rows, axis=0), self._scale)
