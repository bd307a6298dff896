"""The stages of a distillation: validate, read, train the teacher, label, train and compare.

Without dev data, the report needs models that have not seen a part of the gold data. That includes
the teacher, whose labels would pass the held-out names on to the student. So there are two teachers
and two students: those that are scored lack the held-out part, and those that are returned have it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from tagger.corpus.corpus import Corpus, LabeledCorpus
from tagger.evaluation.diagnostics import format_count
from tagger.evaluation.scores import Scores
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import Template
from tagger.messages import log_info, suppress_messages
from tagger.model.model import Model
from tagger.training.distillation.checkpoint import Checkpoint, compute_key
from tagger.training.distillation.config import TrainingConfig
from tagger.training.distillation.held_out import HeldOutSplit, restrict_to_unseen, split_gold
from tagger.training.distillation.labeling import measure_speed, run_teachers
from tagger.training.distillation.progress import StageCallback
from tagger.training.distillation.report import DistillationReport, ModelReport, iter_notes
from tagger.training.distillation.student_data import StudentDataSource
from tagger.training.distillation.teacher import (
    convert_to_gold_labels,
    extract_config,
    validate_teacher,
)
from tagger.training.distillation.unlabeled import CorpusStream, collect_unlabeled_text
from tagger.training.extraction import LocalDataSource
from tagger.training.job import TrainingJob


class DistillationJob(NamedTuple):
    """The data and the models of a distillation."""

    gold: LocalDataSource
    gold_job: TrainingJob  # the student's job, planned on `gold`
    student: TrainingConfig
    teacher: Model | TrainingConfig
    read_unlabeled: Callable[[Model], Iterable[CorpusStream]]  # as input for the given model
    score_model: Callable[[Model, LabeledCorpus], Scores]

    @property
    def teacher_template(self) -> Template:
        """The template of the teacher, with its encoder."""
        teacher = self.teacher
        return teacher.layer.template if isinstance(teacher, Model) else teacher.template


class DistilledModels(NamedTuple):
    """The models that are trained on all the gold data, and the comparison."""

    student: Model
    teacher: Model
    report: DistillationReport


def run_distillation(
    job: DistillationJob,
    checkpoint: Checkpoint,
    on_progress: StageCallback,
    on_teacher: Callable[[Model], object],
) -> DistilledModels:
    """Run all stages. `on_teacher` receives the teacher before labeling starts."""
    gold, student = job.gold, job.student
    label_encoder = job.gold_job.label_encoder
    threads = job.gold_job.options.threads
    split = split_gold(gold, student.dev, job.gold_job.options.unknown_label)
    if isinstance(job.teacher, Model):
        validate_teacher(job.teacher, gold.sample, label_encoder)
    baseline = student.train(split.training, "the gold-only model", on_progress)
    corpus = _read_unlabeled_corpus(job, baseline)

    teachers = _prepare_teachers(job, split, checkpoint, on_progress)
    teacher = teachers[0]
    on_teacher(teacher)
    unseen_split: HeldOutSplit | None = split
    if teachers[-1] is job.teacher:
        unseen_split = restrict_to_unseen(split, teacher)
    teacher_input = _select_context(corpus, gold.sample, teacher)
    label_ids = run_teachers(teachers, teacher_input, checkpoint, threads, on_progress)

    def train_student(source: LocalDataSource, teacher_index: int, model_name: str) -> Model:
        teacher_encoder = teachers[teacher_index].layer.label_encoder
        labels = convert_to_gold_labels(
            label_ids[teacher_index], corpus.lengths, teacher_encoder, label_encoder
        )
        data = StudentDataSource(source, corpus, labels)
        config = student.with_student_settings()
        return config.train(data, model_name, on_progress, calibrates=source is gold)

    def report_model(model: Model, is_scored: bool = True) -> ModelReport:
        held_out = (unseen_split or split).held_out
        with suppress_messages():
            scores = job.score_model(model, held_out) if is_scored else None
        inputs = _select_context(corpus, gold.sample, model)
        return ModelReport(scores, measure_speed(model, inputs, threads))

    final_student = scored_student = train_student(gold, 0, "the student")
    if not split.is_dev:
        scored_student = train_student(split.training, -1, "the student for scoring")
    log_info("scoring")
    report = DistillationReport(
        gold_only=report_model(baseline),
        teacher=report_model(teachers[-1], is_scored=unseen_split is not None),
        student=report_model(scored_student),
        held_out="dev" if split.is_dev else "gold",
        notes=tuple(iter_notes(split, unseen_split)),
        labelled_sentences=len(corpus.lengths),
        labelled_words=corpus.token_count,
    )
    return DistilledModels(final_student, teacher, report)


def _prepare_teachers(
    job: DistillationJob, split: HeldOutSplit, checkpoint: Checkpoint, on_progress: StageCallback
) -> list[Model]:
    """Return the teacher and, if possible and necessary, another without the held-out sentences."""
    with job.teacher_template.cache_encoder_states():
        if isinstance(job.teacher, Model):
            teacher = job.teacher
            config = extract_config(teacher, job.gold, job.gold_job.options.threads)
        else:
            config = job.teacher
            teacher = _fit_teacher(config, job.gold, None, checkpoint, on_progress)
        if split.is_dev or config is None:
            return [teacher]
        return [teacher, _fit_teacher(config, split.training, teacher, checkpoint, on_progress)]


def _read_unlabeled_corpus(job: DistillationJob, baseline: Model) -> Corpus:
    """Read the columns that the teacher and the student need, with the student's tokenizer."""
    column_count = max(job.teacher_template.column_count, job.student.template.column_count)
    reader_model = replace(
        baseline,
        schema=job.gold.schema.limit_inputs(column_count),
        tokenizer=baseline.tokenizer._replace(documents=True),  # redaction counts documents
    )
    gold_corpora = [job.gold.sample, *filter(None, [job.student.dev])]
    text = collect_unlabeled_text(job.read_unlabeled(reader_model), gold_corpora, reader_model)
    corpus = text.corpus
    message = (
        f"read {format_count(len(corpus.lengths), 'unlabelled sentence')},"
        f" {format_count(corpus.token_count, 'token')}"
    )
    if text.gold_repeat_count or text.duplicate_count:
        message += (
            f"; skipped {text.gold_repeat_count:,} that repeat gold or dev data, and"
            f" {format_count(text.duplicate_count, 'duplicate')}"
        )
    log_info(message)
    return corpus


