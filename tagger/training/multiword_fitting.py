"""Fitting the splitter of multiword tokens: a table, or a CRF if it wins on held-out data."""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import partial
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from tagger.arrays import Array
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.features.index import FingerprintSet
from tagger.features.templates.template import parse_template
from tagger.labels.edit_scripts import EditScript
from tagger.model.layer import hash_words
from tagger.model.redaction import redact_model
from tagger.tokenization.multiwords import MultiwordSplitter, normalize_token
from tagger.tokenization.tokenized_text import Tokenization
from tagger.tokenization.word_scripts import (
    TABLE_LABEL,
    UNSPLIT_LABEL,
    WORD_SEPARATOR,
    ScriptFeaturizer,
    ScriptTagger,
    apply_script,
    list_vocabulary_keys,
)
from tagger.training.extraction import LocalDataSource
from tagger.training.job import plan_job
from tagger.training.privacy import UnitRanges
from tagger.training.tokenizer_model import train_tokenizer_model

_BLOCK_COUNT = 5  # contiguous blocks of sentences
_MIN_TABLE_ERRORS = 5  # on the held-out sentences; with fewer, no CRF is trained
_MIN_TABLE_ERROR_RATE = 0.002  # of the held-out tokens; likewise
_MAX_ERROR_RATIO = 0.9  # the CRF is used if it has at most this fraction of the table's errors
_MAX_SCRIPTS = 150  # training time grows with the number of labels

# `ScriptFeaturizer` defines the columns.
_TEMPLATE = """
#: crf.margin = 6
#: l2 = 0.3
#: tolerance = 0.01
#: prune = 0.1
U
Utoken:%x[0,0]
Uprefix1:%x[0,0|prefix:1]
Uprefix2:%x[0,0|prefix:2]
Uprefix3:%x[0,0|prefix:3]
Uprefix4:%x[0,0|prefix:4]
Usuffix1:%x[0,0|suffix:1]
Usuffix2:%x[0,0|suffix:2]
Usuffix3:%x[0,0|suffix:3]
Usuffix4:%x[0,0|suffix:4]
Uaffixes:%x[0,1]/%x[0,0|suffix:2]
Ulength:%x[0,1]/%x[0,0|length:8]
Uremainder:%x[0,1]/%x[0,2|prefix:1]
Utoken-1:%x[-1,0]
Utoken+1:%x[1,0]
Uprefixes-1:%x[0,0|prefix:1]/%x[-1,0|prefix:1]
Uprefixes+1:%x[0,0|prefix:1]/%x[1,0|prefix:1]
Usuffix-1:%x[0,0|prefix:1]/%x[-1,0|suffix:1]
Utable:%x[0,3]
Ustem:%x[0,4]
Uprefix-stem:%x[0,1]/%x[0,4]
Uprefix-stem3:%x[0,1]/%x[0,5]
Uprefix-stem4:%x[0,1]/%x[0,6]
Ustem-stem4:%x[0,4]/%x[0,6]
Uending:%x[0,7]
Uending-stem:%x[0,7]/%x[0,4]
"""

type _Expansion = tuple[str, tuple[str, ...]]  # a normalized token and its normalized words


class _Examples(NamedTuple):
    """The gold expansions of the tokens of some sentences."""

    ids: Array  # [tokens]: indices into `expansions`
    expansions: list[_Expansion]  # unique; some may be unused
    lengths: Array  # [sentences]
    units: Array  # [sentences]: see `privacy.assign_units`

    @property
    def tokens(self) -> Column:
        """The normalized tokens."""
        tokens = Column(self.ids, []).rename_values(token for token, _ in self.expansions)
        return tokens.take(slice(None))  # drops the unused values

    def take(self, sentence_mask: Array) -> _Examples:
        """Return the sentences that `sentence_mask` selects."""
        ids = self.ids[sentence_mask.repeat(self.lengths)]
        lengths, units = self.lengths[sentence_mask], self.units[sentence_mask]
        return _Examples(ids, self.expansions, lengths, units)

    def count_expansions(self) -> dict[_Expansion, int]:
        """Return the number of tokens with each expansion that occurs."""
        counts = zip(self.expansions, np.bincount(self.ids).tolist(), strict=False)
        return {expansion: count for expansion, count in counts if count}

    def assign_blocks(self, block_count: int) -> Array:
        """Return [sentences]: the index of the contiguous block that has each."""
        return np.arange(len(self.lengths)) * block_count // len(self.lengths)


