"""`tagger explain`."""

from collections.abc import Iterable, Iterator, Sequence

import click

from tagger.api.encoder import configure_encoder
from tagger.api.loading import load_any_model
from tagger.cli.encoder_options import add_encoder_options
from tagger.cli.read_options import add_read_options
from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.formats.format import Batch
from tagger.formats.schema.input_schema import ReadOptions
from tagger.model.explanation import Record, create_explainers, select_top_contributions
from tagger.model.inspection import select_layer_names
from tagger.model.model import Model
from tagger.report.text import TextTable, format_table, print_blocks, print_json
from tagger.tagging.streaming import iter_input_batches

_BATCH_BYTES = 1 << 16
_POSITIVE_INTEGER = click.IntRange(1)


@click.command("explain")
@click.argument("file", default="-", type=click.Path(allow_dash=True))
@click.option(
    "-m", "--model", "model_path", required=True, type=click.Path(), help="A tagger or CRF++ model."
)
@click.option("--text", is_flag=True, help="The input is raw text: split sentences and tokens.")
@click.option(
    "--sentence", type=_POSITIVE_INTEGER, metavar="S", help="Only this sentence, counting from 1."
)
@click.option(
    "--token", type=_POSITIVE_INTEGER, metavar="I", help="Only this token of each, counting from 1."
)
@click.option(
    "--top",
    type=click.IntRange(0),
    metavar="N",
    help="List the N features that most separate the two labels, and sum the others."
    "  [default: all, in the template's order]",
)
@click.option("--layer", metavar="NAME", help="Only this layer.  [default: all]")
@click.option("--json", "as_json", is_flag=True, help="Write one JSON line a sentence and layer.")
@add_encoder_options()
@add_read_options
def command(
    file: str,
    model_path: str,
    text: bool,
    sentence: int | None,
    token: int | None,
    top: int | None,
    layer: str | None,
    as_json: bool,
    encoder: str | None,
    encoder_cache: str | None,
    reading: ReadOptions,
) -> None:
    """Show what each feature adds to a token's label and to the runner-up.

    \b
    Examples:
      echo "Anna flew to Oslo." | tagger explain -m ner.model --text --top 5
      tagger explain -m ner.model test.txt --sentence 12 --token 4
    """
    if text and (reading.columns or reading.delimiter):
        raise click.UsageError("raw text has no columns; leave out --text or the column options")
    model = configure_encoder(load_any_model(model_path), encoder, encoder_cache)
    layer_names = select_layer_names(model, layer)
    reading = reading._replace(format="text") if text else reading
    batches = iter_input_batches(model, [file], reading, _BATCH_BYTES)
    for record in _iter_explanations(model, layer_names, batches, sentence, token):
        if top is not None:
            for token_record in record["tokens"]:
                _truncate_contributions(token_record, top)
        if as_json:
            print_json(record)
        else:
            tables = [table for item in record["tokens"] for table in _build_tables(item)]
            print_blocks([_format_heading(record), *map(format_table, tables), ""])


def _truncate_contributions(token: Record, count: int) -> None:
    """Reduce the contributions of `token` to `count` features and the sum of the others."""
    if "parts" in token:
        token["parts"] = select_top_contributions(token["parts"], count)
        return
    contributions = [candidate["contributions"] for candidate in token["candidates"]]
    best = contributions[0]
    runner_up = contributions[1] if len(contributions) > 1 else {}
    names = sorted(best, key=lambda name: -abs(best[name] - runner_up.get(name, 0)))
    if len(names) > count:
        for candidate, scores in zip(token["candidates"], contributions, strict=True):
            remainder = sum(scores[name] for name in names[count:])
            selected = {name: scores[name] for name in names[:count]}
            candidate["contributions"] = selected | {"others": remainder}


