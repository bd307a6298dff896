"""Fitting tokenizer rules to training data: to its tokens, or to the boundaries of its spans.

Throughout, `name` is the tokenizer that the user requested, or None.
"""

import re
from collections.abc import Sequence
from unicodedata import category

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.corpus.text_record import TextRecord
from tagger.tokenization.prefixes import SpanPrefixes, fit_prefixes
from tagger.tokenization.rules import JOINERS, MAX_EXCEPTION_PARTS, TokenizerRules
from tagger.tokenization.span_alignment import collect_gold_spans
from tagger.tokenization.tokenized_text import join_texts, slice_text
from tagger.tokenization.tokenizer import SequenceUnit, Tokenizer
from tagger.tokenization.wrapping import PARAGRAPH_BREAK

_SAMPLE_SIZE = 2000  # sentences or records
_LONG_RECORD_TOKENS = 150  # if most tokens are in longer records, records are split into sentences
_MIN_UNTERMINATED_SEQUENCES = 20  # this many without final punctuation are records, not sentences
_MAX_MISALIGNED_FRACTION = 0.25  # of the spans; above it, the script may have no spaces
_MIN_GAIN_FRACTION = 0.003  # of the spans; changing a rule option must align more than this
_MAX_MEAN_WORD_LENGTH = 12  # characters, in any language that is written with spaces
# A joiner or `#` that is a token by itself is weak evidence: it is often a dash or a quote.
_UNSPLIT_SYMBOL_WEIGHT = 3
_CODE_POINT_RULES = TokenizerRules("characters", marks=False)
_WHITESPACE_RULES = TokenizerRules("whitespace")
_TRAILING_PUNCTUATION = ".,;:!?)"
_CLITIC_PATTERN = "(?:'(?:s|re|ve|ll|d|m)|n't)"
_ELISION_PATTERN = "(?:[cdjlmnst]|qu)'"


def fit_tokenizer_to_tokens(corpus: Corpus, name: str | None = None) -> Tokenizer:
    """Fit a rule-based tokenizer to tokens whose raw text is not available."""
    rules = fit_rules(corpus.columns[0], name)
    has_record_sequences = _has_record_sequences(corpus, rules)
    return Tokenizer(
        rules,
        sequence=SequenceUnit.RECORD if has_record_sequences else SequenceUnit.SENTENCE,
        unwraps=True,
        documents=corpus.documents is not None,
        splits_paragraphs=True,
    )


def fit_rules(words: Column, name: str | None = None) -> TokenizerRules:
    """Set each rule option by majority vote of the tokens in `words`. A tie keeps the default."""
    if name == "characters":
        has_marks = any(category(value[1:2] or " ")[0] == "M" for value in words.values)
        return TokenizerRules(name, marks=has_marks)
    if name == "whitespace":
        return _WHITESPACE_RULES
    values = [value.replace("’", "'") for value in words.values]
    counts = words.count_ids()

    def count_matches(pattern: str) -> int:
        search = re.compile(pattern, re.IGNORECASE).search
        return int(counts @ np.fromiter(map(bool, map(search, values)), bool, len(values)))

    def is_unsplit(
        unsplit_pattern: str, split_pattern: str, default: bool, weight: int = 1
    ) -> bool:
        unsplit_count = weight * count_matches(unsplit_pattern)
        split_count = count_matches(split_pattern)
        return default if unsplit_count == split_count else unsplit_count > split_count

    if name is None and is_unsplit(r"\w[,;]$", "^[,;]$", default=False):
        return _WHITESPACE_RULES
    joiners = ""
    for joiner in JOINERS:
        is_default = joiner in TokenizerRules().joiners
        if is_unsplit(rf"\w{joiner}[^\W\d]", f"^{joiner}$", is_default, _UNSPLIT_SYMBOL_WEIGHT):
            joiners += joiner
    splits_apostrophes = "'" not in joiners
    rules = TokenizerRules(
        joiners=joiners,
        clitics=not is_unsplit(
            rf"\w{_CLITIC_PATTERN}$", f"^{_CLITIC_PATTERN}$", splits_apostrophes
        ),
        elision=not is_unsplit(
            rf"^{_ELISION_PATTERN}\w\w", f"^{_ELISION_PATTERN}$", splits_apostrophes
        ),
        tags=is_unsplit(r"^[@#]\w", "^[@#]$", default=True, weight=_UNSPLIT_SYMBOL_WEIGHT),
    )
    return rules._replace(exceptions=_find_exceptions(words, rules))


