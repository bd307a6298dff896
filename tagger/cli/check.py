"""`tagger check`: summarize labelled files, and list probable errors in them."""

from collections import Counter
from dataclasses import replace
from typing import Any

import click
import numpy as np

from tagger.cli.read_options import add_read_options
from tagger.corpus.column import Column
from tagger.corpus.corpus import LabeledCorpus
from tagger.corpus.layers import LayerRole
from tagger.evaluation.diagnostics import format_corpus_summary, summarize_corpus
from tagger.formats.reading import read_corpus
from tagger.formats.schema.input_schema import InputSchema, ReadOptions
from tagger.labels.dialect import STANDARD_DIALECT
from tagger.labels.scheme_selection import detect_spans_or_fields
from tagger.labels.schemes import resolve_scheme_name
from tagger.messages import suppress_messages
from tagger.report.text import format_key_values, print_blocks, print_json

# Only --template needs the training code, which is slow to import.
lazy from tagger.training.extraction import LocalDataSource
lazy from tagger.training.job import plan_job
lazy from tagger.training.planning import plan_training

_LAYER_ROWS = ("labels", "scheme", "spans", "problems")  # the other rows describe the files


@click.command("check")
@click.argument("files", nargs=-1)
@click.option(
    "-t",
    "--template",
    metavar="FILE|PRESET",
    help="Also count each template line's features and weights, and the memory for training.",
)
@click.option("--scheme", metavar="NAME", help="The span scheme, or none.  [default: detected]")
@click.option(
    "--outside-label",
    metavar="LABEL",
    help="The label of tokens outside spans.  [default: detected]",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@add_read_options
def command(
    files: tuple[str, ...],
    template: str | None,
    scheme: str | None,
    outside_label: str | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Summarise labelled files, and list probable errors in them.

    The exit status is non-zero only if the files cannot be read.

    \b
    Example:
      tagger check train.txt -t ner
    """
    if as_json and template:
        raise click.UsageError("-t cannot go with --json")
    # A run of empty records is listed among the problems, instead of being an error.
    read_options = reading._replace(empty_records=reading.empty_records or "keep")
    corpus, schema = read_corpus(files, read_options)
    requested_scheme = None
    if scheme:
        requested_scheme = resolve_scheme_name(scheme) or "none"
    options = {"scheme": requested_scheme, "outside_label": outside_label}
    views = {
        layer.name: (corpus.select_layer(layer.name), schema.select_layer(layer.name))
        for layer in schema.column_layers
    }
    lemma_names = {layer.name for layer in schema.layers if layer.role is LayerRole.LEMMAS}
    summaries = {}
    blocks: list[str] = []
    for name, (layer_corpus, layer_schema) in (views or {"": (corpus, schema)}).items():
        if name in lemma_names:
            summary = _summarize_lemmas(layer_corpus, schema)
        else:
            summary = _summarize_layer(layer_corpus, schema, requested_scheme, outside_label)
        summaries[name] = summary
        rows = format_corpus_summary(summary, schema)
        if name:
            layer_rows = {key: rows.pop(key) for key in _LAYER_ROWS if key in rows}
            blocks = blocks or [format_key_values(rows.items(), width=11)]
            rows = {"layer": name} | layer_rows
        problems = "".join(f"  {line}\n" for line in summary["problems"])
        blocks.append(format_key_values(rows.items(), width=11) + problems)
        if template and name not in lemma_names:
            blocks += [
                *_describe_training_memory(layer_corpus, layer_schema, template, options),
                "",
            ]
    if as_json:
        print_json({"layers": summaries} if views else summaries[""])
    else:
        print_blocks(blocks)


def _summarize_layer(
    corpus: LabeledCorpus, schema: InputSchema, scheme: str | None, outside_label: str | None
) -> dict[str, Any]:
    """Return the statistics and problems of `corpus`. `scheme` is a name, "none" or None."""
    if scheme == "none":
        return summarize_corpus(corpus, schema, None, STANDARD_DIALECT)
    detected = detect_spans_or_fields(corpus.labels, corpus.lengths, scheme, outside_label)
    return summarize_corpus(corpus, schema, *detected)


def _summarize_lemmas(corpus: LabeledCorpus, schema: InputSchema) -> dict[str, Any]:
    """Count the lemmas of `corpus`. They are an open set, so no value is a problem."""
    placeholder = Column(np.zeros_like(corpus.labels.ids), ["_"])
    summary = _summarize_layer(replace(corpus, labels=placeholder), schema, "none", None)
    counts = dict(Counter(corpus.labels.count_values()).most_common())
    return summary | {"labels": counts, "problem_count": 0, "problems": []}


def _describe_training_memory(
    corpus: LabeledCorpus, schema: InputSchema, template: str, options: dict[str, str | None]
) -> list[str]:
    """Return the report of the features, weights and memory that training would need."""
    source = LocalDataSource(corpus, schema)
    with suppress_messages():
        job = plan_job(source, template, options)
        return list(plan_training(job, source).memory_estimate.format_report())
