"""Option types and decorators shared by `crf_learn` and `crf_test`."""

from collections.abc import Callable
from typing import Any

import click

from tagger import __version__

BANNER = f"tagger {__version__}\nReads and writes the files of CRF++ 0.59\n"


class _PositiveFloat(click.ParamType):
    """Accepts a float from 1e-30 to 1e30."""

    name = "float"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        """Parse `value`, and check its range."""
        number = click.FLOAT.convert(value, param, ctx)
        if not 1e-30 <= number <= 1e30:  # also rejects NaN
            self.fail(f"{value} is not a number from 1e-30 to 1e30", param, ctx)
        return number


POSITIVE_FLOAT = _PositiveFloat()


def make_crfpp_command(*version_flags: str) -> Callable[[Callable[..., None]], click.Command]:
    """Return a decorator that makes a click command with CRF++'s help and version flags.

    Scripts parse the first line of the version, so that line is the same as CRF++'s.
    """
    version = click.version_option(
        __version__, *version_flags, message="CRF++ of 0.59\nas provided by tagger %(version)s"
    )
    command = click.command(context_settings={"help_option_names": ["-h", "--help"]})
    return lambda function: version(command(function))