def fit_multiwords(
    gold: Tokenization, tokens: Column, lengths: Array, units: Array, threads: int | None
) -> MultiwordSplitter:
    """Fit a splitter to the words that each of `tokens` has in `gold`.

    `lengths` and `units` have the token count and the privacy unit of each sentence.
    """
    examples = _Examples(*_collect_expansions(gold, tokens), lengths, units)
    if _is_crf_better(examples, threads):
        return _fit_crf(examples, threads)
    return MultiwordSplitter.fit(examples.count_expansions())


def derive_script(
    token: str, words: tuple[str, ...], type_counts: Mapping[str, int]
) -> tuple[EditScript, str]:
    """Return the script from `token` to `words`, and the word that is its stem.

    The stem is the word that occurs in the fewest distinct multiword tokens, by `type_counts`.
    The script keeps the longest prefix of the stem that occurs in `token`.
    """
    stem = min(words, key=lambda word: (type_counts[word], -len(word)))
    stem_index = words.index(stem)
    length = next(length for length in range(len(stem), -1, -1) if stem[:length] in token)
    starts = [start for start in range(len(token)) if token.startswith(stem[:length], start)]
    expected_start = sum(map(len, words[:stem_index]))
    start = min(starts, key=lambda start: abs(start - expected_start))
    new_prefix = WORD_SEPARATOR.join([*words[:stem_index], ""])
    new_suffix = WORD_SEPARATOR.join([stem[length:], *words[stem_index + 1 :]])
    return EditScript(token[:start], new_prefix, token[start + length :], new_suffix), stem


def _collect_expansions(gold: Tokenization, tokens: Column) -> tuple[Array, list[_Expansion]]:
    """Return the index of each token's expansion, and the unique expansions."""
    assert gold.is_continuation is not None
    tokens = tokens.rename_values(map(normalize_token, tokens.values))
    word_offsets = np.concatenate([~gold.is_continuation, [True]]).nonzero()[0]  # [tokens + 1]
    words = gold.words.rename_values(map(normalize_token, gold.words.values)).to_list()
    ids = tokens.ids.copy()
    id_by_expansion: dict[_Expansion, int] = {
        (token, (token,)): index for index, token in enumerate(tokens.values)
    }
    for index in (np.diff(word_offsets) > 1).nonzero()[0].tolist():
        token_words = tuple(words[word_offsets[index] : word_offsets[index + 1]])
        expansion = tokens.values[ids[index]], token_words
        ids[index] = id_by_expansion.setdefault(expansion, len(id_by_expansion))
    return ids, list(id_by_expansion)


def _is_crf_better(examples: _Examples, threads: int | None) -> bool:
    """Return whether a CRF beats the table on held-out data. A good table is not compared."""
    # The middle fifth of each block, since annotation may differ between the parts of a treebank.
    is_held_out = examples.assign_blocks(_BLOCK_COUNT**2) % _BLOCK_COUNT == _BLOCK_COUNT // 2
    if is_held_out.all() or not is_held_out.any():
        return False
    training, held_out = examples.take(~is_held_out), examples.take(is_held_out)
    table_errors = _count_errors(MultiwordSplitter.fit(training.count_expansions()), held_out)
    if table_errors < max(_MIN_TABLE_ERRORS, _MIN_TABLE_ERROR_RATE * len(held_out.ids)):
        return False
    return _count_errors(_fit_crf(training, threads), held_out) <= _MAX_ERROR_RATIO * table_errors


def _count_errors(splitter: MultiwordSplitter, examples: _Examples) -> int:
    """Count the tokens of `examples` whose words `splitter` does not reproduce."""
    tokens = examples.tokens
    keyed_tokens, expansions = splitter.find_expansions(tokens, examples.lengths)
    predicted = [
        tuple(expansions.get(index, [token])) for index, token in enumerate(keyed_tokens.values)
    ]
    id_pairs = Counter(zip(examples.ids.tolist(), keyed_tokens.ids.tolist(), strict=True))
    return sum(
        count
        for (gold_id, predicted_id), count in id_pairs.items()
        if examples.expansions[gold_id][1] != predicted[predicted_id]
    )


