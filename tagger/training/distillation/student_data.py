"""The training data of a student."""

from dataclasses import replace
from typing import override

import numpy as np

from tagger.corpus.column import Column
from tagger.corpus.corpus import Corpus
from tagger.features.featurizer import Featurizer
from tagger.features.groups import ByOrder
from tagger.labels.encoder import LabelEncoder
from tagger.optimizers.examples import Examples
from tagger.training.augmentation import AugmentedDataSource
from tagger.training.extraction import FeatureList, LocalDataSource


class StudentDataSource(AugmentedDataSource):
    """Gold sentences, followed by sentences that a teacher has labeled."""

    def __init__(self, gold: LocalDataSource, corpus: Corpus, labels: Column) -> None:
        """`corpus` needs only the columns that the student reads; the others get a placeholder."""
        column_count = len(gold.sample.columns)
        placeholder = Column(np.zeros(corpus.token_count, np.int32), ["_"])
        columns = (*corpus.columns, *[placeholder] * column_count)[:column_count]
        super().__init__(gold, replace(corpus, columns=columns).with_labels(labels))

    @override
    def extract(
        self,
        featurizer: Featurizer,
        label_encoder: LabelEncoder,
        is_partially_labeled: bool = False,
    ) -> tuple[ByOrder[FeatureList], Examples]:
        """Extract features with document context only if the gold data has documents.

        Otherwise the student tags raw text without it. Redaction uses the documents in any case.
        """
        corpus = self.sample
        if self.gold.sample.documents is None:
            corpus = replace(corpus, documents=None)
        return LocalDataSource(corpus).extract(featurizer, label_encoder, is_partially_labeled)
