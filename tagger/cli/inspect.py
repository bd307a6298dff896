"""`tagger inspect`: print a model's training record, template and largest weights."""

from collections.abc import Iterator
from itertools import zip_longest

import click

from tagger.api.loading import load_any_model
from tagger.corpus.layers import LayerRole
from tagger.model.inspection import HIDDEN_NAME, inspect_model
from tagger.report.text import (
    Summary,
    TextTable,
    format_key_values,
    format_table,
    print_blocks,
    print_json,
)


@click.command("inspect")
@click.argument("path", type=click.Path(), metavar="MODEL")
@click.option(
    "--top",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    metavar="N",
    help="The maximum length of each list of weights.",
)
@click.option("--label", metavar="L", help="Show only the weights of this label.")
@click.option("--layer", metavar="NAME", help="Show only this layer.  [default: all]")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(path: str, top: int, label: str | None, layer: str | None, as_json: bool) -> None:
    """Show how a model was trained, its template and its largest weights.

    \b
    Examples:
      tagger inspect ner.model
      tagger inspect ner.model --label B-PER --top 30
    """
    report = inspect_model(load_any_model(path), top, label, layer)
    if as_json:
        print_json(report, indent=2)
        return
    if "layers" not in report:
        print_blocks(_format_layer(report))
        return
    blocks = [format_key_values([("layers", ", then ".join(report["order"]))])]
    for name, layer_report in report["layers"].items():
        blocks += [f"== layer {name} ==\n", *_format_layer(layer_report)]
    print_blocks(blocks)


def _format_layer(report: Summary) -> list[str]:
    """Format the overview, the template and the weight tables of one layer."""
    if lemmatizer := report.get("lemmatizer"):
        properties = [*_list_input_properties(report), *_list_lemma_properties(lemmatizer)]
        scripts = "".join(f"  {script}\n" for script in lemmatizer["frequent_scripts"])
        return [format_key_values(properties), f"frequent scripts, with * for the stem\n{scripts}"]
    properties = [*_list_input_properties(report), *_list_properties(report)]
    template = "template\n" + "".join(f"  {line}\n" for line in report["template"])
    tables = [format_table(table) for table in _build_weight_tables(report) if table.rows]
    return [format_key_values(properties), template, *tables]


def _list_input_properties(report: Summary) -> Iterator[tuple[str, str]]:
    """Yield the heading and the value of each overview row that all kinds of layer have."""
    for name, value in report["training"].items():
        if value is not None and name not in ("features", "weights"):
            yield name.replace("lexicon", "lexicon fit"), _format_training_value(value)
    input_columns = ", ".join(map(str, report["input_columns"]))
    label_columns = ", ".join(map(str, report["label_columns"]))
    source = "nested spans" if report.get("role") == LayerRole.NESTED_SPANS else label_columns
    yield "columns", f"reads {input_columns}; labels from {source}"
    if report.get("reads_layers"):
        yield "reads layers", ", ".join(report["reads_layers"])
    yield "tokenizer", report["tokenizer"]


def _list_lemma_properties(lemmatizer: Summary) -> Iterator[tuple[str, str]]:
    yield "dictionary", f"{lemmatizer['forms']:,} forms, {lemmatizer['readings']:,} readings"
    if lemmatizer["lexicon_forms"]:
        yield "lexicon", f"{lemmatizer['lexicon_forms']:,} forms"
    if lemmatizer["marker"]:
        yield "marker", f"{lemmatizer['marker']} marks boundaries inside lemmas"
    yield "size", f"{lemmatizer['scripts']:,} edit scripts, {lemmatizer['weights']:,} weights"


def _list_properties(report: Summary) -> Iterator[tuple[str, str]]:
    """Yield the other overview rows of a layer of tags or spans."""
    yield "labels", f"{len(report['labels'])}: {' '.join(report['labels'])}"
    if scheme := report["scheme"]:
        model_scheme = report["inner_scheme"]
        if model_scheme != scheme:
            scheme += f"; {model_scheme} inside the model and in the tables below"
        yield "scheme", scheme
    if components := report["label_parts"]:
        yield "label parts", f"{len(components)}, which have the weights below"
    if vectors := report["vectors"]:
        yield "vectors", f"{vectors['words']:,} words, {vectors['dimensions']} dimensions"
    if lexicon := report["lexicon"]:
        yield "lexicon", f"{lexicon['forms']:,} forms, whose readings add to the labels' scores"
    if encoder := report["encoder"]:
        revision = f" at revision {encoder['revision']}" if encoder["revision"] else ""
        layers = ", ".join(map(str, encoder["layers"]))
        yield "encoder", f"{encoder['name']}{revision}, layers {layers}"
    if report["temperature"] not in (None, 1):
        yield "temperature", f"{report['temperature']:g}"
    feature_count, weight_count = report["feature_count"], report["weight_count"]
    yield "size", f"{feature_count:,} features, {weight_count:,} non-zero weights"
    if hidden_count := report["hidden_feature_count"]:
        description = f"{hidden_count:,} rare features have no stored name; shown as {HIDDEN_NAME}"
        yield "hidden", description
    for name, size in report["resources"].items():
        yield "resource", f"{name}: {size['lines']:,} lines, {size['bytes']:,} bytes"


def _format_training_value(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{key.replace('_', '-')}={item}" for key, item in value.items())
    return f"{value:.8g}" if isinstance(value, float) else str(value)


def _build_weight_tables(report: Summary) -> Iterator[TextTable]:
    """Yield a table for each label, one of transitions, and one of any sentence boundary scores."""
    for label, entries_by_sign in report["features"].items():
        yield _build_signed_table(
            [f"for {label}", f"against {label}"], entries_by_sign, "{feature}"
        )
    header = ["likely transitions", "unlikely transitions"]
    yield _build_signed_table(header, report["transitions"], "{from} -> {to}  ({feature})")
    if boundary_scores := report["ends"]:
        start_scores, end_scores = boundary_scores["start"], boundary_scores["end"]
        rows = [
            [label, f"{start_scores[label]:+.3f}", f"{end_scores[label]:+.3f}"]
            for label in start_scores
        ]
        yield TextTable(["label", "start", "end"], rows)


def _build_signed_table(
    header: list[str], entries_by_sign: Summary, entry_format: str
) -> TextTable:
    """Build a table with one column of positive weights and one of negative weights."""
    columns = [
        [f"{entry['weight']:+8.3f}  {entry_format.format_map(entry)}" for entry in entries]
        for entries in entries_by_sign.values()
    ]
    rows = [list(row) for row in zip_longest(*columns, fillvalue="")]
    return TextTable(header, rows, name_column_count=2)
