"""The report as one self-contained HTML page, which its scripts render from embedded JSON."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from string import Template
from typing import Any

from tagger.evaluation.label_errors import Suspect
from tagger.evaluation.layers import (
    Evaluation,
    get_layer_scores,
    get_layer_summaries,
    match_baseline_layers,
)
from tagger.evaluation.match_counts import MatchCounts
from tagger.evaluation.scores import Scores
from tagger.report.error_sentences import serialize_error_sentences
from tagger.report.labeling import build_curve_table, format_evidence, summarize_curve
from tagger.report.summary import (
    UNTYPED,
    build_field_tables,
    build_layer_tables,
    build_overview,
    build_tables,
)
from tagger.report.text import Summary, TextTable

# In dependency order.
_SCRIPTS = (
    "elements.js",
    "charts.js",
    "sentences.js",
    "spans.js",
    "lists.js",
    "errors.js",
    "labeling.js",
    "page.js",
)
_SURROGATE = re.compile("[\ud800-\udfff]")  # represents an undecoded byte


def render_html_report(
    title: str,
    summary: Summary,
    evaluation: Evaluation,
    baseline: Evaluation | None = None,
    system_name: str = "",
    suspects: Sequence[Suspect] | Mapping[str, Sequence[Suspect]] | None = None,
) -> bytes:
    """Render the page, which shows one layer at a time.

    With a `baseline`, the "comparison" of each compared layer's summary must hold its name.
    `suspects` are by layer name; a list belongs to the first layer.
    """
    scores_by_name = get_layer_scores(evaluation)
    baselines = match_baseline_layers(evaluation, baseline) if baseline else {}
    if not isinstance(suspects, Mapping):
        suspects = {} if suspects is None else {next(iter(scores_by_name)): suspects}
    layers = []
    for name, layer_summary in get_layer_summaries(summary).items():
        scores = scores_by_name[name]
        layer = _serialize_layer(layer_summary, scores, baselines.get(name), system_name)
        if name in suspects:
            ranked_suspects = enumerate(suspects[name], 1)
            layer["suspects"] = [_serialize_suspect(item, rank) for rank, item in ranked_suspects]
        layers.append({"name": name, **layer})
    data: dict[str, Any] = {"title": title, "layers": layers}
    if "layers" in summary:
        data["tables"] = [table.to_json() for table in build_layer_tables(summary)]
    if summary.get("curve"):
        data["curve"] = _serialize_curve(summary["curve"], evaluation.primary_metric_name)
    embedded_json = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    # With "<" escaped, the data cannot close its script element.
    embedded_json = _SURROGATE.sub("\ufffd", embedded_json).replace("<", "\\u003c")
    page = Template(_read_resource("page.html")).substitute(
        style=_read_resource("page.css"),
        data=embedded_json,
        script="\n".join(map(_read_resource, _SCRIPTS)),
    )
    return page.encode()


def _serialize_layer(
    summary: Summary, scores: Scores, baseline: Scores | None, system_name: str
) -> dict[str, Any]:
    """Serialize the scores and the errors of one layer. Lemmas get no data by label."""
    tables = [*build_field_tables(summary), *build_tables(summary)]
    data = {
        "overview": list(build_overview(summary)),
        "tables": [table.to_json() for table in tables],
        "calibration": summary.get("calibration", {}),
        "confusions": [] if scores.is_lemma else scores.confusions,
        "correct": [(name, row["correct"]) for name, row in summary.get("labels", {}).items()],
        **serialize_error_sentences([scores, baseline] if baseline else [scores]),
    }
    if baseline:
        table = None if scores.is_lemma else _build_comparison_table(scores, baseline).to_json()
        names = [system_name, summary["comparison"]["against"]]
        data["comparison"] = {"names": names, "table": table}
    return data


def _read_resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _serialize_suspect(suspect: Suspect, rank: int) -> dict[str, Any]:
    return {
        "place": suspect.place,
        "file": suspect.file,
        "before": suspect.before,
        "words": suspect.words,
        "after": suspect.after,
        "gold": suspect.gold,
        "suggested": suspect.suggested,
        "rank": rank,
        "evidence": format_evidence(suspect),
    }


def _serialize_curve(curve: list[Summary], metric: str) -> dict[str, Any]:
    return {
        "points": [(point["training_tokens"], 100 * point[metric]) for point in curve],
        "measure": metric.replace("f1", "F1"),
        "table": build_curve_table(curve, metric).to_json(),
        "verdict": summarize_curve(curve, metric),
    }


def _build_comparison_table(system: Scores, baseline: Scores) -> TextTable:
    """Tabulate the F1 of `system` (A) and `baseline` (B) by span type, or else by label."""
    system_counts = system.by_type if system.scheme else system.by_label
    baseline_counts = baseline.by_type if baseline.scheme else baseline.by_label
    rows = []
    for name in sorted(system_counts | baseline_counts):
        a = system_counts.get(name, MatchCounts(0, 0, 0))
        b = baseline_counts.get(name, MatchCounts(0, 0, 0))
        difference = f"{100 * (a.f1 - b.f1):+.2f}"
        rows.append([name or UNTYPED, f"{a.f1:.2%}", f"{b.f1:.2%}", difference, f"{a.gold:,}"])
    title = "span type" if system.scheme else "label"
    return TextTable([title, "F1 of A", "F1 of B", "A \u2212 B", "gold"], rows)