def _iter_explanations(
    model: Model,
    layer_names: Sequence[str],
    batches: Iterable[tuple[Batch, Corpus | None]],
    sentence: int | None,
    token: int | None,
) -> Iterator[Record]:
    """Yield each sentence's explanation for each layer; `sentence` and `token` count from 1."""
    sentence_number = max_length = 0
    for batch, previous_context in batches:
        corpus, explainers = batch.corpus, None
        for index, length in enumerate(corpus.lengths.tolist()):
            sentence_number += 1
            if sentence not in (None, sentence_number):
                continue
            max_length = max(max_length, length)
            if length >= (token or 1):
                explainers = explainers or create_explainers(
                    model, layer_names, corpus, previous_context
                )
                location = {
                    "sentence": sentence_number,
                    "where": batch.format_location(index),
                }
                for name, explain in explainers.items():
                    layer_field = {"layer": name} if name else {}
                    yield location | layer_field | explain(index, token - 1 if token else None)
                if sentence:
                    return
    if sentence_number < (sentence or 0):
        raise TaggerError(f"there is no sentence {sentence}; the input has {sentence_number:,}")
    if max_length < (token or 0):
        subject = f"sentence {sentence}" if sentence else "the longest sentence"
        raise TaggerError(f"there is no token {token}; {subject} has {max_length:,}")


def _format_heading(record: Record) -> str:
    tagged = " ".join(map("/".join, zip(record["words"], record["labels"], strict=True)))
    layer = f", layer {record['layer']}" if "layer" in record else ""
    location = f"sentence {record['sentence']} ({record['where']}){layer}"
    location += f", score {record['score']:.3f}"
    return f"{location}\n{tagged}\n"


def _build_tables(token: Record) -> list[TextTable]:
    """Build the table of a label, or the candidates of a lemma and the scores of the best two."""
    if "candidates" not in token:
        return [_build_label_table(token)]
    candidates = token["candidates"]
    title = " ".join([str(token["token"]), token["word"], *token["tags"]])
    rows = [
        [f"  {candidate['lemma']}", candidate["source"], f"{candidate['probability']:.3f}"]
        for candidate in candidates
    ]
    tables = [TextTable([title, "source", "probability"], rows, name_column_count=2)]
    if len(candidates) > 1 and candidates[0]["contributions"]:
        best, runner_up = candidates[:2]
        score_rows = [
            _format_score_row(name, [score, runner_up["contributions"][name]])
            for name, score in best["contributions"].items()
        ]
        header = ["  features", best["lemma"], runner_up["lemma"], "lead"]
        tables.append(TextTable(header, score_rows))
    return tables


def _format_score_row(name: str, scores: list[float]) -> list[str]:
    """Format `scores`, and then the lead of the first over the second, if there is one."""
    differences = [scores[0] - score for score in scores[1:]]
    return [f"  {name}", *(f"{value:+.3f}" for value in [*scores, *differences])]


def _build_label_table(token: Record) -> TextTable:
    """Tabulate each contribution to the predicted label and the runner-up, and the difference."""
    paths = {key: token[key] for key in ("chosen", "runner_up") if token[key]}
    scores = [
        (_format_contribution_name(contribution, paths), [contribution[key] for key in paths])
        for contribution in token["parts"]
    ]
    for name, field in (("rest of the sentence", "elsewhere"), ("score", "score")):
        scores.append((name, [path[field] for path in paths.values()]))
    rows = [_format_score_row(name, values) for name, values in scores]
    header = [f"{token['token']} {token['word']}", *map(_format_label, paths.values())]
    if len(paths) > 1:
        header.append("lead")
    return TextTable(header, rows)


def _format_label(path: Record) -> str:
    label, model_label = path["label"], path["inner_label"]
    return label if model_label == label else f"{label} ({model_label})"


def _format_contribution_name(contribution: Record, paths: Record) -> str:
    if contribution["kind"] == "others":
        return f"{contribution['count']} other feature(s), {contribution['unknown']} unknown"
    if "feature" not in contribution:
        return contribution["kind"]
    name = contribution["feature"]
    if contribution["value"] != 1:
        name += f" * {contribution['value']:g}"
    if contribution["kind"] == "transition":
        name += " after " + " | ".join(dict.fromkeys(path["previous"] for path in paths.values()))
    return name if contribution["known"] else f"{name} (unknown)"