def _find_exceptions(words: Column, rules: TokenizerRules) -> frozenset[str]:
    """Return the tokens that `rules` would split, and that `words` has more often unsplit."""
    text, text_offsets = join_texts(words.values)
    part_offsets, _ = rules.split(text, sentences=False)
    first_parts = part_offsets[:, 0].searchsorted(text_offsets)
    part_counts = np.diff(first_parts)
    counts = words.count_ids()
    id_by_word = {word: word_id for word_id, word in enumerate(words.values)}
    bigram_keys = np.sort(words.ids[:-1].astype(np.int64) * len(id_by_word) + words.ids[1:])
    is_candidate = (part_counts > 1) & (part_counts <= MAX_EXCEPTION_PARTS)
    exceptions = []
    for word_id in is_candidate.nonzero()[0].tolist():
        token = words.values[word_id]
        part_index = first_parts[word_id]
        first, second = slice_text(text, part_offsets[part_index : part_index + 2])
        split_count = 0
        if first in id_by_word and second in id_by_word:
            key = id_by_word[first] * len(id_by_word) + id_by_word[second]
            split_count = int(
                bigram_keys.searchsorted(key, "right") - bigram_keys.searchsorted(key)
            )
        stem = token[:-1]
        if token[-1] in _TRAILING_PUNCTUATION and token[0].isalnum() and stem in id_by_word:
            # A rare "home." beside a frequent "home" is an annotation error.
            split_count = max(split_count, counts[id_by_word[stem]] // 2)
        if counts[word_id] > split_count and len(token.split()) == 1:
            exceptions.append(token)
    return frozenset(exceptions)


def _has_record_sequences(corpus: Corpus, rules: TokenizerRules) -> bool:
    """Return whether the sequences of `corpus` are entire records rather than sentences.

    Sentences have final punctuation at the end. Records have it inside too, or have none.
    """
    sample = corpus.take(slice(None, None, len(corpus.lengths) // _SAMPLE_SIZE + 1))
    sequences = sample.split_by_sentence(sample.columns[0].to_list())
    # The appended capital letter lets the rules detect a sentence end after the last token.
    text, text_offsets = join_texts([" ".join(words) + " A" for words in sequences])
    _, sentence_ends = rules.split(text)
    capital_offsets = text_offsets[1:] - len("A\n")
    is_final = np.isin(sentence_ends, capital_offsets) | np.isin(sentence_ends, capital_offsets - 1)
    final_count = int(is_final.sum())
    internal_count = len(sentence_ends) - len(sequences) - final_count
    if len(sequences) >= _MIN_UNTERMINATED_SEQUENCES and 10 * final_count < len(sequences):
        return True
    return 2 * internal_count > final_count


def fit_tokenizer_to_spans(records: Sequence[TextRecord], name: str | None = None) -> Tokenizer:
    """Fit a rule-based tokenizer to `records`, whose spans give only some token boundaries."""
    if records and records[0].is_segmented:
        return Tokenizer(_CODE_POINT_RULES, sequence=SequenceUnit.RUN)
    sample = records[:: len(records) // _SAMPLE_SIZE + 1]
    fixed_rules = {"characters": _CODE_POINT_RULES, "whitespace": _WHITESPACE_RULES}
    rules = fixed_rules.get(name or "") or _fit_rules_to_spans(sample, name)
    text, text_offsets = join_texts([record.text for record in sample])
    token_offsets, _ = rules.split(text, sentences=False)
    token_counts = np.diff(token_offsets[:, 0].searchsorted(text_offsets))
    long_record_tokens = token_counts[token_counts > _LONG_RECORD_TOKENS].sum()
    has_long_records = 2 * long_record_tokens > token_counts.sum()
    prefixes = SpanPrefixes()
    if name is None and any(record.token_offsets is None for record in sample):
        span_starts = collect_gold_spans(sample, text_offsets).offsets[:, 0]
        prefixes = fit_prefixes(text, text_offsets, token_offsets, span_starts)
    return Tokenizer(
        rules,
        sequence=SequenceUnit.SENTENCE if has_long_records else SequenceUnit.RECORD,
        unwraps=True,
        documents=True,
        splits_paragraphs=not has_span_across_paragraphs(records),
        prefixes=prefixes,
    )


def has_span_across_paragraphs(records: Sequence[TextRecord]) -> bool:
    """Return whether any gold span contains a paragraph break."""
    return any(
        PARAGRAPH_BREAK.search(record.text, start, end)
        for record in records
        for start, end, _ in record.spans
    )


def _fit_rules_to_spans(records: Sequence[TextRecord], name: str | None) -> TokenizerRules:
    """Greedily disable the rule options that put span boundaries inside tokens."""
    text, text_offsets = join_texts([record.text for record in records])
    span_starts, span_ends = collect_gold_spans(records, text_offsets).offsets.T

    def count_misaligned_spans(rules: TokenizerRules) -> int:
        token_offsets, _ = rules.split(text, sentences=False)
        token_starts, token_ends = token_offsets.T
        return int((~np.isin(span_starts, token_starts) | ~np.isin(span_ends, token_ends)).sum())

    best_rules = TokenizerRules()
    best_count = count_misaligned_spans(best_rules)
    if name is None:
        # If spans include trailing punctuation, as in "Chicago,", it is not a separate token.
        punctuated_count = sum(text[end - 1] in ",;" for end in span_ends.tolist())
        if punctuated_count > 2 * count_misaligned_spans(_WHITESPACE_RULES):
            return _WHITESPACE_RULES
        if best_count > _MAX_MISALIGNED_FRACTION * len(span_starts) and _is_unspaced(text):
            return _CODE_POINT_RULES
    min_gain = _MIN_GAIN_FRACTION * len(span_starts)
    for option in (*best_rules.joiners, "tags"):
        if best_count <= min_gain:
            break
        if option == "tags":
            candidate = best_rules._replace(tags=False)
        else:
            candidate = best_rules._replace(joiners=best_rules.joiners.replace(option, ""))
        misaligned_count = count_misaligned_spans(candidate)
        if misaligned_count < best_count - min_gain:
            best_rules, best_count = candidate, misaligned_count
    return best_rules


def _is_unspaced(text: str) -> bool:
    """Return whether `text` has too little whitespace for it to separate words."""
    return _MAX_MEAN_WORD_LENGTH * len(text.split()) < len(text)
