"""`tagger eval`: score predicted labels against gold ones."""

from types import SimpleNamespace as Options
from typing import Any

import click

from tagger.arrays.strings import to_text
from tagger.cli.encoder_options import add_encoder_options
from tagger.cli.read_options import add_read_options
from tagger.corpus.corpus import LabeledCorpus, RecordCorpus
from tagger.errors import TaggerError
from tagger.evaluation.inputs import (
    Evaluator,
    LayerOutput,
    remove_boundary_tokens,
)
from tagger.evaluation.layers import (
    Evaluation,
    LayerScores,
    get_layer_scores,
    get_layer_summaries,
    match_baseline_layers,
    select_layer_scores,
)
from tagger.evaluation.prediction_files import mark_nested_layers, read_aligned_predictions
from tagger.evaluation.scores import Scores
from tagger.formats.reading import read_corpus, read_tagged_files
from tagger.formats.schema.input_schema import InputSchema
from tagger.io.chunks import Paths, get_display_name, to_path_list
from tagger.io.files import HTML_FILE, check_writable, is_pipe, open_atomic
from tagger.labels.schemes import resolve_scheme_name
from tagger.messages import log_warning, suppress_messages
from tagger.report.conlleval import format_conlleval_report
from tagger.report.error_list import format_error_record, list_layer_errors
from tagger.report.summary import build_counts_table, format_text_report
from tagger.report.text import Summary, format_table, print_blocks, print_json
from tagger.tokenization.span_alignment import is_segmented

# Scoring files of predictions needs no model code.
lazy from tagger.api.encoder import configure_encoder
lazy from tagger.api.evaluation import evaluate_from_text, evaluate_layers, evaluate_on_texts
lazy from tagger.api.loading import load_any_model
lazy from tagger.model.model import Model
lazy from tagger.report.html_report import render_html_report


@click.command()
@click.argument("files", nargs=-1)
@click.option("-m", "--model", metavar="MODEL", help="Tag FILES, which hold gold labels.")
@click.option("--gold", metavar="FILE", help="The gold labels; FILES then hold the predictions.")
@click.option("--against", metavar="FILE", help="Compare with a second system's predictions.")
@click.option("--against-model", metavar="MODEL", help="With -m: compare with a second model.")
@click.option(
    "--scheme",
    metavar="NAME",
    help="iob1, iob2, ioe1, ioe2, bioes, bilou, bmes, io or none.  [default: from the gold labels]",
)
@click.option(
    "--outside-label",
    metavar="LABEL",
    help="The label of tokens outside spans.  [default: detected]",
)
@click.option(
    "--text",
    "from_text",
    is_flag=True,
    help="Start from the gold file's raw text, and score tokens, sentences and words too.",
)
@click.option("--layer", metavar="NAME", help="Report only this layer.  [default: all]")
@click.option("--strict", is_flag=True, help="Ill-formed spans do not count as spans.")
@click.option("--errors", is_flag=True, help="List the errors in context, with file and line.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with scores as fractions.")
@click.option("--html", metavar="OUT", help="Also write the report as one web page.")
@click.option("--conlleval", is_flag=True, help="Print the report of conlleval.pl.")
@click.option("-r", "--raw", is_flag=True, help="With --conlleval: every token is a chunk.")
@click.option("-o", "--outside", metavar="TAG", help="With --raw: TAG is not a chunk, like O.")
@click.option("-l", "--latex", is_flag=True, help="With --conlleval: print rows of a LaTeX table.")
@add_encoder_options()
@add_read_options
def command(**kwargs: Any) -> None:
    """Score predicted labels against gold ones.

    Without -m or --gold, the last two columns of labels in FILES (or in standard input) are the
    gold and the predicted ones; --label-column names other gold ones.

    \b
    Examples:
      tagger eval -m my.model test.txt --html report.html
      tagger tag -m my.model test.txt | tagger eval --errors
      tagger eval -m pos.model --text test.conllu
      tagger eval --gold test.txt new.txt --against old.txt
    """
    options = Options(**kwargs)
    _validate_options(options)
    model = None
    if options.model:
        model = load_any_model(options.model)
        model = configure_encoder(model, options.encoder, options.encoder_cache)
    evaluator = Evaluator(options.scheme, options.strict, not options.raw, options.outside_label)
    if model or options.gold:
        model_schema = model.get_schema_with_hints() if model else None
        gold_paths = options.files if model else [options.gold]
        gold, schema = read_corpus(gold_paths, options.reading, model_schema)
        if options.from_text and (not isinstance(gold, RecordCorpus) or is_segmented(gold)):
            _print_alignment_scores(gold, schema, model, options)
            return
        if isinstance(gold, RecordCorpus):
            _write_reports(*_score_texts(gold, schema, model, options), options)
            return
        if model:
            evaluation = evaluate_layers(model, gold, evaluator, _needs_summary(options))
        else:
            evaluation = _score_file(options.files, gold, schema, options, evaluator)
    else:
        gold, schema, evaluation = _score_columns(options, evaluator)
    if isinstance(evaluation, Scores) and not schema.layers:  # the baseline gets the same scheme
        evaluator = evaluator._replace(scheme=evaluation.scheme or "none")
    _write_reports(evaluation, _score_baseline(gold, schema, options, evaluator), options)


