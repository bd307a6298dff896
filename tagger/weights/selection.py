"""Selection of the fastest representation of a weight table for tagging.

A dense copy of a table is faster to sum, but building it would delay a process that tags only a
few sentences. The copy is therefore built once the time that it would have saved exceeds its cost.
"""

from functools import cached_property

from tagger.weights.table import QuantizedTable, WeightLookup, WeightTable

_MAX_DENSE_ELEMENTS = 1 << 23  # 32 MB of float32
# The time that a dense copy saves, as the number of its elements that take as long to build.
_SAVING_PER_CALL = 25_000
_INT16_SAVING_PER_TOKEN = 50
_MAX_INT16 = (1 << 15) - 1


class TableSelector:
    """Chooses between a table and its dense copies, all of which give identical scores.

    A copy adds the weights in another order, so it is used only if all sums are exact. Concurrent
    threads may build the same copy or miss a count; neither affects scores, so there is no lock.
    """

    def __init__(self, table: WeightLookup, max_features_per_token: int | None) -> None:
        self._table = table
        self._max_features_per_token = max_features_per_token
        self._call_count = 0
        self._token_count = 0

    def select_table(self, token_count: int) -> WeightLookup | QuantizedTable:
        """Return the table for scoring `token_count` tokens whose feature values are all 1."""
        table = self._table
        if not isinstance(table, WeightTable):
            return table
        build_cost = table.pattern.row_count * table.pattern.width
        if build_cost > _MAX_DENSE_ELEMENTS:
            return table
        self._call_count += 1
        self._token_count += token_count
        float_saving = self._call_count * _SAVING_PER_CALL
        int16_saving = float_saving + self._token_count * _INT16_SAVING_PER_TOKEN
        if int16_saving > build_cost and self._int16_copy is not None:
            return self._int16_copy
        if float_saving > build_cost and self._float_copy is not None:
            return self._float_copy
        return table

    @cached_property
    def _int16_copy(self) -> QuantizedTable | None:
        """The dense int16 table, or None if the weights do not fit or a sum could overflow."""
        assert isinstance(self._table, WeightTable)
        if self._max_features_per_token is None:
            return None
        quantized = QuantizedTable.from_table(self._table)
        if quantized is None or self._max_features_per_token * quantized.max_magnitude > _MAX_INT16:
            return None
        return quantized._replace(integer_table=quantized.integer_table.to_dense())

    @cached_property
    def _float_copy(self) -> WeightTable | None:
        """The dense float32 table, or None if the table is dense or its sums are inexact."""
        table = self._table
        assert isinstance(table, WeightTable)
        has_sparse_rows = table.pattern.dense_rows < table.pattern.row_count
        return table.to_dense() if has_sparse_rows and table.is_quantized() else None
