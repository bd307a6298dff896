"""`tagger cv`: cross-validation, grid search, suspect labels and the learning curve."""

from pathlib import Path
from statistics import stdev
from typing import Any

import click

from tagger.api.dataset import to_dataset
from tagger.api.encoder import resolve_encoder
from tagger.api.noisy import read_noisy_inputs
from tagger.api.training import cross_validate
from tagger.cli.option_groups import GroupedCommand, add_grouped_option
from tagger.cli.process import ignore_output_errors
from tagger.cli.read_options import add_read_options
from tagger.cli.train import train_and_save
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
from tagger.evaluation.layers import Evaluation, LayerScores, get_layer_scores
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.chunks import get_display_name
from tagger.io.files import HTML_FILE, MODEL_FILE, check_writable, open_atomic
from tagger.messages import log_info
from tagger.report.html_report import render_html_report
from tagger.report.labeling import format_curve, format_suspects
from tagger.report.summary import build_layer_tables
from tagger.report.text import Summary, TextTable, format_table, print_blocks, print_json
from tagger.training.cross_validation import (
    CrossValidationResult,
    CurvePoint,
    Trial,
    format_settings,
)
from tagger.training.extraction import LocalDataSource
from tagger.training.folds import get_metric_title
lazy from tagger.training.lexicon.lexicon import load_lexicon

_DEFAULT_SUSPECT_COUNT = 30
_CV_HEADING = "Cross-validation"
_OUTPUT_HEADING = "Output"


def _parse_grid(_context: object, _option: object, texts: tuple[str, ...]) -> dict[str, list[str]]:
    """Parse each `NAME=A,B,...` of --grid into the distinct values of each option."""
    grid: dict[str, list[str]] = {}
    for text in texts:
        name, _, value_list = text.partition("=")
        values = value_list.replace(",", " ").split()
        if not values:
            raise click.BadParameter(f"{text!r} has no values; write it as l2=0.1,0.3,1")
        name = name.strip(" -").lower().replace("-", "_")
        grid[name] = list(dict.fromkeys([*grid.get(name, ()), *values]))
    return grid


