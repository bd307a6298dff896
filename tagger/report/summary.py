"""The overview and the score tables of an evaluation, built from `Scores.to_json`."""

from collections.abc import Iterator

from tagger.evaluation.diagnostics import format_count
from tagger.report.text import Summary, TextTable, format_key_values, format_table

MAX_CONFUSIONS = 10
SIGNIFICANCE_LEVEL = 0.05
UNTYPED = "(untyped)"


def format_text_report(summary: Summary) -> str:
    """Format the report. The overview comes last, so that it stays on the screen."""
    if "layers" in summary:
        sections = [
            f"== layer {name} ==\n\n{format_text_report(layer_summary)}"
            for name, layer_summary in summary["layers"].items()
        ]
        tables = build_layer_tables(summary)[::-1]
        return "\n".join([*sections, "== all layers ==\n", *map(format_table, tables)])
    tables = [*build_tables(summary), *reversed(build_field_tables(summary))]
    return "\n".join([*map(format_table, tables), format_key_values(build_overview(summary))])


def build_overview(summary: Summary) -> Iterator[tuple[str, str]]:
    """Yield the main results as `(key, text)` pairs."""
    tokens = format_count(summary["tokens"], "token")
    sentences = format_count(summary["sentences"], "sentence")
    yield "scored", f"{tokens} in {sentences}"
    interval = _format_interval(summary["interval"])
    accuracy = f"{_format_percent(summary['accuracy'])} of tokens"
    if not summary["scheme"]:
        accuracy += interval
    yield "accuracy", f"{accuracy}, {_format_percent(summary['sentence_accuracy'])} of sentences"
    if summary["scheme"]:
        precision = _format_percent(summary["precision"])
        recall = _format_percent(summary["recall"])
        f1 = _format_percent(summary["f1"])
        mode = "strict" if summary["strict"] else "lenient"
        yield "span F1", f"{f1}{interval}, precision {precision}, recall {recall}"
        yield "spans", f"{_format_counts(summary['spans'])} ({summary['scheme']}, {mode})"
        yield "span errors", _format_counts(summary["span_errors"])
        if any(summary["ill_formed"].values()):
            yield "ill-formed", f"label transitions: {_format_counts(summary['ill_formed'])}"
    if calibration := summary.get("calibration"):
        errors = [f"{result['error']:.3f} for {unit}" for unit, result in calibration.items()]
        yield "calibration", f"expected error {', '.join(errors)}"
    if comparison := summary.get("comparison"):
        metric = "F1" if summary["scheme"] else "accuracy"
        baseline_score = _format_percent(comparison["other_score"])
        yield "against", f"{comparison['against']}: {metric} {baseline_score}"
        yield "difference", _format_difference(comparison)


def _format_difference(comparison: Summary) -> str:
    difference = f"{100 * comparison['difference']:+.2f}{_format_interval(comparison['interval'])}"
    p_value = comparison["p_value"]
    conclusion = "significant" if p_value < SIGNIFICANCE_LEVEL else "not significant"
    return f"{difference}, p = {p_value:.4f}: {conclusion} at {SIGNIFICANCE_LEVEL}"


def build_tables(summary: Summary) -> list[TextTable]:
    """Build the non-empty tables of span types, labels, seen and unseen words, and confusions."""
    confusion_rows = [
        [confusion["gold"], confusion["predicted"], f"{confusion['count']:,}"]
        for confusion in summary.get("confusions", [])[:MAX_CONFUSIONS]
    ]
    tables = [
        build_counts_table("span type", summary.get("types", {})),
        build_counts_table("label", summary.get("labels", {})),
        _build_vocabulary_table(summary),
        TextTable(["gold", "mistaken for", "tokens"], confusion_rows, name_column_count=2),
    ]
    return [table for table in tables if table.rows]


def build_layer_tables(summary: Summary) -> list[TextTable]:
    """Build the table of layers, and that of their fields unless each field is a layer."""
    has_other_fields = summary["fields"].keys() - summary["layers"].keys()
    return [build_layer_table(summary), *(build_field_tables(summary) if has_other_fields else ())]


def build_layer_table(summary: Summary) -> TextTable:
    """Build a table with the primary metric of each layer of a `LayerScores.to_json` summary."""
    rows = []
    for name, layer in summary["layers"].items():
        key = "f1" if layer["scheme"] else "accuracy"
        row = {"layer": name, "measure": key.replace("f1", "span F1")}
        row["score"] = _format_percent(layer[key])
        if unseen := layer.get("unseen"):
            score = unseen.get("spans", unseen)[key]
            row["unseen words"] = _format_percent(score) if unseen["tokens"] else "-"
        if comparison := layer.get("comparison"):
            row["against"] = _format_percent(comparison["other_score"])
            row["difference"] = f"{100 * comparison['difference']:+.2f}"
            row["p"] = f"{comparison['p_value']:.4f}"
        rows.append(row)
    header = list(dict.fromkeys(key for row in rows for key in row))
    return TextTable(header, [[row.get(key, "-") for key in header] for row in rows], 2)


def build_field_tables(summary: Summary) -> list[TextTable]:
    """Build the non-empty tables of the fields of the labels, and of morphological features."""
    field_rows = [
        [name, _format_percent(field["accuracy"]), f"{field['errors']:,}"]
        for name, field in summary.get("fields", {}).items()
    ]
    features = sorted(summary.get("features", {}).items(), key=lambda item: -item[1]["errors"])
    feature_table = build_counts_table("feature", dict(features))
    feature_table.header.append("errors")
    for row, (_, counts) in zip(feature_table.rows, features, strict=True):
        row.append(f"{counts['errors']:,}")
    tables = [TextTable(["field", "accuracy", "errors"], field_rows), feature_table]
    return [table for table in tables if table.rows]


def build_counts_table(title: str, counts_by_name: Summary) -> TextTable:
    """Build a table with a row for each serialized `MatchCounts` in `counts_by_name`."""
    rows = []
    for name, counts in counts_by_name.items():
        ratios = [_format_percent(counts[key]) for key in ("precision", "recall", "f1")]
        rows.append([name or UNTYPED, *ratios, f"{counts['gold']:,}", f"{counts['predicted']:,}"])
    return TextTable([title, "precision", "recall", "F1", "gold", "predicted"], rows)


def _build_vocabulary_table(summary: Summary) -> TextTable:
    rows = []
    for name in ("seen", "unseen"):
        group = summary.get(name)
        if not group or not group["tokens"]:
            continue
        row = [name, f"{group['tokens']:,}", _format_percent(group["accuracy"])]
        if spans := group.get("spans"):
            row += [f"{spans['gold']:,}", _format_percent(spans["f1"])]
        rows.append(row)
    span_columns = ["gold spans", "F1"] if summary["scheme"] else []
    return TextTable(["words", "tokens", "accuracy", *span_columns], rows)


def _format_percent(fraction: float) -> str:
    return f"{100 * fraction:.2f}%"


def _format_interval(bounds: list[float] | None) -> str:
    return f" (95% interval {100 * bounds[0]:.2f} to {100 * bounds[1]:.2f})" if bounds else ""


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())
