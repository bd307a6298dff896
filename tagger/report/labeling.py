"""Text formatting of suspect labels and of the learning curve."""

from collections.abc import Sequence
from statistics import mean, stdev

from tagger.errors import escape_control_characters
from tagger.evaluation.label_errors import Suspect
from tagger.report.text import Summary, TextTable, format_table

_BAR_WIDTH = 30  # characters, for a score of 100
_MIN_STANDARD_ERRORS = 2  # for the folds' mean gain to count as clear


def format_suspects(suspects: Sequence[Suspect], max_count: int) -> str:
    """Format the first `max_count` of `suspects`, one per line, under a heading."""
    if not suspects:
        return "no suspect labels: the held-out predictions agree with all of them\n"
    shown_count = min(max_count, len(suspects))
    heading = f"suspect labels, likeliest first: {shown_count:,} of {len(suspects):,}"
    if shown_count < len(suspects):
        heading += " (--top N shows more)"
    lines = [heading]
    for suspect in suspects[:max_count]:
        labels = f"gold: {' '.join(suspect.gold)}  suggested: {' '.join(suspect.suggested)}"
        lines.append(f"{suspect.place}: {suspect.context}  {labels}  ({format_evidence(suspect)})")
    return "".join(f"{escape_control_characters(line)}\n" for line in lines)


def format_evidence(suspect: Suspect) -> str:
    """Format the probability and the occurrence counts that rank `suspect`."""
    text = f"probability {suspect.probability:.3f}"
    if suspect.as_gold or suspect.as_suggested:
        text += f"; elsewhere {suspect.as_suggested:,} as suggested, {suspect.as_gold:,} as gold"
    return text


def build_curve_table(curve: Sequence[Summary], metric: str) -> TextTable:
    """Build a table of `metric` at each point of `curve`, the JSON list of `tagger cv --curve`."""
    rows = []
    for previous, point in zip([None, *curve], curve, strict=False):
        gain = f"{100 * (point[metric] - previous[metric]):+.2f}" if previous else ""
        sizes = [f"{point['training_sentences']:,}", f"{point['training_tokens']:,}"]
        rows.append([f"{point['share']:.0%}", *sizes, f"{100 * point[metric]:.2f}", gain])
    header = ["data", "sentences", "tokens", metric.replace("f1", "F1"), "gain"]
    return TextTable(header, rows, 0)


def summarize_curve(curve: Sequence[Summary], metric: str) -> str:
    """State whether the last doubling of the training data clearly improved `metric`."""
    if len(curve) < 2:
        return "There is too little data to train on a part of it; label more."
    half, full = curve[-2:]
    fold_pairs = zip(half["folds"], full["folds"], strict=True)
    gains = [100 * (after[metric] - before[metric]) for before, after in fold_pairs]
    text = f"The last doubling of the data gave {100 * (full[metric] - half[metric]):+.2f}"
    text += f" ({min(gains):+.2f} to {max(gains):+.2f} in the folds)"
    standard_error = stdev(gains) / len(gains) ** 0.5
    if mean(gains) > _MIN_STANDARD_ERRORS * standard_error:
        return f"{text}: more labels should help."
    return f"{text}: no clear gain."


def format_curve(curve: Sequence[Summary], metric: str) -> str:
    """Format `curve` as a table with a bar chart, followed by its conclusion."""
    header, *rows = format_table(build_curve_table(curve, metric)).splitlines()
    bars = ["#" * round(_BAR_WIDTH * point[metric]) for point in curve]
    lines = [f"{row}  {bar}".rstrip() for row, bar in zip(rows, bars, strict=True)]
    return "\n".join([header, *lines, summarize_curve(curve, metric), ""])