def _fit_crf(examples: _Examples, threads: int | None) -> MultiwordSplitter:
    """Fit a CRF over scripts, and a table of the expansions that no script produces."""
    counts = examples.count_expansions()
    multiwords = [(token, words) for token, words in counts if len(words) > 1]
    type_counts = Counter(word for _, words in multiwords for word in set(words))
    script_by_expansion = {}
    stem_by_expansion = {}
    for token, words in multiwords:
        script, stem_by_expansion[token, words] = derive_script(token, words, type_counts)
        if apply_script(script, token):
            script_by_expansion[token, words] = script
    scripts = _select_scripts(examples, script_by_expansion)
    label_by_script = {script: str(index) for index, script in enumerate(scripts)}

    label_by_expansion = dict.fromkeys(multiwords, TABLE_LABEL)
    for expansion, script in script_by_expansion.items():
        label_by_expansion[expansion] = label_by_script.get(script, TABLE_LABEL)
    irregular = [item for item in multiwords if label_by_expansion[item] == TABLE_LABEL]
    table = dict(sorted(irregular, key=counts.__getitem__))  # the most frequent is stored last
    labels = Column(examples.ids, []).rename_values(
        label_by_expansion.get(expansion, UNSPLIT_LABEL) for expansion in examples.expansions
    )
    stems = Column(examples.ids, []).rename_values(
        stem_by_expansion.get(expansion, expansion[0]) for expansion in examples.expansions
    )

    corpus, vocabulary = _build_training_corpus(examples, ScriptFeaturizer(scripts), table, stems)
    source = LocalDataSource(corpus.with_labels(labels.take(slice(None))))
    options = {"scheme": "none", "threads": threads}
    job = plan_job(source, parse_template(_TEMPLATE, "multiword tokens"), options)
    model = redact_model(train_tokenizer_model(job, source))
    fingerprints, _ = FingerprintSet.build(np.unique(hash_words(list(vocabulary))))
    model = model.with_layer_fields(vocabulary=fingerprints)
    script_by_label = {label: script for script, label in label_by_script.items()}
    return MultiwordSplitter(table, learned=ScriptTagger(model, script_by_label))


def _select_scripts(
    examples: _Examples, script_by_expansion: Mapping[_Expansion, EditScript]
) -> list[EditScript]:
    """Return the most productive scripts that apply to several tokens, in several privacy units.

    Scripts are stored as text, so one that occurs in a single unit must stay in the lookup table.
    """
    type_counts = Counter(script_by_expansion.values())
    scripts = [script for script, count in type_counts.most_common() if count > 1]
    id_by_script: dict[EditScript | None, int] = {script: i for i, script in enumerate(scripts)}
    script_ids = [
        id_by_script.get(script_by_expansion.get(expansion), len(scripts))
        for expansion in examples.expansions
    ]
    token_units = examples.units.repeat(examples.lengths)
    ranges = UnitRanges.from_occurrences(
        np.take(script_ids, examples.ids), token_units, len(scripts) + 1
    )
    return list(compress(scripts, ranges.is_public))[:_MAX_SCRIPTS]


def _build_training_corpus(
    examples: _Examples, featurizer: ScriptFeaturizer, table: Collection[str], stems: Column
) -> tuple[Corpus, set[str]]:
    """Return the columns of `examples`, and the vocabulary keys of all their `stems`.

    Each block sees only the stems of the other blocks, so that it has unknown stems, as new text.
    """
    block_ids = examples.assign_blocks(_BLOCK_COUNT)
    block_masks = [block_ids == block_id for block_id in np.unique(block_ids)]
    block_vocabularies = []
    for mask in block_masks:
        block_stems = stems.take(mask.repeat(examples.lengths)).values
        block_vocabularies.append(set(chain.from_iterable(map(list_vocabulary_keys, block_stems))))
    block_counts = Counter(chain.from_iterable(block_vocabularies))

    def mark_known_keys(block_vocabulary: set[str], keys: list[str]) -> Array:
        return np.array([block_counts[key] > (key in block_vocabulary) for key in keys])

    corpora = []
    for mask, block_vocabulary in zip(block_masks, block_vocabularies, strict=True):
        block = examples.take(mask)
        match = partial(mark_known_keys, block_vocabulary)
        corpora.append(featurizer.build_corpus(block.tokens, block.lengths, table, match))
    return Corpus.concatenate(corpora), set(block_counts)
