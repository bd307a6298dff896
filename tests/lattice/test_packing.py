"""The order of tokens in a packed batch."""

import numpy as np
import pytest

from tagger.lattice.packing import Packing


@pytest.mark.parametrize("lengths", [[1], [3], [1, 1, 1], [2, 5, 1, 5, 3]])
def test_packing_lists_tokens_position_by_position(lengths):
    packing = Packing(np.array(lengths))
    indices = [(s, t) for s, length in enumerate(lengths) for t in range(length)]
    expected = sorted(indices, key=lambda index: (index[1], -lengths[index[0]], index[0]))
    assert [indices[token] for token in packing.tokens] == expected
    assert [expected[row] for row in packing.rows] == indices
    assert [expected[row] for row in packing.previous_rows] == [
        (s, t - 1) for s, t in expected if t
    ]
    assert {expected[row] for row in packing.last_rows} == {
        (s, length - 1) for s, length in enumerate(lengths)
    }
