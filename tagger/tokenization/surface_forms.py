"""Conversion between raw text and surface forms: tokens with their surrounding whitespace.

`Corpus.surface_forms` has, for each word, its token and the following space: "don't " for `do`,
and "" for `n't`, which continues the same token. A leading line feed starts a paragraph.
"""

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.arrays.unique import compact_ids
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.tokenization.tokenized_text import Tokenization


def restore_text(corpus: LabeledCorpus, max_paragraph_words: int | None = None) -> Tokenization:
    """Rebuild the raw text of `corpus`, one paragraph a line. Words get their token's offsets.

    Paragraphs are split, between sentences, after about every `max_paragraph_words` words.
    """
    assert corpus.surface_forms is not None
    ids = corpus.surface_forms.ids.astype(np.intp)
    forms = corpus.surface_forms.values
    # Each form has three variants: unchanged, starting a paragraph, and starting the text.
    stripped_forms = [form.lstrip() for form in forms]
    variants = [*forms, *("\n" + form for form in stripped_forms), *stripped_forms]
    is_paragraph_start = np.array([variant.startswith("\n") for variant in variants])
    if max_paragraph_words:
        first_words = corpus.sentence_offsets[:-1]
        paragraph_starts = np.maximum.accumulate(first_words * is_paragraph_start[ids[first_words]])
        section_ids = (first_words - paragraph_starts) // max_paragraph_words
        ids[first_words[np.diff(section_ids, prepend=0) > 0]] += len(forms)
    ids[0] += 2 * len(forms)

    form_offsets = compute_offsets(np.array(list(map(len, variants))).take(ids))
    starts = form_offsets[:-1] + is_paragraph_start.take(ids)
    ends = starts + np.array([len(variant.strip()) for variant in variants]).take(ids)
    is_token_start = starts != ends
    token_offsets = np.stack([starts, ends], axis=1)[is_token_start]
    text = "".join(Column(ids, variants).to_list()) + "\n"
    return Tokenization(
        text=text,
        text_offsets=np.array([0, len(text)]),
        offsets=token_offsets.take(is_token_start.cumsum() - 1, axis=0),
        lengths=corpus.lengths,
        words=corpus.columns[0],
        is_continuation=~is_token_start,
    )


def extract_surface_forms(tokenization: Tokenization) -> Column:
    """Return the surface forms of a tokenization without multiword tokens, a paragraph a text."""
    starts, ends = tokenization.offsets.T
    is_paragraph_start = np.zeros(len(starts) + 1, bool)
    is_paragraph_start[starts.searchsorted(tokenization.text_offsets)] = True
    has_space_after = np.roll(starts, -1) != ends
    is_continuation = np.zeros_like(has_space_after)
    return build_surface_forms(
        tokenization.words, has_space_after, is_paragraph_start[:-1], is_continuation
    )


def build_surface_forms(
    tokens: Column, has_space_after: Array, is_paragraph_start: Array, is_continuation: Array
) -> Column:
    """Build `Corpus.surface_forms` from each word's token and three masks over the words."""
    # A key packs (token id + 1, is_paragraph_start, has_space_after). Key 0 is a continuation.
    keys = 4 * (tokens.ids.astype(np.intp) + 1) + 2 * is_paragraph_start + has_space_after
    keys[is_continuation] = 0
    ids, used_keys = compact_ids(keys, 4 * len(tokens.values) + 4)
    token_texts = [" ".join(token.split()) or "_" for token in tokens.values]

    def format_key(key: int) -> str:
        if not key:
            return ""
        prefix = "\n" if key & 2 else ""
        suffix = " " if key & 1 else ""
        return prefix + token_texts[key // 4 - 1] + suffix

    return Column(ids, []).rename_values(map(format_key, used_keys.tolist()))
