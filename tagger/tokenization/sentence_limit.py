"""Early rejection of texts that have a sentence of more than `MAX_SENTENCE_TOKENS` tokens.

Tokenizing a whole text takes about 100 bytes a character. This check tokenizes one small window
at a time, and stops at the limit. It counts a lower bound, so it accepts every legal text.
"""

import re
from collections.abc import Iterable, Sequence

from tagger.corpus.text_record import TextRecord
from tagger.errors import TaggerError
from tagger.limits import MAX_SENTENCE_TOKENS
from tagger.tokenization.multiwords import MultiwordSplitter
from tagger.tokenization.rules import TokenizerRules
from tagger.tokenization.tokenizer import Tokenizer
from tagger.tokenization.wrapping import join_wrapped_lines

_WINDOW_CHARACTERS = 1 << 15
_CONTEXT_TOKENS = 64  # at each end of a window; they may depend on the text outside it
_WHITESPACE = re.compile(r"\s")


def validate_sentence_lengths(records: Iterable[TextRecord], tokenizer: Tokenizer) -> None:
    """Raise `TaggerError` if `tokenizer` finds a sentence over the limit in one of `records`.

    Records that supply their own tokens are skipped.
    """
    for record in records:
        may_exceed_limit = len(record.text) > MAX_SENTENCE_TOKENS and record.token_offsets is None
        if may_exceed_limit and _has_long_sentence(record.text, tokenizer):
            raise TaggerError(
                f"{record.location}: has a sentence of more than {MAX_SENTENCE_TOKENS:,} tokens;"
                " split it into shorter sentences"
            )


def validate_training_texts(records: Sequence[TextRecord], tokenizer_name: str | None) -> None:
    """Validate sentence lengths with the coarsest tokenizer that may be fitted to `records`."""
    if all(len(record.text) <= MAX_SENTENCE_TOKENS for record in records):
        return
    unit = tokenizer_name if tokenizer_name in ("whitespace", "characters") else "words"
    span_ends = (record.text[span[1] - 1] for record in records for span in record.spans)
    if tokenizer_name is None and any(character in ",;" for character in span_ends):
        unit = "whitespace"  # `fit_tokenizer_to_spans` may select it
    validate_sentence_lengths(records, Tokenizer(TokenizerRules(unit), unwraps=True))


def _has_long_sentence(text: str, tokenizer: Tokenizer) -> bool:
    if tokenizer.unwraps:  # depends on entire paragraphs, so it cannot be done by window
        text = join_wrapped_lines(text)
    tokenizer = tokenizer._replace(unwraps=False, multiwords=MultiwordSplitter())
    start = 0  # of a sentence
    while len(text) - start > MAX_SENTENCE_TOKENS:
        # A token has at least one character, so a sentence boundary just before `probe_end`
        # proves that all sentences up to it are legal. Ordinary text is only probed.
        probe_end = start + MAX_SENTENCE_TOKENS
        probe_start = probe_end - _WINDOW_CHARACTERS
        probe = tokenizer.tokenize([text[probe_start:probe_end]])
        if len(probe.lengths) > 1:
            start = probe_start + int(probe.offsets[-probe.lengths[-1], 0])
            continue
        next_start = _scan_sentences(text, start, probe_end, tokenizer)
        if next_start is None:
            return True
        start = next_start
    return False


def _scan_sentences(text: str, start: int, stop: int, tokenizer: Tokenizer) -> int | None:
    """Count the tokens of each sentence from offset `start`, until one starts at `stop` or later.

    Returns that sentence's offset, or None if a count exceeds the limit first.
    """
    token_count = 0  # of the current sentence, before `start`
    window_start = start
    while start < len(text) and (start < stop or token_count):
        window_end = start + _WINDOW_CHARACTERS
        window = tokenizer.tokenize([text[window_start:window_end]])
        token_starts = window.offsets[:, 0] + window_start
        is_last_window = window_end >= len(text)
        # The tokens `first_token:stop_token` have context on both sides, and are counted.
        first_token = int(token_starts.searchsorted(start))
        stop_token = len(token_starts) - (0 if is_last_window else _CONTEXT_TOKENS)
        if stop_token <= first_token:  # whitespace or very long tokens: restart after them
            whitespace = _WHITESPACE.search(text, window_end)
            start = window_start = whitespace.start() if whitespace else len(text)
            token_count = 0
            continue
        sentence_ends = window.lengths.cumsum()
        sentence_ends = sentence_ends[(sentence_ends > first_token) & (sentence_ends <= stop_token)]
        token_count += int(sentence_ends.min(initial=stop_token)) - first_token
        if token_count > MAX_SENTENCE_TOKENS:
            return None
        if is_last_window:
            return len(text)
        if len(sentence_ends):
            stop_token = int(sentence_ends[-1])
            token_count = 0
        start = int(token_starts[stop_token])
        window_start = int(token_starts[max(stop_token - _CONTEXT_TOKENS, 0)])
    return start
