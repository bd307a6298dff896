"""The options that locate an encoder and its cache."""

from collections.abc import Callable

import click

from tagger.cli.option_groups import add_grouped_option
from tagger.cli.read_options import Command

_CACHE_HELP = "Keep the encoder's states between runs in this directory. They reveal the text."


def add_encoder_options(
    heading: str = "",
    help: str = "A copy of the model's encoder, if it has one and that has moved.",
) -> Callable[[Command], Command]:
    """Return a decorator that adds --encoder, with the text `help`, and --encoder-cache."""
    add_source = add_grouped_option(heading, "--encoder", metavar="NAME_OR_DIRECTORY", help=help)
    add_cache = add_grouped_option(
        heading, "--encoder-cache", type=click.Path(file_okay=False), help=_CACHE_HELP
    )
    return lambda command: add_source(add_cache(command))
