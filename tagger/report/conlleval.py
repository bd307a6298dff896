"""The report of conlleval.pl, byte for byte."""

from tagger.arrays.strings import to_bytes
from tagger.evaluation.match_counts import MatchCounts
from tagger.evaluation.scores import Scores
from tagger.labels.schemes import OUTSIDE

_LATEX_HEADER = rb"        & Precision &  Recall  & F$_{\beta=1} \\\hline"
_LATEX_ROW = rb"%-7s &  %6.2f\%% & %6.2f\%% & %6.2f \\"
_TOTALS_LINE = b"processed %d tokens with %d phrases; found: %d phrases; correct: %d."
_RATIOS = b"precision: %6.2f%%; recall: %6.2f%%; FB1: %6.2f"


def format_conlleval_report(scores: Scores, raw: bool, outside: str | None, latex: bool) -> bytes:
    """Format `scores`. With `raw`, every token is a chunk unless its label is `O` or `outside`."""
    correct_count = int(scores.correct.sum())
    if raw:
        outside_labels = {OUTSIDE, outside}
        counts_by_name = {
            label: counts
            for label, counts in scores.by_label.items()
            if label not in outside_labels
        }
        for gold, predicted, count in scores.confusions:
            if {gold, predicted} == outside_labels:
                correct_count += count
    else:
        counts_by_name = scores.by_type if scores.scheme else {}
    total = MatchCounts(
        sum(counts.gold for counts in counts_by_name.values()),
        sum(counts.predicted for counts in counts_by_name.values()),
        sum(counts.correct for counts in counts_by_name.values()),
    )
    # Names are sorted and padded as bytes, as in Perl.
    rows = sorted((to_bytes(name), counts) for name, counts in counts_by_name.items())
    if latex:
        lines = [_LATEX_HEADER]
        lines += [_LATEX_ROW % (name, *_compute_percentages(counts)) for name, counts in rows]
        lines[-1] += rb"\hline"
        lines.append(_LATEX_ROW % (b"Overall", *_compute_percentages(total)) + rb"\hline")
    else:
        accuracy = 100 * correct_count / scores.tokens
        lines = [
            _TOTALS_LINE % (scores.tokens, *total),
            b"accuracy: %6.2f%%; " % accuracy + _RATIOS % _compute_percentages(total),
        ]
        for name, counts in rows:
            ratios = _RATIOS % _compute_percentages(counts)
            lines.append(b"%17s: %s  %d" % (name, ratios, counts.predicted))
    return b"\n".join(lines) + b"\n"


def _compute_percentages(counts: MatchCounts) -> tuple[float, float, float]:
    """Compute precision, recall and F1 in conlleval's operation order, which affects rounding."""
    precision = 100 * counts.correct / max(counts.predicted, 1)
    recall = 100 * counts.correct / max(counts.gold, 1)
    return precision, recall, 2 * precision * recall / (precision + recall or 1)
