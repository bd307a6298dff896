"""The vectorized application of edit scripts, against applying them one at a time."""

import random

import numpy as np

from tagger.labels.edit_scripts import EditScript
from tagger.model.lemmas.candidates import ScriptIndex
from tagger.model.lemmas.queries import Queries


def test_generate_matches_applying_each_script():
    generator = random.Random(0)

    def sample_text(max_length):
        return "".join(generator.choices("aб𐌰", k=generator.randrange(max_length + 1)))

    scripts = [EditScript(*(sample_text(2) for _ in range(4))) for _ in range(150)]
    scripts = list(dict.fromkeys([EditScript(), *scripts]))
    forms = ["", *(sample_text(6) for _ in range(60))]
    listed_keys = [sample_text(3) for _ in forms]
    queries = Queries(forms, [""] * len(forms), [])

    candidates = ScriptIndex(scripts).generate(queries, np.arange(len(forms)), listed_keys)

    assert candidates.get_texts(candidates.listed_indices) == listed_keys
    for query_id, form in enumerate(forms):
        expected = {form: 0}
        for script_id, script in enumerate(scripts):
            has_stem = len(form) > len(script.old_prefix) + len(script.old_suffix)
            if script.is_applicable(form) and (has_stem or script.new_suffix):
                expected.setdefault(script.apply(form), script_id)
        expected.setdefault(listed_keys[query_id], -1)
        indices = (candidates.query_ids == query_id).nonzero()[0]
        actual = zip(candidates.get_texts(indices), candidates.script_ids[indices], strict=True)
        assert list(actual) == list(expected.items())
