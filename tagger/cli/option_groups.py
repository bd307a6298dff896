"""Listing the options of a command under headings in `--help`."""

from collections.abc import Sequence
from typing import Any

import click

_HELP_HEADING = "Help"


class GroupedOption(click.Option):
    """An option that `GroupedCommand` lists under `heading`."""

    def __init__(self, *args: Any, heading: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.heading = heading


class GroupedCommand(click.Command):
    """A command whose help has one section of options for each of `headings`, in that order.

    Options that are not a `GroupedOption` are listed under the last heading.
    """

    def __init__(self, *args: Any, headings: Sequence[str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.headings = headings

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write one section for each heading."""
        sections: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in (*self.headings, _HELP_HEADING)
        }
        for parameter in self.get_params(ctx):
            help_record = parameter.get_help_record(ctx)
            if help_record and isinstance(parameter, click.Option):
                sections[self._get_heading(parameter)].append(help_record)
        for heading, help_records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(help_records)

    def _get_heading(self, parameter: click.Parameter) -> str:
        if isinstance(parameter, GroupedOption):
            return parameter.heading
        return self.headings[-1] if parameter in self.params else _HELP_HEADING


def add_grouped_option(heading: str, *flags: str, **attributes: Any) -> Any:
    """Return a `click.option` decorator for an option that is listed under `heading`."""
    return click.option(*flags, cls=GroupedOption, heading=heading, **attributes)
