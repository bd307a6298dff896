"""Tokenizing the entries of `list:` files, so that they match tokenized text."""

from collections.abc import Iterator

from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import Template
from tagger.tokenization.tokenizer import SequenceUnit, Tokenizer
from tagger.training.job import TrainingJob

_TOKEN_PRESERVING_FILTERS = {"lower", "upper", "digits"}  # their values are still words


def with_tokenized_word_lists(job: TrainingJob) -> TrainingJob:
    """Return `job` with each list entry also in the form that `job.tokenizer` gives it.

    The original entries stay, for data that is tokenized in another way.
    """
    template = job.featurizer.template
    extended_lists = {}
    for name in dict.fromkeys(_find_word_list_names(template)):
        text = template.resources[name]
        entries = dict.fromkeys(" ".join(line.split()) for line in text.split("\n") if line.strip())
        variants = dict.fromkeys(_generate_variants(list(entries), job.tokenizer))
        new_entries = [variant for variant in variants if variant not in entries]
        if new_entries:
            extended_lists[name] = "\n".join([text.rstrip("\n"), *new_entries, ""])
    if not extended_lists:
        return job
    return job._replace(featurizer=TemplateFeaturizer(template.with_resources(extended_lists)))


def has_word_lists(template: Template) -> bool:
    """Return whether `template` has a list whose entries depend on the tokenizer."""
    return any(_find_word_list_names(template))


def _find_word_list_names(template: Template) -> Iterator[str]:
    """Yield the lists that are matched against words, as opposed to tags, shapes or affixes."""
    for view in (macro.view for line in template.lines for macro in line.all_macros):
        if view.column != 0:
            continue
        for view_filter in view.filters:
            if view_filter.kind == "list":
                yield view_filter.argument
            if view_filter.name not in _TOKEN_PRESERVING_FILTERS:
                break


def _generate_variants(entries: list[str], tokenizer: Tokenizer) -> Iterator[str]:
    """Yield the possible tokenizations of each entry, with spaces between the tokens."""
    # A list for `lower|list:` lacks the capitals by which tokenizers recognize abbreviations.
    lowercase_entries = [entry for entry in entries if entry.islower() and "." in entry]
    texts = [*entries, *map(str.title, lowercase_entries)]
    tokenization = tokenizer._replace(sequence=SequenceUnit.RECORD).tokenize(texts)
    all_words = tokenization.words.normalize_nfc().to_list()
    sequences = tokenization.to_corpus().split_by_sentence(all_words)
    words_by_text: list[list[str]] = [[] for _ in texts]
    for text_index, words in zip(tokenization.text_ids.tolist(), sequences, strict=True):
        words_by_text[text_index] += words
    for text_index, words in enumerate(words_by_text):
        variant = " ".join(words)
        if text_index >= len(entries):
            variant = variant.lower()
        yield variant
        # Whether a final period is a token depends on the text that follows the entry.
        stem = variant.removesuffix(".").rstrip()
        if variant.endswith(".") and stem[-1:].isalnum():
            yield from (f"{stem}.", f"{stem} .")
