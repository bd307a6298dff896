"""Edit scripts between strings."""

import random
from difflib import SequenceMatcher

import pytest

from tagger.labels.edit_scripts import EditScript, fold_case


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("gespielt", "spielen", "ge*t > *en"),
        ("dogs", "dog", "*s > *"),
        ("dog", "dog", "* > *"),
        ("fui", "sum", "*fui > *sum"),
        ("do", "undo", "* > un*"),
    ],
)
def test_from_pair_keeps_stem(source, target, expected):
    assert EditScript.from_pair(source, target).describe() == expected


def test_from_pair_matches_longest_common_substring_and_round_trips():
    generator = random.Random(0)
    for _ in range(500):
        source = "".join(generator.choices("abc", k=generator.randrange(9)))
        target = "".join(generator.choices("abc", k=generator.randrange(9)))
        script = EditScript.from_pair(source, target)
        assert script.is_applicable(source)
        assert script.apply(source) == target
        stem_length = len(source) - len(script.old_prefix) - len(script.old_suffix)
        longest = SequenceMatcher(None, source, target).find_longest_match().size
        has_prefix_edit = bool(script.old_prefix or script.new_prefix)
        assert stem_length >= (longest if has_prefix_edit else longest - 1)


def test_is_applicable_rejects_overlapping_affixes():
    script = EditScript("ab", "", "ba", "")
    assert script.is_applicable("abba")
    assert not script.is_applicable("aba")


def test_fold_case_preserves_length():
    assert fold_case("İzmir") == "izmir"
