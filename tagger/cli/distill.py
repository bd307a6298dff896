"""`tagger distill`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from tagger.api.distillation import distill
from tagger.cli.option_groups import GroupedCommand, GroupedOption, add_grouped_option
from tagger.cli.process import create_progress_bar
from tagger.cli.read_options import add_read_options
from tagger.cli.training_options import (
    TRAINING_HEADINGS,
    add_training_options,
    load_template_and_inputs,
)
from tagger.cli.vectors import load_vectors_with_progress
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.files import MODEL_FILE, check_writable
from tagger.messages import log_info
from tagger.report.distillation import format_distillation_report
from tagger.report.text import print_blocks, print_json
from tagger.training.distillation.progress import StageCallback, StageProgress

_FILES_HEADING = "Files"
_TEACHER_HEADING = "Teacher"
_ENCODER_HELP = (
    "Train a teacher on GOLD with this BERT-like model. With --teacher: a copy of its encoder, if"
    " that has moved."
)


@click.command(
    "distill", cls=GroupedCommand, headings=(_FILES_HEADING, _TEACHER_HEADING, *TRAINING_HEADINGS)
)
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True), metavar="GOLD...")
@add_grouped_option(
    _FILES_HEADING,
    "-m",
    "--model",
    "model_path",
    required=True,
    type=click.Path(),
    help="The student to write.",
)
@add_grouped_option(
    _FILES_HEADING,
    "--unlabelled",
    "--unlabeled",
    "unlabeled_paths",
    required=True,
    multiple=True,
    type=click.Path(allow_dash=True),
    help="Raw text, records or tokens for the teacher to label; - is standard input. Repeatable.",
)
@add_grouped_option(
    _FILES_HEADING,
    "--text",
    is_flag=True,
    help="The unlabelled input is raw text.  [default: recognised, except in a pipe]",
)
@add_grouped_option(
    _FILES_HEADING,
    "--record",
    type=click.Choice(["line", "paragraph", "file"]),
    help="The unit of raw text that is one record, as in `tagger tag`.",
)
@add_grouped_option(
    _FILES_HEADING,
    "--dev",
    type=click.Path(),
    help="Stop early and report the scores on this file.  [default: score on a fifth of GOLD]",
)
@add_grouped_option(
    _FILES_HEADING, "--json", "as_json", is_flag=True, help="Print the report as JSON."
)
@add_grouped_option(
    _TEACHER_HEADING, "--teacher", type=click.Path(), help="Label the text with this model."
)
@add_grouped_option(
    _TEACHER_HEADING,
    "--save-teacher",
    type=click.Path(),
    help="With --encoder: also write the teacher to this file.",
)
@add_training_options
@add_read_options
def command(
    files: tuple[str, ...],
    model_path: str,
    unlabeled_paths: tuple[str, ...],
    text: bool,
    record: str | None,
    dev: str | None,
    as_json: bool,
    teacher: str | None,
    encoder: str | None,
    encoder_cache: str | None,
    save_teacher: str | None,
    template: str | None,
    clusters: str | None,
    vectors: str | None,
    options: dict[str, Any],
    reading: ReadOptions,
) -> None:
    """Train a fast student on gold data and on text that a teacher labels.

    The training options apply to the student. If the command is interrupted, run it again to
    resume from the directory MODEL.checkpoint.

    \b
    Examples:
      tagger distill gold.txt --unlabelled news.txt --encoder FacebookAI/roberta-base -m ner.model
      tagger distill gold.txt --unlabelled news.txt --teacher big.model --dev dev.txt -m ner.model
    """
    parsed_template, input_paths = load_template_and_inputs(
        template, *files, *unlabeled_paths, clusters, vectors, dev, teacher
    )
    for path in filter(None, (model_path, save_teacher)):  # before the vectors are read
        check_writable(path, input_paths, MODEL_FILE)
    unlabeled_format = "text" if text or record else None
    with _open_stage_display() as on_progress:
        result = distill(
            list(map(Path, files or ("-",))),
            unlabelled=list(map(Path, unlabeled_paths)),
            teacher=teacher,
            encoder=encoder,
            encoder_cache=encoder_cache,
            output=model_path,
            save_teacher=save_teacher,
            template=parsed_template,
            clusters=clusters,
            vectors=load_vectors_with_progress(vectors),
            dev=dev,
            reading=reading,
            unlabelled_reading=ReadOptions(
                reading.encoding, format=unlabeled_format, record=record
            ),
            on_progress=on_progress,
            **options,
        )
    summary = result.report.to_json()
    if as_json:
        print_json(summary)
    else:
        print_blocks(format_distillation_report(summary))


def _move_encoder_options(distill_command: click.Command) -> None:
    """List the encoder's options under the teacher, since they do not apply to the student."""
    for option in distill_command.params:
        if isinstance(option, GroupedOption) and option.name in ("encoder", "encoder_cache"):
            option.heading = _TEACHER_HEADING
            if option.name == "encoder":
                option.help = _ENCODER_HELP


_move_encoder_options(command)


@contextmanager
def _open_stage_display() -> Iterator[StageCallback]:
    """Yield a callback that logs the start of each stage, and updates its bar on a terminal."""
    with ExitStack() as stack:
        bar: Any = None
        stage = ""

        def report_progress(progress: StageProgress) -> None:
            nonlocal bar, stage
            if progress.stage != stage:
                stage = progress.stage
                log_info(stage)
            if progress.total is None and not progress.completed:
                return  # messages and the encoder's bar precede the first iteration
            if bar is None:
                bar = stack.enter_context(create_progress_bar(stage, progress.unit, progress.total))
                # Resumed work does not count toward the rate, and so the time left.
                bar.n = bar.initial = bar.last_print_n = progress.completed
            bar.update(progress.completed - bar.n)
            if progress.completed == progress.total:
                stack.close()
                bar = None

        yield report_progress