@click.command(
    "cv", cls=GroupedCommand, headings=(_CV_HEADING, _OUTPUT_HEADING, *TRAINING_HEADINGS)
)
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True), metavar="FILE...")
@add_grouped_option(
    _CV_HEADING,
    "--folds",
    type=click.IntRange(2),
    default=5,
    show_default=True,
    metavar="K",
    help="The number of folds.",
)
@add_grouped_option(
    _CV_HEADING,
    "--grid",
    multiple=True,
    callback=_parse_grid,
    metavar="NAME=A,B,...",
    help="Try these values of a training option. Repeat it to try every combination.",
)
@add_grouped_option(
    _OUTPUT_HEADING,
    "-m",
    "--model",
    "model_path",
    type=click.Path(),
    help="Train with the best settings on all the data, and write this model.",
)
@add_grouped_option(
    _CV_HEADING, "--errors", is_flag=True, help="List likely label errors, most likely first."
)
@add_grouped_option(
    _CV_HEADING,
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help=f"With --errors: print at most N.  [default: {_DEFAULT_SUSPECT_COUNT}; in JSON, all]",
)
@add_grouped_option(
    _CV_HEADING,
    "--curve",
    is_flag=True,
    help="Add a learning curve, to estimate whether more data would help.",
)
@add_grouped_option(
    _OUTPUT_HEADING, "--json", "as_json", is_flag=True, help="Write the results as JSON."
)
@add_grouped_option(
    _OUTPUT_HEADING, "--html", metavar="OUT", help="Also write a report as one web page."
)
@add_noisy_option(_CV_HEADING)
@add_training_options
@add_span_layers_option
@add_lexicon_option
@add_read_options
def command(
    files: tuple[str, ...],
    folds: int,
    grid: dict[str, list[str]],
    model_path: str | None,
    errors: bool,
    top: int | None,
    curve: bool,
    as_json: bool,
    html: str | None,
    noisy: tuple[str, ...],
    template: str | None,
    clusters: str | None,
    lexicon: str | None,
    vectors: str | None,
    encoder: str | None,
    encoder_cache: str | None,
    span_layers: int | None,
    options: dict[str, Any],
    reading: ReadOptions,
) -> None:
    """Cross-validate settings, and find wrong labels.

    Each fold is tagged by a model that was trained on the other folds.

    \b
    Examples:
      tagger cv train.txt --errors --curve --html report.html
      tagger cv train.txt --grid l2=0.1,0.3,1 --grid margin=0,3 -m best.model
    """
    if top and not errors:
        raise click.UsageError("--top needs --errors")
    files = files or ("-",)
    parsed_template, input_paths = load_template_and_inputs(
        template, *files, *noisy, clusters, lexicon, vectors
    )
    if html:
        check_writable(html, input_paths, HTML_FILE)
        if model_path and Path(model_path).resolve() == Path(html).resolve():
            raise TaggerError(f"{html}: is both the report and the model; choose another name")
    if model_path:
        check_writable(model_path, input_paths, MODEL_FILE)
        ignore_output_errors()
    train_options: dict[str, Any] = {"template": parsed_template, "clusters": clusters, **options}
    train_options["span_layers"] = span_layers
    data = to_dataset(files, None, reading)
    gold = LocalDataSource(data.corpus, data.schema)
    train_options["noisy"] = read_noisy_inputs(noisy, reading, gold)  # a pipe can be read only once
    train_options["lexicon"] = load_lexicon(lexicon, gold) if lexicon else None
    train_options["vectors"] = load_vectors_with_progress(vectors)
    loaded_encoder = resolve_encoder(encoder, encoder_cache, options.get("threads"))
    train_options["encoder"] = loaded_encoder
    if loaded_encoder:  # the final model reuses the states of the folds
        click.get_current_context().with_resource(loaded_encoder.cache_states())
    result = cross_validate(
        data, folds=folds, grid=grid, errors=errors, curve=curve, **train_options
    )
    best = result.best
    suspects = result.suspects or []
    metric = best.scores.primary_metric_name
    curve_points = [_serialize_curve_point(point) for point in result.curve or ()]
    if html:
        title = f"Cross-validation on {', '.join(map(get_display_name, files))}"
        if grid:
            title += f", with {format_settings(best.settings)}"
        summary = best.scores.to_json() | {"curve": curve_points}
        page = render_html_report(title, summary, best.scores, suspects=result.suspects)
        with open_atomic(html) as stream:
            stream.write(page)
    if as_json:
        trials = [{"settings": trial.settings, **_serialize_run(trial)} for trial in result.trials]
        output: Summary = {"measure": metric, "best": best.settings, "trials": trials}
        if curve:
            output["curve"] = curve_points
        if errors:
            output["suspects"] = [suspect.to_json() for suspect in suspects[:top]]
        print_json(output, indent=2)
    else:
        blocks = [format_suspects(suspects, top or _DEFAULT_SUSPECT_COUNT)] if errors else []
        blocks.append(format_table(_build_trial_table(result)))
        if grid:
            blocks.append(f"best: {format_settings(best.settings)}\n")
        if isinstance(best.scores, LayerScores):
            blocks += map(format_table, build_layer_tables(best.scores.to_json()))
        if curve:
            blocks.append(format_curve(curve_points, metric))
        print_blocks(blocks)
    if model_path:
        train_and_save(data, model_path, **train_options, **best.settings)
        log_info(f"wrote {model_path}, trained on all the data")


def _serialize_curve_point(point: CurvePoint) -> Summary:
    return {
        "share": point.share,
        "training_sentences": point.sentences,
        "training_tokens": point.tokens,
        **_serialize_run(point),
    }


def _serialize_run(run: Trial | CurvePoint) -> Summary:
    """Serialize the pooled metrics of `run`, and those of each fold."""
    folds = [_serialize_metrics(scores, run.scores) for scores in run.folds]
    return {**_serialize_metrics(run.scores, run.scores), "folds": folds}


def _serialize_metrics(scores: Evaluation, pooled: Evaluation) -> Summary:
    """Serialize `scores`, with span metrics for each layer that has spans in `pooled`."""
    pooled_layers = get_layer_scores(pooled)
    if isinstance(scores, LayerScores):
        layers = {name: _serialize_metrics(scores[name], pooled_layers[name]) for name in scores}
        return {"tokens": scores.tokens, "mean": scores.primary_metric, "layers": layers}
    metrics: Summary = {"tokens": scores.tokens, "accuracy": scores.accuracy}
    if pooled_layers[""].scheme:
        metrics |= {"precision": scores.precision, "recall": scores.recall, "f1": scores.f1}
    return metrics


def _build_trial_table(result: CrossValidationResult) -> TextTable:
    rows = []
    for settings, scores, folds in result.trials:
        fold_scores = [fold.primary_metric for fold in folds]
        values = [scores.primary_metric, stdev(fold_scores), min(fold_scores), max(fold_scores)]
        rows.append([format_settings(settings), *(f"{100 * value:.2f}" for value in values)])
    metric = get_metric_title(result.best.scores)
    return TextTable(["settings", metric, "sd of folds", "worst", "best"], rows)
