"""`tagger tag`."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from os.path import splitext
from pathlib import Path

import click

from tagger.api.encoder import configure_encoder
from tagger.api.loading import load_any_model
from tagger.cli.encoder_options import add_encoder_options
from tagger.cli.read_options import add_read_options
from tagger.formats.output.tagged_outputs import create_tagging_policy
from tagger.formats.registry import is_brat_path
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.compression import get_compression_suffix
from tagger.model.decoding import DecodeOptions
from tagger.model.model import Model
from tagger.progress import Advance, track_progress
from tagger.tagging.streaming import OUTPUT_FORMATS, open_output, tag_files
lazy from tagger.distributed.tagging import tag_on_cluster
lazy from tagger.tagging.active_learning import make_uncertainty_selector

_MIN_TRACKED_BYTES = 1 << 19  # a smaller input has too few batches for a useful bar


@click.command("tag")
@click.argument("files", nargs=-1, type=click.Path(allow_dash=True))
@click.option(
    "-m", "--model", "model_path", required=True, type=click.Path(), help="A tagger or CRF++ model."
)
@click.option(
    "-o", "--output", type=click.Path(allow_dash=True), default="-", help="The output file."
)
@click.option("--text", is_flag=True, help="The input is raw text: split sentences and tokens.")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(OUTPUT_FORMATS),
    help="A token a line, JSON with spans, or another format.  [default: as the input]",
)
@click.option(
    "--record",
    type=click.Choice(["line", "paragraph", "file"]),
    help="The unit of raw text that is one record."
    "  [default: a line; in a hard-wrapped file, a paragraph]",
)
@click.option("--marginals", is_flag=True, help="Add the probabilities of tokens and sentences.")
@click.option("--scores", is_flag=True, help="Add each sentence's score; any model has those.")
@click.option("--nbest", type=click.IntRange(1), metavar="N", help="List the N best sequences.")
@click.option(
    "--least-sure",
    type=click.IntRange(1),
    metavar="N",
    help="Write only the N sentences or records most worth labelling, the least sure first.",
)
@click.option(
    "--skip",
    multiple=True,
    type=click.Path(),
    metavar="FILE",
    help="With --least-sure: leave out what this file holds, as labelled already. Repeatable.",
)
@click.option(
    "--allowed-column",
    type=click.IntRange(0),
    metavar="I",
    help="This column holds each token's known label, several as A|B, or _ for any.",
)
@click.option("--threads", type=click.IntRange(1), metavar="N", help="[default: cores, up to 4]")
@click.option("--scheduler", metavar="ADDRESS", help="Tag the files on a Dask scheduler's workers.")
@add_encoder_options()
@add_read_options
def command(
    files: tuple[str, ...],
    model_path: str,
    output: str,
    text: bool,
    output_format: str | None,
    record: str | None,
    marginals: bool,
    scores: bool,
    nbest: int | None,
    least_sure: int | None,
    skip: tuple[str, ...],
    allowed_column: int | None,
    threads: int | None,
    scheduler: str | None,
    encoder: str | None,
    encoder_cache: str | None,
    reading: ReadOptions,
) -> None:
    """Label the tokens, records or raw text of files, or of standard input.

    \b
    Examples:
      tagger tag -m ner.model test.txt > tagged.txt
      echo "Anna flew to Oslo." | tagger tag -m ner.model --text --format jsonl
      tagger tag -m ner.model --text notes.txt --format label-studio > tasks.json
      tagger tag -m morph.model --text corpus.txt --format vertical > corpus.vrt
      tagger tag -m ner.model --text notes.txt --least-sure 100 --format doccano > next.jsonl
    """
    if text and reading.format not in (None, "text"):
        raise click.UsageError("give --text or --input-format, not both")
    text = text or reading.format == "text" or bool(record and not reading.format)
    if text and (allowed_column is not None or reading.columns or reading.delimiter):
        raise click.UsageError("raw text has no columns; leave out --text or the column options")
    if skip and not least_sure:
        raise click.UsageError("--skip needs --least-sure")
    if least_sure and (nbest or scheduler):
        raise click.UsageError("--least-sure cannot go with --nbest or --scheduler")
    if scheduler and (encoder or encoder_cache):
        raise click.UsageError("workers load the encoder that the model names; leave out --encoder")
    files = files or ("-",)
    reading = reading._replace(format="text", record=record) if text else reading
    decode_options = DecodeOptions(nbest or 0, scores, marginals, spans=output_format == "jsonl")
    is_output_directory = output != "-" and not splitext(output)[1]  # noqa: PTH122
    if output_format is None and is_brat_path(files[0]) and is_output_directory:
        output_format = "brat"
    if scheduler and output_format == "brat":
        raise click.UsageError(
            "brat's directories are not written from a cluster; give another --format"
        )
    model = configure_encoder(load_any_model(model_path), encoder, encoder_cache, threads)
    policy = create_tagging_policy(model.get_schema_with_hints(), reading)
    destination = open_output(output, [*files, *skip, model_path], output_format, policy)
    tag = partial(
        tag_files,
        read_options=reading,
        decode_options=decode_options,
        allowed_column=allowed_column,
        output_format=output_format,
    )
    if least_sure:
        selector = make_uncertainty_selector(
            model, least_sure, decode_options, reading, skip, threads
        )
        tag = partial(tag, selector=selector)
    with destination as stream:
        if scheduler:
            tag_on_cluster(scheduler, model, files, reading.encoding, tag, stream)
        else:
            with _track_input_bytes(model, files, output) as advance:
                tag(model, files, stream=stream, threads=threads, on_batch=advance)


def _track_input_bytes(
    model: Model, paths: Sequence[str], output: str
) -> AbstractContextManager[Advance | None]:
    """Show the progress through the input if an encoder makes tagging slow, and its size is known.

    Otherwise, and if the labels go to the terminal, the encoder shows its progress in each batch.
    """
    if not model.encoder or (output == "-" and sys.stdout.isatty()):
        return nullcontext()
    if not all(Path(path).is_file() and not get_compression_suffix(path) for path in paths):
        return nullcontext()
    size = sum(Path(path).stat().st_size for path in paths)
    return track_progress("tagging", "bytes", size) if size >= _MIN_TRACKED_BYTES else nullcontext()
