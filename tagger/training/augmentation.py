"""Training data that consists of gold sentences and additional, machine-labeled sentences."""

from dataclasses import replace

import numpy as np

from tagger.corpus.corpus import NO_DOCUMENT, LabeledCorpus
from tagger.training.extraction import LocalDataSource, TrainingDataSource


class AugmentedDataSource(LocalDataSource):
    """The sentences of `gold`, followed by the machine-labeled sentences `additional`.

    The weights, the word counts and the redaction use all sentences. Calibration uses only those
    of `gold`. `additional` must have the input columns, the scheme and the dialect of `gold`.
    """

    def __init__(self, gold: LocalDataSource, additional: LabeledCorpus) -> None:
        super().__init__(join_corpora([gold.sample, additional]), gold.schema)
        self.gold = gold


def get_gold_source(source: TrainingDataSource) -> TrainingDataSource:
    """Return the sentences of `source` that have gold labels, which are its first sentences."""
    return source.gold if isinstance(source, AugmentedDataSource) else source


def join_corpora(corpora: list[LabeledCorpus]) -> LabeledCorpus:
    """Concatenate the tokens and labels of `corpora`. No document continues across a join."""
    parts = []
    first_document_id = 0
    for corpus in corpora:
        part = corpus.with_labels(corpus.labels, corpus.surface_forms)  # drops the text records
        if part.documents is not None and len(part.documents):
            is_marked = part.documents != NO_DOCUMENT
            documents = np.where(is_marked, part.documents + first_document_id, NO_DOCUMENT)
            first_document_id += int(part.documents.max()) + 1
            part = replace(part, documents=documents)
        parts.append(part)
    return LabeledCorpus.concatenate(parts)
