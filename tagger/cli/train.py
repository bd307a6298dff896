"""`tagger train`, and the progress display and saving that `tagger cv` shares."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from itertools import count
from pathlib import Path
from typing import Any

import click

from tagger.api.tagger import Tagger
from tagger.api.training import train
from tagger.cli.option_groups import GroupedCommand, add_grouped_option
from tagger.cli.process import create_progress_bar, print_message, signals
from tagger.cli.read_options import add_read_options
from tagger.cli.training_options import (
    TRAINING_HEADINGS,
    add_lexicon_option,
    add_noisy_option,
    add_span_layers_option,
    add_training_options,
    load_template_and_inputs,
)
from tagger.cli.vectors import load_vectors_with_progress
from tagger.errors import TaggerError
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.files import LOG_FILE, MODEL_FILE, check_writable, write_all
from tagger.messages import log_info, log_warning, redirect_messages
from tagger.model.layer import Layer
from tagger.model.storage import save_model
from tagger.optimizers.options import OptionGroup
from tagger.training.fitting import Progress
from tagger.training.layer_messages import add_layer_prefix
from tagger.training.pipeline import TrainingInterrupted

_FILES_HEADING = "Files"


@click.command("train", cls=GroupedCommand, headings=(_FILES_HEADING, *TRAINING_HEADINGS))
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True), metavar="FILE...")
@add_grouped_option(
    _FILES_HEADING,
    "-m",
    "--model",
    "model_path",
    required=True,
    type=click.Path(),
    help="The model to write.",
)
@add_training_options
@add_span_layers_option
@add_lexicon_option
@add_noisy_option(_FILES_HEADING)
@add_grouped_option(
    _FILES_HEADING,
    "--dev",
    type=click.Path(),
    help="Score each iteration on this file, stop early, and keep the best weights.",
)
@add_grouped_option(
    _FILES_HEADING,
    "--init",
    type=click.Path(),
    help="Continue training from this model, which may be a CRF++ model.",
)
@add_grouped_option(
    _FILES_HEADING,
    "--log",
    "log_path",
    type=click.Path(),
    help="Write one JSON line per iteration to this file.",
)
@add_grouped_option(
    OptionGroup.EXECUTION,
    "--scheduler",
    metavar="ADDRESS",
    help="Train on the workers of a Dask scheduler.",
)
@add_read_options
def command(
    files: tuple[str, ...],
    model_path: str,
    template: str | None,
    clusters: str | None,
    lexicon: str | None,
    vectors: str | None,
    encoder: str | None,
    encoder_cache: str | None,
    noisy: tuple[str, ...],
    dev: str | None,
    init: str | None,
    log_path: str | None,
    scheduler: str | None,
    span_layers: int | None,
    options: dict[str, Any],
    reading: ReadOptions,
) -> None:
    """Fit a model to labelled files, or to standard input.

    \b
    Examples:
      tagger train train.txt -m ner.model
      tagger train train.conllu -m xpos.model --label-column XPOS --dev dev.conllu
      tagger train gold.txt --noisy weak.txt -m ner.model
      tagger train train.txt -m chunk.model -t my.template -a perceptron
    """
    start_time = time.perf_counter()
    files = files or ("-",)
    parsed_template, input_paths = load_template_and_inputs(
        template, *files, *noisy, clusters, lexicon, vectors, dev
    )
    check_writable(model_path, input_paths, MODEL_FILE)
    if log_path:
        check_writable(log_path, [*input_paths, init] if init else input_paths, LOG_FILE)
        if Path(log_path).resolve() == Path(model_path).resolve():
            raise TaggerError(f"{log_path}: is both the log and the model; choose another name")
    trained = train_and_save(
        files,
        model_path,
        log_path,
        template=parsed_template,
        clusters=clusters,
        lexicon=lexicon,
        vectors=load_vectors_with_progress(vectors),
        encoder=encoder,
        encoder_cache=encoder_cache,
        noisy=noisy,
        dev=dev,
        init=init,
        scheduler=scheduler,
        span_layers=span_layers,
        reading=reading,
        **options,
    )
    _log_training_summary(trained)
    log_info(f"wrote {model_path} in {time.perf_counter() - start_time:.1f} s")


def train_and_save(
    data: Any, model_path: str, log_path: str | None = None, **kwargs: Any
) -> Tagger:
    """Call `train` with a progress display, and save the model to `model_path`.

    A signal after the first iteration stops training, and the current weights are saved to
    another file. A signal never interrupts saving.
    """
    try:
        with _open_progress_display(log_path) as on_progress:
            trained = train(data, on_progress=on_progress, **kwargs)
    except TrainingInterrupted as interruption:
        checkpoint_path = _find_unused_path(f"{model_path}.interrupted")
        save_model(interruption.model, checkpoint_path)
        log_info(
            f"interrupted; the weights so far are in {checkpoint_path} (resume with train --init)"
        )
        raise
    trained.save(model_path)
    return trained


def _log_training_summary(trained: Tagger) -> None:
    """Log why training stopped, the final objective and the best dev score of each CRF."""
    for name in trained.model.layer_names:
        layer = trained.model.get_layer(name)
        if isinstance(layer, Layer):
            with add_layer_prefix(name) if name else nullcontext():
                _log_layer_summary(layer)


def _log_layer_summary(layer: Layer) -> None:
    record = layer.training
    log_info(f"stopped after {record['iterations']} iteration(s): {record['stopped']}")
    if record["objective"] is not None:
        log_info(f"objective {record['objective']:z.4f}")
    if "dev" in record:
        metric = "F1" if layer.scheme else "accuracy"
        log_info(f"kept iteration {record['kept']}, with dev {metric} {100 * record['dev']:.2f}")


def _find_unused_path(base_path: str) -> str:
    """Return `base_path`, or if that exists, the first free path with a suffix of 2, 3, ..."""
    path = base_path
    suffixes = count(2)
    while Path(path).exists():
        path = f"{base_path}{next(suffixes)}"
    return path


@contextmanager
def _open_progress_display(log_path: str | None) -> Iterator[Callable[[Progress], None]]:
    """Yield a callback that writes a JSON line to the log, and updates a bar on a terminal."""
    start_time = time.perf_counter()
    with ExitStack() as stack:
        log_stream: Any = None
        bar: Any = None

        def write_log_line(progress: Progress, path: str) -> None:
            nonlocal log_path, log_stream
            entry = progress.to_json() | {"seconds": round(time.perf_counter() - start_time, 3)}
            try:
                if log_stream is None:  # opened late, so that a failed start keeps the old log
                    log_stream = stack.enter_context(Path(path).open("wb", buffering=0))
                write_all(log_stream, f"{json.dumps(entry)}\n".encode())
            except OSError as error:
                log_warning(f"{path}: {error.strerror}; training goes on without its log")
                log_path = None

        def report_progress(progress: Progress) -> None:
            nonlocal bar
            if log_path:
                write_log_line(progress, log_path)
            if sys.stderr.isatty():
                if bar is None:
                    bar = stack.enter_context(create_progress_bar("training", "iterations"))
                if progress.iteration <= bar.n:  # a layer or an auxiliary fit has ended
                    bar.reset()
                bar.set_description_str(progress.stage or "training", refresh=False)
                bar.set_postfix_str(progress.format_metrics(), refresh=False)
                bar.update(progress.iteration - bar.n)
            signals.raise_if_interrupted()

        def print_above_bar(message: str) -> None:
            if bar is not None:
                bar.clear()
            print_message(message)

        stack.enter_context(redirect_messages(print_above_bar))
        yield report_progress
