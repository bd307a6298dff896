"""Training the lemma layer of a model."""

from collections.abc import Collection

from tagger.corpus.corpus import LabeledCorpus
from tagger.errors import TaggerError
from tagger.messages import log_info
from tagger.model.lemmas.explanation import summarize_lemmatizer
from tagger.model.lemmas.layer import LemmaLayer, join_tag_columns
from tagger.training.lemmas.fitting import count_entries, fit_lemmatizer
from tagger.training.lemmas.tables import Entry, PublicAffixes
from tagger.training.privacy import assign_units
from tagger.training.splitting import SentenceIndex


def train_lemma_layer(
    corpus: LabeledCorpus, lexicon: Collection[Entry] = (), initial: LemmaLayer | None = None
) -> LemmaLayer:
    """Train on `corpus`, whose columns are the word and its tags, and whose labels are lemmas."""
    forms, lemmas = corpus.columns[0], corpus.labels
    counts = count_entries(forms, join_tag_columns(corpus.columns), lemmas)
    if not counts and not initial:
        raise TaggerError(
            f"{corpus.format_location(0)}: neither this word nor any other has a lemma; leave"
            " the lemma column out of --label-column"
        )
    units = assign_units(SentenceIndex.from_corpus(corpus)).repeat(corpus.lengths)
    public_affixes = PublicAffixes([forms, lemmas], units)
    lemmatizer = fit_lemmatizer(
        counts, public_affixes, lexicon, initial.lemmatizer if initial else None
    )

    summary = summarize_lemmatizer(lemmatizer)
    token_count = sum(counts.values())
    message = f"lemmas of {summary['forms']:,} forms, {summary['scripts']:,} edit scripts"
    if token_count < corpus.token_count:
        message += f"; tokens without a lemma: {corpus.token_count - token_count:,}"
    log_info(message)
    record = {
        "algorithm": "edit scripts",
        "sentences": len(corpus.lengths),
        "tokens": token_count,
        "weights": summary["weights"],
    }
    return LemmaLayer(lemmatizer, record)
