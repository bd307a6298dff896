import weakref

import numpy as np

from tagger.lattice.transitions import Transitions


def test_derived_transitions_are_computed_once():
    transitions = Transitions(np.arange(4, dtype=np.float32).reshape(1, 2, 2))
    derived = transitions.astype(np.float64).multiply(3)
    assert derived is transitions.astype(np.float64).multiply(3)
    assert derived.scores.dtype == np.float64
    assert derived.scores.tolist() == [[[0, 3], [6, 9]]]
    assert derived.incoming.tolist() == [[[0, 6], [3, 9]]]


def test_derived_transitions_are_bounded_and_freed_with_their_owner():
    transitions = Transitions(np.ones((1, 2, 2)))
    references = [weakref.ref(transitions.multiply(factor)) for factor in range(50)]
    assert 1 <= sum(reference() is not None for reference in references) <= 4
    del transitions
    assert all(reference() is None for reference in references)
