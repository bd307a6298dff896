"""The terminal view of a distillation report."""

import textwrap

from tagger.evaluation.diagnostics import format_count
from tagger.report.text import Summary, TextTable, format_table

_MODEL_TITLES = {"gold_only": "gold only", "teacher": "teacher", "student": "student"}
_NOTE_WIDTH = 100


def format_distillation_report(summary: Summary) -> list[str]:
    """Format the result of `DistillationReport.to_json` as blocks of lines."""
    held_out = summary["held_out"]
    source = "dev data" if held_out["source"] == "dev" else "a part of the gold data"
    sizes = [format_count(held_out["sentences"], "sentence")]
    sizes.append(format_count(held_out["tokens"], "token"))
    if held_out["spans"] is not None:
        sizes.append(format_count(held_out["spans"], "span"))
    measure = "F1" if summary["measure"] == "f1" else "accuracy"
    rows = [[title, *_format_model(summary[key])] for key, title in _MODEL_TITLES.items()]
    gain = summary["gain"]
    gain_line = f"student - gold only: {100 * gain['difference']:+z.2f} {measure}"
    if gain["interval"]:
        gain_line += f", 95% interval {_format_bounds(gain['interval'])}"
    return [
        f"held out: {source}; {', '.join(sizes)}\n",
        format_table(TextTable(["model", measure, "95% interval", "words/s"], rows)),
        f"{gain_line}\n",
        "".join(f"{textwrap.fill(note, _NOTE_WIDTH)}\n" for note in summary["notes"]),
    ]


def _format_model(model: Summary) -> list[str]:
    score = "-" if model["score"] is None else f"{100 * model['score']:.2f}"
    interval = _format_bounds(model["interval"]) if model["interval"] else "-"
    return [score, interval, f"{model['words_per_second']:,.0f}"]


def _format_bounds(bounds: list[float]) -> str:
    return " to ".join(f"{100 * bound:z.1f}" for bound in bounds)