def _needs_summary(options: Options) -> bool:
    """Return whether any requested output shows the metrics of `Scores.to_json`."""
    return bool(options.html or options.as_json or not (options.errors or options.conlleval))


def _validate_options(options: Options) -> None:
    """Reject conflicting options, an unknown scheme or an unwritable --html, before any reading."""
    has_baseline = options.against or options.against_model
    has_gold_source = options.model or options.gold
    data_paths = [*to_path_list(options.files), *filter(None, [options.gold, options.against])]
    needs_conlleval = options.raw or options.latex
    conflicts = {
        "give -m or --gold, not both": options.model and options.gold,
        "give --against or --against-model, not both": options.against and options.against_model,
        "--encoder and --encoder-cache need -m": (
            (options.encoder or options.encoder_cache) and not options.model
        ),
        "--against-model needs -m": options.against_model and not options.model,
        "--against-model reads the gold labels twice; give files, not a pipe": (
            options.against_model and any(map(is_pipe, data_paths))
        ),
        "only one of the inputs can be standard input": data_paths.count("-") > 1,
        "--columns needs -m or --gold": options.reading.columns is not None and not has_gold_source,
        "--text needs -m or --gold": options.from_text and not has_gold_source,
        "--raw and --latex need --conlleval": needs_conlleval and not options.conlleval,
        "-o names a tag, and needs --conlleval --raw": options.outside and not options.raw,
        "--conlleval cannot go with --json or --errors": (
            options.conlleval and (options.as_json or options.errors)
        ),
        "a comparison shows only in the report, --json or --html": (
            has_baseline and not _needs_summary(options)
        ),
    }
    for message, is_conflict in conflicts.items():
        if is_conflict:
            raise click.UsageError(message)
    if options.html:
        model_paths = filter(None, [options.model, options.against_model])
        check_writable(options.html, [*data_paths, *model_paths], HTML_FILE)
    resolve_scheme_name(options.scheme or "none")


def _score_file(
    paths: Paths, gold: LabeledCorpus, schema: InputSchema, options: Options, evaluator: Evaluator
) -> Evaluation:
    gold, _ = remove_boundary_tokens(gold)
    schema = mark_nested_layers(schema, gold.layers, gold.lengths)
    outputs = read_aligned_predictions(paths, gold, schema, options.reading)
    predictions = {name: output.labels for name, output in outputs.items()}
    schema = mark_nested_layers(schema, predictions, gold.lengths)
    return evaluator.score_layers(gold, schema, outputs)


def _score_columns(
    options: Options, evaluator: Evaluator
) -> tuple[LabeledCorpus, InputSchema, Evaluation]:
    """Score files that hold both the gold and the predicted labels."""
    read_options = options.reading
    if options.conlleval and not (read_options.format or options.layer):
        read_options = read_options._replace(format="crf++")
    gold, predictions, schema = read_tagged_files(options.files, read_options)
    for labels in (gold.layers, predictions):
        schema = mark_nested_layers(schema, labels, gold.lengths)
    gold, retained_tokens = remove_boundary_tokens(gold)
    outputs = {
        name: LayerOutput(labels.take(retained_tokens)) for name, labels in predictions.items()
    }
    return gold, schema, evaluator.score_layers(gold, schema, outputs)


