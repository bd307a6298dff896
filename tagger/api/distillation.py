"""`distill`, for files, lists or a Dataset."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tagger.api.active_learning import iter_item_batches
from tagger.api.dataset import LabeledData, Labels, to_dataset
from tagger.api.encoder import EncoderArgument, configure_encoder, resolve_encoder
from tagger.api.evaluation import evaluate_model
from tagger.api.tagger import Tagger, load
from tagger.api.training import load_local_source, log_data_warnings, merge_tokenizer_option
from tagger.api.vectors import resolve_vectors
from tagger.errors import TaggerError
from tagger.evaluation.inputs import Evaluator
from tagger.features.dense.word_vectors import WordVectors
from tagger.features.templates.template import Template, load_template
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.files import MODEL_FILE, PathLike, check_writable, is_pipe
from tagger.messages import Notify, log_info, redirect_messages
from tagger.model.model import Model
from tagger.model.storage import save_model
from tagger.training.distillation.checkpoint import get_checkpoint_directory, open_checkpoint
from tagger.training.distillation.config import TrainingConfig
from tagger.training.distillation.pipeline import DistillationJob, run_distillation
from tagger.training.distillation.progress import StageCallback
from tagger.training.distillation.report import DistillationReport
from tagger.training.distillation.teacher import configure_teacher
from tagger.training.distillation.unlabeled import CorpusStream, read_unlabeled_file
from tagger.training.job import describe_data, plan_job, require_single_layer
from tagger.training.job_tokenizer import choose_tokenizer
from tagger.training.nesting import split_nested_spans
from tagger.training.tokenizer_fitting import tokenize_corpus

_FILE_NAME = re.compile(r"-|[^\s]+\.[a-z0-9]{2,6}")


class Distillation(NamedTuple):
    """The result of `distill`."""

    student: Tagger
    teacher: Tagger
    report: DistillationReport


def distill(
    data: LabeledData,
    labels: Labels | None = None,
    *,
    unlabelled: Any,
    teacher: Tagger | PathLike | None = None,
    encoder: EncoderArgument = None,
    encoder_cache: PathLike | None = None,
    output: PathLike | None = None,
    save_teacher: PathLike | None = None,
    template: Template | PathLike | None = None,
    clusters: PathLike | None = None,
    vectors: WordVectors | PathLike | None = None,
    dev: LabeledData | tuple[LabeledData, Labels] | None = None,
    reading: ReadOptions | None = None,
    unlabelled_reading: ReadOptions | None = None,
    tokenizer: str | None = None,
    notify: Notify | None = None,
    on_progress: StageCallback | None = None,
    **options: Any,
) -> Distillation:
    """Train a student on gold `data`, and on `unlabelled` text with the labels of a teacher.

    The teacher is either the model `teacher`, or one that is trained on `data` with `encoder`.
    `unlabelled` is paths, a Dataset, or an iterable of sentences, texts or records. With `output`,
    the student is saved there, and an interrupted call can be resumed. The arguments that `train`
    has apply to the student; `on_progress` receives a `StageProgress`.
    """
    if teacher is None and encoder is None:
        raise TaggerError("give --teacher MODEL, or --encoder NAME to train a teacher")
    if teacher is not None and save_teacher is not None:
        raise TaggerError("--teacher is saved already; leave out --save-teacher")
    if template is not None and not isinstance(template, Template):
        template = load_template(template)
    if template and template.reads_encoder:
        raise TaggerError(f"{template.name}: a student has no encoder; remove the lines with %h")
    unlabeled_paths = _list_paths(unlabelled)
    gold_paths = [*_list_paths(data), *_list_paths(dev)]
    _validate_data_paths([*gold_paths, *unlabeled_paths])
    resources = (teacher, clusters, vectors, encoder, encoder_cache)
    model_paths = [path for resource in resources for path in _list_paths(resource)]
    input_paths = [*gold_paths, *unlabeled_paths, *model_paths]
    output_paths = [path for path in (output, save_teacher) if path is not None]
    _validate_output_paths(output_paths, input_paths)
    directory = None if output is None or is_pipe(output) else get_checkpoint_directory(output)

    read_options = merge_tokenizer_option(reading, tokenizer)
    unlabeled_options = unlabelled_reading or ReadOptions(read_options.encoding)
    with (
        redirect_messages(notify),
        open_checkpoint(directory, input_paths + output_paths) as checkpoint,
    ):
        gold = load_local_source(data, labels, read_options, None)
        gold = split_nested_spans(gold, None, single_layer_flag="distill")
        require_single_layer(gold.schema, "distill")
        gold_job = plan_job(gold, template, options, None, clusters, resolve_vectors(vectors))
        log_info(describe_data(gold_job, gold))
        log_data_warnings(gold)
        dev_corpus = None
        if dev is not None:
            dev_corpus = to_dataset(dev, None, read_options, gold.schema).corpus
        student_tokenizer = choose_tokenizer(gold_job, gold, read_options.tokenizer)
        if dev_corpus:
            dev_corpus = tokenize_corpus(dev_corpus, student_tokenizer, None)
        student = TrainingConfig(
            gold_job.featurizer.template, options, student_tokenizer, dev_corpus
        )
        threads = gold_job.options.threads
        teacher_source: Model | TrainingConfig
        if teacher is None:
            resolved_encoder = resolve_encoder(encoder, encoder_cache, threads)
            assert resolved_encoder
            teacher_source = configure_teacher(resolved_encoder, gold, gold_job, student_tokenizer)
        else:
            teacher_source = _load_teacher(teacher, encoder, encoder_cache, threads)
        evaluator = Evaluator(gold_job.label_encoder.scheme or "none")
        job = DistillationJob(
            gold,
            gold_job,
            student,
            teacher_source,
            partial(_iter_streams, unlabelled, unlabeled_paths, unlabeled_options),
            partial(evaluate_model, evaluator=evaluator, probabilities=False),
        )
        models = run_distillation(
            job,
            checkpoint,
            on_progress or (lambda progress: None),
            partial(_save_if_requested, path=save_teacher),
        )
        _save_if_requested(models.student, output)
    return Distillation(Tagger(models.student), Tagger(models.teacher), models.report)


def _load_teacher(
    teacher: Tagger | PathLike, encoder: Any, encoder_cache: PathLike | None, threads: int | None
) -> Model:
    """Return the model of `teacher`. `encoder` locates its encoder's files, if they have moved."""
    model = teacher.model if isinstance(teacher, Tagger) else load(teacher).model
    if model.links or not model.crf_layers:
        raise TaggerError(
            "--teacher must have one layer of tags or spans, but has the layer(s)"
            f" {', '.join(model.layer_names)}; train it with a single --label-column and, for"
            " nested spans, with --span-layers 1"
        )
    if isinstance(teacher, Tagger) and encoder is None and encoder_cache is None:
        return model  # keeps its loaded network
    return configure_encoder(model, encoder, encoder_cache, threads)


