import pytest

from tagger.arrays.strings import StringArray
from tagger.features.fingerprints import FeatureStrings, HashedSubstrings
from tagger.features.index import FeatureIndex


@pytest.mark.parametrize(
    ("known_count", "query_count"), [(0, 5), (1, 5), (300, 900), (3, 9000), (9000, 20000)]
)
def test_index_maps_known_features_to_rows_and_unknown_to_zero(known_count, query_count):
    names = [f"U{2 * index}" for index in range(known_count)]
    index = FeatureIndex.build(
        HashedSubstrings.from_texts(names).fingerprints, StringArray.from_texts(names)
    )
    queries = [f"U{index}" for index in range(query_count)]
    rows = {name: row for row, name in enumerate(names, 1)}
    actual = index.lookup_rows(FeatureStrings.from_substrings(HashedSubstrings.from_texts(queries)))
    assert actual.tolist() == [rows.get(name, 0) for name in queries]
    strings, listed_rows = index.list_features()
    assert dict(zip(strings.to_list(), listed_rows.tolist(), strict=True)) == rows
