"""Header roles and the detection of header rows."""

import pytest

from tagger.formats.schema.headers import (
    HeaderRole,
    get_header_role,
    is_header,
    is_unambiguous_header,
)


@pytest.mark.parametrize(
    "name, expected",
    [
        ("Tokens", HeaderRole.WORD),
        ("ner_tags", HeaderRole.LABEL),
        ("pos_tags", HeaderRole.TAGS),
        ("token_id", HeaderRole.NUMBER),
        ("sentenceId", HeaderRole.SENTENCE),
        ("predicted label", HeaderRole.PREDICTED),
        ("Wort", None),
    ],
)
def test_get_header_role_returns_the_first_matching_role(name, expected):
    assert get_header_role(name) is expected


@pytest.mark.parametrize(
    "row, expected_first, expected_later",
    [
        ("word label", True, True),
        ("word POS", True, False),
        ("word O", False, False),
        ("pos tag", False, False),
    ],
)
def test_header_below_the_first_row_must_be_unambiguous(row, expected_first, expected_later):
    assert is_header(row.split()) == expected_first
    assert is_unambiguous_header(row.split()) == expected_later