def _score_baseline(
    gold: LabeledCorpus, schema: InputSchema, options: Options, evaluator: Evaluator
) -> Evaluation | None:
    """Score --against or --against-model, if given."""
    if options.against_model:
        model = load_any_model(options.against_model)
        gold, _ = read_corpus(options.files, options.reading, model.get_schema_with_hints())
        return evaluate_layers(model, gold, evaluator, bool(options.html))
    if options.against:
        if not (options.model or options.gold or schema.layers):  # its labels are the last column
            default_schema = InputSchema.create_default(len(gold.columns))
            return _score_file(options.against, gold, default_schema, options, evaluator)
        return _score_file(options.against, gold, schema, options, evaluator)
    return None


def _load_system(
    model: Model | None, paths: Paths, schema: InputSchema, options: Options
) -> Model | LabeledCorpus:
    """Return `model` with the requested tokenizer, or else the predictions in `paths`."""
    if model:
        return model.with_tokenizer(options.reading.tokenizer)
    with suppress_messages():
        return read_corpus(paths, options.reading._replace(predictions=True), schema)[0]


def _score_texts(
    gold: RecordCorpus, schema: InputSchema, model: Model | None, options: Options
) -> tuple[Scores, Scores | None]:
    """Score the character spans of the system, and of the baseline if there is one."""
    systems = [_load_system(model, options.files, schema, options)]
    if options.against or options.against_model:
        baseline_model = load_any_model(options.against_model) if options.against_model else None
        systems.append(_load_system(baseline_model, options.against, schema, options))
    results = evaluate_on_texts(gold, systems, _needs_summary(options))
    return results[0], results[1] if len(results) > 1 else None


def _print_alignment_scores(
    gold: LabeledCorpus, schema: InputSchema, model: Model | None, options: Options
) -> None:
    """Print the token, sentence and word scores of --text."""
    has_baseline = options.against or options.against_model
    if options.errors or options.html or options.conlleval or options.layer or has_baseline:
        raise click.UsageError("--text gives only the table of scores, or --json")
    system = _load_system(model, options.files, schema, options)
    counts_by_unit = evaluate_from_text(gold, system, schema)
    summary = {unit: counts.to_json() for unit, counts in counts_by_unit.items()}
    if options.as_json:
        print_json(summary)
    else:
        print_blocks([format_table(build_counts_table("from raw text", summary))])


def _write_reports(evaluation: Evaluation, baseline: Evaluation | None, options: Options) -> None:
    """Write the HTML page if requested, and print the selected report."""
    if options.layer:
        evaluation = select_layer_scores(evaluation, options.layer)
    if options.conlleval:
        _validate_conlleval(evaluation, options.raw)
    summary = evaluation.to_json() if _needs_summary(options) else {}
    if baseline:
        baseline_name = get_display_name(options.against or options.against_model)
        for name, baseline_scores in match_baseline_layers(evaluation, baseline).items():
            comparison = get_layer_scores(evaluation)[name].compare_with(baseline_scores)
            layer_summary = get_layer_summaries(summary)[name]
            layer_summary["comparison"] = {"against": baseline_name, **comparison}
    if options.html:
        _write_html(summary, evaluation, baseline, options)
    if options.conlleval and isinstance(evaluation, Scores):
        report = format_conlleval_report(evaluation, options.raw, options.outside, options.latex)
        print_blocks([to_text(report)], errors="surrogateescape")
    elif options.as_json:
        if options.errors:
            summary["errors"] = list_layer_errors(evaluation)
        print_json(summary)
    elif options.errors:
        print_blocks([*map(format_error_record, list_layer_errors(evaluation)), ""])
    else:
        print_blocks([format_text_report(summary)])


def _validate_conlleval(evaluation: Evaluation, is_raw: bool) -> None:
    if isinstance(evaluation, LayerScores):
        raise TaggerError(
            f"--conlleval reports one layer; add --layer with one of {', '.join(evaluation)}"
        )
    if not (evaluation.scheme or is_raw):
        log_warning("the labels mark no spans; give --raw to score each token as a chunk")


def _write_html(
    summary: Summary, evaluation: Evaluation, baseline: Evaluation | None, options: Options
) -> None:
    file_names = ", ".join(map(get_display_name, to_path_list(options.files)))
    system_name = options.model or file_names
    title = f"Evaluation of {system_name}"
    if options.model:
        title += f" on {file_names}"
    with open_atomic(options.html) as stream:
        stream.write(render_html_report(title, summary, evaluation, baseline, system_name))
