"""The values that stand for a missing lemma in annotated data."""

_PLACEHOLDERS = frozenset({"", "_", "<unknown>"})


def is_missing_lemma(form: str, lemma: str) -> bool:
    """Return whether the gold value `lemma` is a placeholder, and not the lemma of `form`."""
    return lemma in _PLACEHOLDERS and lemma != form
