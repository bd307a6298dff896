"""The spelling of a lemma: its case, and the markers at the boundaries of its morphemes.

Edit scripts work on *keys*, which have neither: the key of `Etelä#Suomi` is `eteläsuomi`.
"""

from enum import IntEnum

from tagger.labels.edit_scripts import fold_case


class Casing(IntEnum):
    """The pattern of upper-case letters in a string. Saved models depend on the values."""

    LOWER = 0  # also a string without letters
    TITLE = 1
    UPPER = 2
    MIXED = 3


def classify_casing(text: str) -> Casing:
    """Return the casing of `text`. A single capital letter is `TITLE`."""
    lowered = text.lower()
    if lowered == text:
        return Casing.LOWER
    if lowered[1:] == text[1:]:
        return Casing.TITLE
    return Casing.UPPER if text.isupper() else Casing.MIXED


def to_lemma_key(lemma: str, marker: str) -> str:
    """Return `lemma` in lower case, without any `marker` between its first and last character."""
    if marker and len(lemma) > 2:
        lemma = lemma[0] + lemma[1:-1].replace(marker, "") + lemma[-1]
    return fold_case(lemma)


def list_case_variants(lemma: str, form: str, marker: str) -> list[str]:
    """Return the lower-case `lemma`: unchanged, in the case of `form`, capitalized, in capitals."""
    copied = []
    offset = 0
    for character in lemma:
        if character == marker and not form.startswith(marker, offset):
            copied.append(character)
            continue
        original = form[offset : offset + 1]
        copied.append(original if original.lower() == character else character)
        offset += 1
    return [lemma, "".join(copied), lemma[:1].upper() + lemma[1:], lemma.upper()]
