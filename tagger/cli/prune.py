"""`tagger prune`: write a smaller copy of a model."""

from pathlib import Path

import click

from tagger.api.loading import load_any_model
from tagger.io.files import MODEL_FILE, check_writable
from tagger.limits import DEFAULT_PRUNE_THRESHOLD
from tagger.messages import log_info
from tagger.model.pruning import prune_model
from tagger.model.storage import save_model


@click.command("prune")
@click.argument("source", type=click.Path(), metavar="MODEL")
@click.option("-o", "--output", required=True, type=click.Path(), help="The model to write.")
@click.option(
    "--threshold",
    type=float,
    default=DEFAULT_PRUNE_THRESHOLD,
    show_default=True,
    help="As in `train --prune`. Higher values give smaller models; "
    "accuracy falls above about 0.3.",
)
def command(source: str, output: str, threshold: float) -> None:
    """Write a small copy of a model, without its weakest features.

    \b
    Example:
      tagger prune large.model -o small.model
      tagger eval -m small.model dev.txt
    """
    check_writable(output, [source], MODEL_FILE)
    save_model(prune_model(load_any_model(source), threshold), output)
    log_info(f"wrote {output}: {_format_file_size(output)}, from {_format_file_size(source)}")


def _format_file_size(path: str) -> str:
    return f"{Path(path).stat().st_size / 1e6:.2f} MB"