def _fit_teacher(
    config: TrainingConfig,
    source: LocalDataSource,
    full_teacher: Model | None,
    checkpoint: Checkpoint,
    on_progress: StageCallback,
) -> Model:
    """Load a teacher from `checkpoint`, or else train it on `source` and store it.

    `full_teacher` is the result of `config` on all the gold data, if `source` is only a part.
    """
    options = {name: value for name, value in config.options.items() if name != "threads"}
    lines = [line.text for line in config.template.lines]
    encoder = config.template.encoder
    encoder_spec = encoder.spec if encoder else None
    settings = [lines, options, encoder_spec, config.tokenizer.name, source.schema.to_json()]
    key = compute_key(source.sample, full_teacher, settings)
    model_name = "the teacher for scoring" if full_teacher else "the teacher"
    teacher = checkpoint.load_teacher(key)
    if teacher:
        log_info(f"resuming: {model_name} is already trained")
        template = teacher.layer.template.with_encoder(encoder)  # shares the network and the cache
        featurizer = TemplateFeaturizer(template, teacher.layer.featurizer.indexes)
        return teacher.with_layer_fields(featurizer=featurizer)
    teacher = config.train(source, model_name, on_progress, calibrates=not full_teacher)
    checkpoint.save_teacher(key, teacher)
    return teacher


def _select_context(corpus: Corpus, gold: LabeledCorpus, model: Model) -> Corpus:
    """Return `corpus`, without its documents unless `model` was trained with documents."""
    if gold.documents is not None or model.tokenizer.documents:
        return corpus
    return replace(corpus, documents=None)
