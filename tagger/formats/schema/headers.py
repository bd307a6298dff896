"""The roles that column names denote, and detection of header rows."""

import re
from collections.abc import Sequence
from enum import Enum

from tagger.formats.schema import thresholds
from tagger.labels.schemes import OUTSIDE, split_span_label

PREDICTED_PREFIX = "predicted_"  # before a layer's name, in the header that `tag` writes


class HeaderRole(Enum):
    """A role, with its keywords in the singular and in lower case.

    A name of several words has the first role that one of them matches, so `pos_tags` is TAGS,
    which may be an input or the label, and `token_id` is NUMBER.
    """

    PROBABILITY = "probability probabilitie prob confidence conf score"
    PREDICTED = "predicted prediction pred guess"
    TAGS = "pos postag upos xpos chunk"
    LABEL = (
        "label tag class category annotation target gold ner nertag ne entity entitie bio iob slot"
    )
    SENTENCE = "sentence sent sentenceid sentid sid utterance utt"
    DOCUMENT = "document doc docid file filename article"
    NUMBER = "id idx index unnamed number nr position start end begin offset"
    COMMENT = "lemma misc comment note remark annotator"
    WORD = "word token form text char character term tok wordform"


_KEYWORDS = {role: frozenset(role.value.split()) for role in HeaderRole}


def get_header_role(name: str) -> HeaderRole | None:
    """Return the role that the column `name` denotes, in snake case, camel case or plain words."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[: thresholds.MAX_HEADER_NAME_LENGTH])
    words = re.findall(r"[a-z]+", spaced_name.lower())
    forms = {*words, *(word.removesuffix("s") for word in words)}
    return next((role for role, keywords in _KEYWORDS.items() if forms & keywords), None)


def is_span_label(value: str) -> bool:
    """Return whether `value` is `O` or has both a scheme prefix and a type."""
    return value == OUTSIDE or all(split_span_label(value))


def is_header(fields: Sequence[str]) -> bool:
    """Return whether `fields` name the words (or the predictions) and at least one other role."""
    # A data row can contain keywords by chance, but no header contains labels, numbers or text.
    max_spaces = thresholds.MAX_HEADER_NAME_SPACES
    if any(
        is_span_label(field) or field.isdecimal() or field.count(" ") > max_spaces
        for field in fields
    ):
        return False
    field_roles = [get_header_role(field) for field in fields]
    roles = set(field_roles) - {None}
    has_content = HeaderRole.WORD in roles or (
        HeaderRole.LABEL in roles
        and not roles.isdisjoint({HeaderRole.SENTENCE, HeaderRole.PREDICTED})
    )
    return (
        has_content
        and len(roles) > 1
        and field_roles.count(None) / len(fields) <= thresholds.MAX_UNRECOGNIZED_NAME_FRACTION
    )


def is_unambiguous_header(fields: Sequence[str]) -> bool:
    """Return whether a row below the first is a header: `word label` is, `word POS` may not be."""
    has_one_case = len({field.isupper() for field in fields if field}) == 1
    role_count = len(set(map(get_header_role, fields)) - {None})
    return is_header(fields) and (
        has_one_case or role_count >= thresholds.MIN_MIXED_CASE_HEADER_ROLES
    )
