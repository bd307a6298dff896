"""Cross-fitting: labels for the training data with the errors that a layer makes on new text.

A layer that is trained on an earlier layer's gold labels trusts them too much, and so is
overconfident when it reads predictions.
"""

import numpy as np

from tagger.arrays.ragged import concatenate_ranges
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.training.fitting import ProgressCallback
from tagger.training.job import TrainingJob
from tagger.training.noisy.auxiliary import FAST_OPTIONS, fit_auxiliary_layer, plan_auxiliary_job
from tagger.training.splitting import SentenceIndex

_FOLD_COUNT = 2
_OPTIONS = FAST_OPTIONS | {"epochs": 2}
_MIN_SENTENCES = 20  # a model of half of fewer sentences is no guide to the errors of the final one


def predict_out_of_fold(
    job: TrainingJob, corpus: LabeledCorpus, stage: str, on_progress: ProgressCallback
) -> Column:
    """Label each fold of `corpus` by a fast model like `job`'s that is trained on the others."""
    sentence_index = SentenceIndex.from_corpus(corpus).drop_documents()
    if sentence_index.mark_first_occurrences().sum() < _MIN_SENTENCES:
        return corpus.labels
    fold_ids = sentence_index.assign_folds(_FOLD_COUNT)
    fold_job = plan_auxiliary_job(corpus, job.featurizer.template, job, **_OPTIONS)
    predictions, token_indices = [], []
    for fold in range(_FOLD_COUNT):
        sentences = np.flatnonzero(fold_ids == fold)
        training_corpus = corpus.take(np.flatnonzero(fold_ids != fold))
        layer = fit_auxiliary_layer(fold_job, training_corpus, stage, on_progress)
        held_out = corpus.take(sentences)
        predictions.append(layer.decode(held_out, threads=job.options.threads).labels)
        starts = corpus.sentence_offsets[sentences]
        token_indices.append(concatenate_ranges(starts, held_out.lengths))
    return Column.concatenate(predictions).take(np.concatenate(token_indices).argsort())
