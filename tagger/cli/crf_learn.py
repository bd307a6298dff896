"""`crf_learn`: CRF++'s training command."""

import time
from pathlib import Path
from typing import Any

import click

from tagger.cli.crfpp_options import BANNER, POSITIVE_FLOAT, make_crfpp_command
from tagger.cli.process import ignore_output_errors, signals
from tagger.compat.crfpp.learning import (
    CrfLearnOptions,
    assemble_crfpp_model,
    fit_crfpp_weights,
    plan_crfpp_training,
)
from tagger.compat.crfpp.serialization import decode_text, is_text_model, save_crfpp
from tagger.compat.crfpp.templates import parse_stored_template, read_template
from tagger.errors import TaggerError
from tagger.formats.reading import read_corpus
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.files import MODEL_FILE, check_writable
from tagger.messages import log_warning
from tagger.parallel import count_cores

_ALGORITHMS = click.Choice(["CRF", "CRF-L2", "CRF-L1", "MIRA"], case_sensitive=False)
_COUNT = click.IntRange(0)


@make_crfpp_command("-v", "--version")
@click.argument("files", nargs=-1, metavar="TEMPLATE TRAIN MODEL")
@click.option("-f", "--freq", type=_COUNT, default=1, help="Minimum count of a feature.")
@click.option("-m", "--maxiter", type=_COUNT, default=100_000, help="Maximum iterations.")
@click.option(
    "-c", "--cost", type=POSITIVE_FLOAT, default=1.0, help="Inverse penalty C.  [default: 1]"
)
@click.option(
    "-e", "--eta", type=POSITIVE_FLOAT, default=1e-4, help="Tolerance.  [default: 0.0001]"
)
@click.option("-a", "--algorithm", type=_ALGORITHMS, default="CRF", help="CRF is CRF-L2.")
@click.option("-p", "--thread", type=_COUNT, default=0, help="Threads.  [default: all cores]")
@click.option(
    "-H",
    "--shrinking-size",
    type=click.IntRange(1),
    default=20,
    help="MIRA skips a sentence after this many correct passes.  [default: 20]",
)
@click.option("-t", "--textmodel", is_flag=True, help="Also write MODEL.txt.")
@click.option("-C", "--convert", is_flag=True, help="Convert a text model to binary.")
def command(files: tuple[str, ...], textmodel: bool, convert: bool, **kwargs: Any) -> None:
    """Train the same model as CRF++, and write it in CRF++'s format.

    \b
    Examples:
      crf_learn -c 4 -f 2 template train.txt model
      crf_learn -C model.txt model
    """
    if len(files) != (2 if convert else 3):
        expected = "TEXTMODEL MODEL" if convert else "TEMPLATE TRAIN MODEL"
        raise click.UsageError(f"expected the files {expected}, but got {len(files)}")
    *inputs, model_path = files
    check_writable(model_path, inputs, MODEL_FILE)
    if convert:
        _convert_text_model(inputs[0], model_path)
        return
    if textmodel:
        check_writable(f"{model_path}.txt", inputs, MODEL_FILE)
    kwargs["thread"] = kwargs["thread"] or count_cores()
    _train_model(inputs[0], inputs[1], model_path, textmodel, CrfLearnOptions(**kwargs))


def _convert_text_model(text_path: str, model_path: str) -> None:
    data = Path(text_path).read_bytes()
    if not is_text_model(data):
        raise TaggerError(f"{text_path}: is not a text model; give one that crf_learn -t wrote")
    contents = decode_text(data, text_path)
    parse_stored_template(contents.templates, text_path)  # validates the template lines
    save_crfpp(contents, model_path)


def _train_model(
    template_path: str, data_path: str, model_path: str, as_text: bool, options: CrfLearnOptions
) -> None:
    ignore_output_errors()
    click.echo(BANNER)
    start_time = time.process_time()
    template = read_template(template_path)
    corpus, _ = read_corpus(data_path, ReadOptions(format="crf++"))
    plan = plan_crfpp_training(corpus, template, options)
    labels = plan.job.label_encoder.model_labels
    if len(labels) == 1:
        log_warning(f"there is only one label, {labels[0]!r}; it must be the last column")
    if not len(plan.plans.unary.retained):
        log_warning(
            "no U feature is left, so the model ignores the tokens; see -f and the template"
        )
    progress_counts = "".join(f"{count}.. " for count in range(100, len(corpus.lengths) + 1, 100))
    click.echo(
        f"reading training data: {progress_counts}\n"
        f"Done!{time.process_time() - start_time:.2f} s\n\n"
        f"Number of sentences: {len(corpus.lengths)}\n"
        f"Number of features:  {plan.layout.weight_count}\n"
        f"Number of thread(s): {options.thread}\n"
        f"Freq:                {options.freq}\n"
        f"eta:                 {options.eta:.5f}\n"
        f"C:                   {options.cost:.5f}\n"
        f"shrinking size:      {options.shrinking_size}"
    )
    start_time = time.process_time()
    weights = fit_crfpp_weights(plan, options, click.echo)
    signals.start_deferring()
    contents = assemble_crfpp_model(plan, weights, options)
    save_crfpp(contents, model_path)
    if as_text:
        save_crfpp(contents, f"{model_path}.txt", as_text=True)
    click.echo(f"\nDone!{time.process_time() - start_time:.2f} s\n")
