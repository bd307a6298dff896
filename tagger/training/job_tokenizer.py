"""Choosing the tokenizer of a training job, for training and cross-validation alike."""

from tagger.corpus.corpus import RecordCorpus
from tagger.messages import log_info
from tagger.tokenization.rule_fitting import has_span_across_paragraphs
from tagger.tokenization.span_alignment import extract_records
from tagger.tokenization.tokenizer import Tokenizer
from tagger.training.extraction import TrainingDataSource
from tagger.training.job import TrainingJob
from tagger.training.tokenizer_fitting import fit_tokenizer


def choose_tokenizer(
    job: TrainingJob, source: TrainingDataSource, tokenizer_name: str | None
) -> Tokenizer:
    """Fit a tokenizer to `source`. `tokenizer_name` is the user's choice, if any.

    `job.tokenizer` is kept if it is inherited from the initial model, or if the template reads
    more columns than the word, which raw text does not have.
    """
    corpus = source.sample
    is_inherited = job.initial_model is not None and not tokenizer_name
    if not is_inherited and job.featurizer.template.column_count <= 1:
        tokenizer = fit_tokenizer(corpus, source.schema, tokenizer_name, job.options.threads)
        log_info(f"tokenizer: {tokenizer.describe()}")
        return tokenizer
    if isinstance(corpus, RecordCorpus) and has_span_across_paragraphs(extract_records(corpus)[0]):
        return job.tokenizer._replace(splits_paragraphs=False)
    return job.tokenizer