def _list_paths(data: Any) -> list[str]:
    """Return the paths that `data` consists of; none if it holds sentences, texts or an object.

    A list of strings holds paths if each names a file, or has the form of a file name.
    """
    if isinstance(data, str | os.PathLike):
        return [os.fspath(data)]
    if isinstance(data, list | tuple) and all(map(_is_path, data)):
        return list(map(os.fspath, data))
    return []


def _is_path(item: Any) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    return os.path.exists(item) or bool(_FILE_NAME.fullmatch(item))  # noqa: PTH110 (any text)


def _validate_data_paths(paths: list[str]) -> None:
    """Raise an error if a file is missing, or if standard input would be read twice."""
    if paths.count("-") > 1:
        raise TaggerError("standard input can be read only once; name a file for the other data")
    for path in paths:
        if path != "-":
            Path(path).stat()


def _validate_output_paths(output_paths: list[PathLike], input_paths: list[str]) -> None:
    for path in output_paths:
        check_writable(path, input_paths, MODEL_FILE)
    if len({Path(path).resolve() for path in output_paths}) < len(output_paths):
        raise TaggerError(
            f"{output_paths[0]}: is both the student and the teacher; choose another name"
        )


def _iter_streams(
    unlabeled: Any, paths: Iterable[str], read_options: ReadOptions, model: Model
) -> Iterator[CorpusStream]:
    """Yield a stream for each of `paths`, or if there is none, for each batch of `unlabeled`."""
    if paths:
        yield from (read_unlabeled_file(path, read_options, model) for path in paths)
    else:
        yield from ([batch.corpus] for batch in iter_item_batches(model, unlabeled, read_options))


def _save_if_requested(model: Model, path: PathLike | None) -> None:
    if path is not None:
        save_model(model, path)
        log_info(f"wrote {path}")
