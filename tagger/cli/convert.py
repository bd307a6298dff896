"""`tagger convert`."""

import re
from pathlib import Path

import click
from click.core import ParameterSource

from tagger.api.loading import load_any_model
from tagger.cli.read_options import add_read_options
from tagger.compat.crfpp.conversion import convert_from_crfpp, convert_to_crfpp
from tagger.compat.crfpp.model import is_crfpp_model, load_crfpp
from tagger.compat.crfpp.serialization import save_crfpp
from tagger.formats.output.conversion import convert_data
from tagger.formats.output.destination import RerunPolicy, describe_origin, open_destination
from tagger.formats.registry import FORMATS, get_format_by_name
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.files import MODEL_FILE, check_writable, is_pipe
from tagger.labels.schemes import resolve_scheme_name
from tagger.model.storage import save_model

_MODEL_FORMATS = ("tagger", "crfpp", "crfpp-text")


@click.command("convert")
@click.argument("source", type=click.Path(allow_dash=True))
@click.argument("target", type=click.Path(allow_dash=True))
@click.option(
    "--to",
    metavar="FORMAT",
    help="For data: columns, conllu, vertical, jsonl, word-tag, sentence-rows, doccano,"
    " prodigy, label-studio, brat or segmented.  For a model: tagger, crfpp or"
    " crfpp-text.  [default: the data's own; tagger for a CRF++ model, crfpp for ours]",
)
@click.option("--scheme", metavar="NAME", help="The span scheme to write the data's labels in.")
@click.option("--from-scheme", metavar="NAME", help="The input's scheme.  [default: recognised]")
@click.option(
    "--outside-label", metavar="LABEL", help="The label outside spans.  [default: recognised]"
)
@add_read_options
def command(
    source: str,
    target: str,
    to: str | None,
    scheme: str | None,
    from_scheme: str | None,
    outside_label: str | None,
    reading: ReadOptions,
) -> None:
    """Convert labelled data between formats and span schemes, or a model to or from CRF++'s.

    For a CRF++ model, --encoding recodes it to UTF-8.

    \b
    Examples:
      tagger convert train.csv train.jsonl --to jsonl
      tagger convert train.txt bioes.txt --scheme bioes
      tagger convert --encoding euc-jp crfpp.model my.model
      tagger convert my.model crfpp.txt --to crfpp-text
    """
    has_read_options = reading != ReadOptions(reading.encoding)
    has_data_options = scheme or from_scheme or outside_label or has_read_options
    if to in _MODEL_FORMATS or not (to or has_data_options):
        if has_data_options:
            raise click.UsageError(
                f"--to {to} is for a model, which has no columns or scheme to change"
            )
        if to is None and not (is_pipe(source) or _is_model(source)):
            raise click.UsageError(
                f"{source} is not a model; to convert data, give --to or --scheme"
            )
        encoding_source = click.get_current_context().get_parameter_source("encoding")
        _convert_model(
            source,
            target,
            to,
            None if encoding_source == ParameterSource.DEFAULT else reading.encoding,
        )
        return
    if not is_pipe(source) and _is_model(source):
        raise click.UsageError(f"{source} is a model; give only --to {', '.join(_MODEL_FORMATS)}")
    scheme = resolve_scheme_name(scheme) if scheme else None
    from_scheme = resolve_scheme_name(from_scheme) if from_scheme else None
    format_name = get_format_by_name(to).name if to else None
    policy = RerunPolicy(describe_origin("convert", [source]))
    writer = FORMATS[
        format_name or "columns"
    ].create_writer()  # without --to, the output is plain bytes
    with (
        open_destination(target, [source], format_name, policy) as destination,
        writer.open_sink(destination) as write,
    ):
        for data in convert_data(source, reading, to, scheme, from_scheme, outside_label):
            write(data)


def _is_model(path: str) -> bool:
    if Path(path).is_dir():
        return False
    with Path(path).open("rb") as stream:
        return bool(re.match(MODEL_FILE.signature, stream.read(64)))


def _convert_model(source: str, target: str, to: str | None, encoding: str | None) -> None:
    check_writable(target, [source], MODEL_FILE)
    is_crfpp = is_crfpp_model(source)
    to = to or ("tagger" if is_crfpp else "crfpp")
    as_bytes = encoding is not None or to != "tagger"
    model = load_crfpp(source, as_bytes) if is_crfpp else load_any_model(source)
    if encoding and not is_crfpp:
        raise click.UsageError("--encoding is for a CRF++ model; ours are always in UTF-8")
    model = convert_from_crfpp(model, encoding) if encoding else model
    if to == "tagger":
        save_model(model, target)
    else:
        save_crfpp(convert_to_crfpp(model, source), target, as_text=to == "crfpp-text")
