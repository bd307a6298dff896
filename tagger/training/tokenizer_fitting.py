"""Fitting a model's tokenizer to its training data.

If the data includes its raw text, the tokenizer is another model from the same training pipeline,
which labels pre-tokens. Otherwise it is the rule-based tokenizer that fits best.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from tagger.arrays import Array
from tagger.arrays.ragged import compute_offsets
from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus, LabeledCorpus, RecordCorpus
from tagger.errors import TaggerError
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import parse_template
from tagger.formats.records.reader import build_corpus_from_records
from tagger.formats.schema.input_schema import InputSchema
from tagger.messages import suppress_messages
from tagger.model.model import Model
from tagger.tokenization.pre_tokens import (
    PreTokens,
    add_rule_boundary_feature,
    decode_boundaries,
    encode_boundaries,
    split_pre_tokens,
)
from tagger.tokenization.rule_fitting import fit_tokenizer_to_spans, fit_tokenizer_to_tokens
from tagger.tokenization.span_alignment import build_labeled_corpus, extract_records
from tagger.tokenization.surface_forms import restore_text
from tagger.tokenization.tokenized_text import Tokenization, extract_words
from tagger.tokenization.tokenizer import SequenceUnit, Tokenizer, validate_tokenizer_name
from tagger.training.extraction import LocalDataSource
from tagger.training.job import plan_job
from tagger.training.job_template import is_character_level
from tagger.training.multiword_fitting import fit_multiwords
from tagger.training.privacy import assign_units
from tagger.training.splitting import SentenceIndex
from tagger.training.tokenizer_model import train_tokenizer_model

_MAX_TRAINING_WORDS = 250_000  # more add little accuracy
_MAX_PARAGRAPH_WORDS = 150  # longer ones are split, since training takes one step a position
_MAX_PARAGRAPHS_PER_SENTENCE = 0.9  # above this ratio, paragraph markers are ignored
_MIN_UNSPACED_FRACTION = 0.3  # of the pre-tokens; above it, the script counts as unspaced
# An L1 penalty keeps the model small. It grows with the data, up to a maximum that is low for
# unspaced scripts, where the model must memorize the words.
_PRE_TOKENS_PER_L1_UNIT = 200_000
_MAX_SPACED_L1 = 1.0
_MAX_UNSPACED_L1 = 0.05
_SHORT_WORD_LENGTH = 2  # the mean number of pre-tokens in a word
_MIN_INNER_SPACE_FRACTION = 0.001  # of the tokens; fewer with a space inside are annotation errors

# Column 0 is the pre-token, column 1 its shape, and column 2 the rule boundary feature.
_SPACED_TEMPLATE = """
#: crf.margin = 4
#: l2 = 0.3
#: tolerance = 0.01
Uw-2:%x[-2,0|lower|digits]
Uw-1:%x[-1,0|lower|digits]/%x[-1,1]
Uw:%x[0,0|lower|digits]/%x[0,1]
Uw+1:%x[1,0|lower|digits]/%x[1,1]
Uw+2:%x[2,0|lower|digits]
Uk:%x[0,1]
Ukkk:%x[-1,1]/%x[0,1]/%x[1,1]
Ukkk-2:%x[-2,1]/%x[-1,1]/%x[0,1]
Uwk:%x[-1,0|lower|digits]/%x[0,1]
Ukw:%x[-1,1]/%x[0,0|lower|digits]/%x[0,1]
Uww-2:%x[-2,0|lower|digits]/%x[-1,0|lower|digits]
Uww:%x[-1,0|lower|digits]/%x[0,0|lower|digits]
Uww+1:%x[0,0|lower|digits]/%x[1,0|lower|digits]
Ucase:%x[0,0]/%x[-1,1]
Ufrequency:%x[0,0|lower|frequency]/%x[0,1]/%x[-1,1]
Usuffix:%x[0,0|lower|suffix:3]/%x[0,1]
Usuffix-1:%x[-1,0|lower|suffix:3]/%x[-1,1]/%x[0,1]
Ukkk+2:%x[0,1]/%x[1,1]/%x[2,1]
Ukkkk:%x[-3,1]/%x[-2,1]/%x[-1,1]/%x[0,1]
Ukw+1:%x[0,1]/%x[1,0|lower|digits]
Uwkk:%x[-2,0|lower|digits]/%x[-1,1]/%x[0,1]
Ukwkk:%x[-2,1]/%x[-1,0|lower|digits]/%x[0,1]/%x[1,1]
Uwx:%x[-1,0|lower|digits]/%x[0,1|prefix:2]
Ulength-2:%x[-2,0|length:3]/%x[-2,1]/%x[-1,0|lower|digits]/%x[0,1|prefix:2]
Uend:%x[-1,0|test:"[.!?]"]/%x[0,1|prefix:2]
Ulength-end:%x[-2,0|length:4]/%x[-1,0|test:"[.!?]"]
Ulength-end-k:%x[-2,0|length:4]/%x[-1,0|test:"[.!?]"]/%x[0,1|prefix:2]
Uaaa:%x[-1,2]/%x[0,2]/%x[1,2]
Uakk:%x[0,2]/%x[-1,1]/%x[0,1]
Uaw:%x[0,2]/%x[0,0|lower|digits]
Uawk:%x[0,2]/%x[-1,0|lower|digits]/%x[0,1]
B
"""
_UNSPACED_TEMPLATE = """
#: crf.margin = 5
#: l2 = 0.2
#: tolerance = 0.002
Uc-2:%x[-2,0|digits|collapse]
Uc-1:%x[-1,0|digits|collapse]
Uc:%x[0,0|digits|collapse]
Uc+1:%x[1,0|digits|collapse]
Uc+2:%x[2,0|digits|collapse]
Ucc-1:%x[-1,0|digits|collapse]/%x[0,0|digits|collapse]
Ucc:%x[0,0|digits|collapse]/%x[1,0|digits|collapse]
Uccc-1:%x[-2,0|digits|collapse]/%x[-1,0|digits|collapse]/%x[0,0|digits|collapse]
Uccc+1:%x[0,0|digits|collapse]/%x[1,0|digits|collapse]/%x[2,0|digits|collapse]
Uk:%x[0,1]
Ukkk:%x[-1,1]/%x[0,1]/%x[1,1]
Ufirst:%x[0,0|prefix:1]
Ujoint-1:%x[-1,0|suffix:1]/%x[0,0|prefix:1]
Ujoint:%x[0,0|suffix:1]/%x[1,0|prefix:1]
B
"""
# Appended where words have one or two characters, as in Chinese. Dropout helps with the many unseen
# words, and a dictionary feature, which is cheap for short words, with the others.
_SHORT_WORD_TEMPLATE = """
#: crf.margin = 3
#: l2 = 0.1
#: optimiser = adagrad
#: epochs = 15
#: learning-rate = 0.35
#: dropout = 0.15
Ud:%x[0,0|dictionary]
Udc:%x[0,0|dictionary]/%x[0,0|prefix:1]
Uddd:%x[-1,0|dictionary]/%x[0,0|dictionary]/%x[1,0|dictionary]
"""


def fit_tokenizer(
    corpus: LabeledCorpus, schema: InputSchema, name: str | None, threads: int | None = None
) -> Tokenizer:
    """Fit a tokenizer to `corpus`. `name` is the `--tokenizer` value, or None to choose one."""
    validate_tokenizer_name(name)
    is_treebank = schema.format == "conllu" and corpus.surface_forms is not None
    if isinstance(corpus, RecordCorpus):
        records, _ = extract_records(corpus)
        tokenizer = fit_tokenizer_to_spans(records, name)
    else:
        if not name and not is_treebank and is_character_level(corpus):
            name = "characters"
        tokenizer = fit_tokenizer_to_tokens(corpus, name)
    if is_treebank:  # its sequences are sentences, with or without final punctuation
        tokenizer = tokenizer._replace(sequence=SequenceUnit.SENTENCE)
    if corpus.surface_forms is None and name == "learned":
        raise TaggerError(
            "a tokenizer is learned from tokens with their text, as in CoNLL-U or an export"
            " of Prodigy, and this data has none; omit --tokenizer"
        )
    if corpus.surface_forms is None or name not in (None, "learned"):
        return tokenizer

    gold = _build_training_text(
        corpus, learns_sentences=tokenizer.sequence == SequenceUnit.SENTENCE
    )
    token_offsets = gold.get_token_offsets()
    tokens = extract_words(gold.text, token_offsets)
    sentence_lengths = _count_sentence_tokens(gold)
    if len(token_offsets) < len(gold.offsets):
        units = assign_units(SentenceIndex.from_corpus(corpus))[: len(sentence_lengths)]
        with suppress_messages():
            multiwords = fit_multiwords(gold, tokens, sentence_lengths, units, threads)
        tokenizer = tokenizer._replace(multiwords=multiwords)
    # Rules that make no error on the data generalize better than a model that is learned from it.
    if name is None and (_is_pretokenized(token_offsets, tokens) or _is_exact(tokenizer, gold)):
        return tokenizer

    pre_tokens = split_pre_tokens(gold.text)
    labels = encode_boundaries(pre_tokens, token_offsets, sentence_lengths)
    with suppress_messages():
        model = _train_boundary_model(pre_tokens, gold.text, labels, threads)
    inner_space_count = tokens.count_ids() @ [" " in token for token in tokens.values]
    has_inner_spaces = inner_space_count > _MIN_INNER_SPACE_FRACTION * len(token_offsets)
    return tokenizer._replace(learned=model, allows_inner_spaces=bool(has_inner_spaces))


def tokenize_corpus(
    corpus: LabeledCorpus, tokenizer: Tokenizer | None, name: str | None
) -> LabeledCorpus:
    """Retokenize the text records of `corpus`. A corpus without records is returned unchanged.

    If `tokenizer` is None, one of the type `name` is fitted to the records.
    """
    if not isinstance(corpus, RecordCorpus):
        return corpus
    records, _ = extract_records(corpus)
    if tokenizer:
        return build_labeled_corpus(records, tokenizer)
    return build_corpus_from_records(records, name)


def require_token_data(schema: InputSchema) -> None:
    """Reject text records on a cluster, whose workers read their data before tokenizer fitting."""
    if schema.has_records:
        raise TaggerError(
            "a cluster trains on tokens, not on texts with spans; omit --scheduler, or first"
            " run tagger convert --to columns"
        )


def _build_training_text(corpus: LabeledCorpus, learns_sentences: bool) -> Tokenization:
    """Restore the raw text: a paragraph a line if `learns_sentences`, or else a record a line."""
    corpus = corpus.take(slice(int(corpus.sentence_offsets.searchsorted(_MAX_TRAINING_WORDS))))
    forms = corpus.surface_forms
    assert forms is not None
    paragraph_count = forms.count_ids() @ [form.startswith("\n") for form in forms.values]
    if learns_sentences and paragraph_count > _MAX_PARAGRAPHS_PER_SENTENCE * len(corpus.lengths):
        corpus = replace(corpus, surface_forms=forms.rename_values(map(str.lstrip, forms.values)))
    return restore_text(corpus, _MAX_PARAGRAPH_WORDS if learns_sentences else 1)


def _is_pretokenized(token_offsets: Array, tokens: Column) -> bool:
    """Return whether the text is just its tokens joined by spaces, as in "Oslo , too ."."""
    is_punctuation = np.array([token in ",." for token in tokens.values]).take(tokens.ids)[1:]
    is_attached = token_offsets[1:, 0] == token_offsets[:-1, 1]
    punctuation_count = is_punctuation.sum()
    is_mostly_detached = 2 * (is_attached & is_punctuation).sum() < punctuation_count
    return bool(is_mostly_detached and is_attached.sum() < punctuation_count)


def _count_sentence_tokens(gold: Tokenization) -> Array:
    """Count the tokens of each sentence. A multiword token counts once."""
    assert gold.is_continuation is not None
    first_words = compute_offsets(gold.lengths)[:-1]
    return np.add.reduceat(~gold.is_continuation, first_words, dtype=np.intp)


def _is_exact(tokenizer: Tokenizer, gold: Tokenization) -> bool:
    """Return whether `tokenizer` reproduces the tokens, sentences and words of `gold`."""
    predicted = tokenizer.tokenize(gold.text.split("\n")[:-1])
    return (
        np.array_equal(predicted.get_token_offsets(), gold.get_token_offsets())
        and np.array_equal(predicted.lengths, gold.lengths)
        and predicted.words.to_list() == gold.words.to_list()
    )


def _train_boundary_model(
    pre_tokens: PreTokens, text: str, labels: Column, threads: int | None
) -> Model:
    """Train the model that predicts `labels`, with a template that suits the script of `text`."""
    is_unspaced = pre_tokens.unspaced_fraction > _MIN_UNSPACED_FRACTION
    if not is_unspaced:
        pre_tokens = add_rule_boundary_feature(pre_tokens, text)
    pre_token_count = len(pre_tokens.offsets)
    is_token_start, _ = decode_boundaries(pre_tokens, labels)
    token_starts = is_token_start.nonzero()[0]

    template_text = _UNSPACED_TEMPLATE if is_unspaced else _SPACED_TEMPLATE
    options: dict[str, Any] = {"scheme": "none", "threads": threads}
    if is_unspaced and pre_token_count < _SHORT_WORD_LENGTH * len(token_starts):
        template_text += _SHORT_WORD_TEMPLATE
    else:
        max_l1 = _MAX_UNSPACED_L1 if is_unspaced else _MAX_SPACED_L1
        options["l1"] = min(pre_token_count / _PRE_TOKENS_PER_L1_UNIT, max_l1)

    source = LocalDataSource(pre_tokens.corpus.with_labels(labels))
    job = plan_job(source, parse_template(template_text, "tokenizer"), options)
    if (template := job.featurizer.template).reads_dictionary:
        # Each dictionary entry is the list of one gold token's pre-tokens.
        tokens = Corpus((), np.diff(token_starts, append=pre_token_count))
        entries = tokens.split_by_sentence(pre_tokens.corpus.columns[0].to_list())
        job = job._replace(featurizer=TemplateFeaturizer(template.with_dictionary(entries, None)))
    return train_tokenizer_model(job, source)
