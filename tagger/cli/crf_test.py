"""`crf_test`: CRF++'s tagging command."""

import click

from tagger.cli.crfpp_options import POSITIVE_FLOAT, make_crfpp_command
from tagger.compat.crfpp.model import load_crfpp
from tagger.compat.crfpp.output import write_tagged
from tagger.io.files import check_writable, open_output_stream
from tagger.model.confidence import Calibration


@make_crfpp_command("--version")
@click.argument("files", nargs=-1)
@click.option("-m", "--model", "model_path", required=True, metavar="FILE", help="Binary or text.")
@click.option(
    "-v",
    "--verbose",
    type=click.IntRange(0),
    default=0,
    metavar="INT",
    help="1: add probabilities; 2: those of every label too.",
)
@click.option(
    "-n", "--nbest", type=click.IntRange(0), default=0, metavar="N", help="List the N best paths."
)
@click.option(
    "-c", "--cost-factor", type=POSITIVE_FLOAT, default=1.0, help="Multiplies every score."
)
@click.option("-o", "--output", default="-", metavar="FILE", help="Write here.")
def command(
    files: tuple[str, ...],
    model_path: str,
    verbose: int,
    nbest: int,
    cost_factor: float,
    output: str,
) -> None:
    """Label files, or standard input, with a CRF++ model, and print what CRF++ would.

    \b
    Example:
      crf_test -v1 -m model test.txt
    """
    files = files or ("-",)
    if output != "-":
        check_writable(output, [*files, model_path])
    model = load_crfpp(model_path, as_bytes=True).with_layer_fields(
        calibration=Calibration(1 / cost_factor)
    )
    with open_output_stream(output) as stream:
        write_tagged(model, files, stream, verbose, nbest)
