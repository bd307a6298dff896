"""The entry points of `tagger`, `crf_learn` and `crf_test`.

Each imports only the module of its command, after `run_command` has configured the process.
"""

from copy import copy
from importlib import import_module

import click

from tagger import __version__
from tagger.cli.deferred_imports import defer_numpy_subpackages
from tagger.cli.process import run_command

COMMANDS = ["train", "tag", "eval", "check", "inspect", "explain", "cv", "template", "vectors"]
COMMANDS += ["distill", "cluster", "prune", "convert"]
_CRFPP_FAILURE_STATUS = 255  # CRF++'s exit status for every error


class _LazyGroup(click.Group):
    """Imports the module of a subcommand only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of the subcommands, in the order of the help text."""
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Import and return the subcommand `cmd_name`, or None if there is none."""
        return _import_command(cmd_name) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Resolve the subcommand, and reject conflicting repetitions of its options."""
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            _check_repeated_options(click.Context(command, ctx, name), arguments)
        return name, command, arguments


def _check_repeated_options(context: click.Context, arguments: list[str]) -> None:
    """Raise UsageError if a single-valued option is given with different values."""
    parameters = [copy(parameter) for parameter in context.command.params]
    options = [
        parameter
        for parameter in parameters
        if isinstance(parameter, click.Option) and not (parameter.multiple or parameter.count)
    ]
    for option in options:
        option.multiple = True
    parser = click.Command(context.info_name, params=parameters).make_parser(context)
    try:
        values_by_name, _, _ = parser.parse_args(list(arguments))
    except click.UsageError:
        return  # the command's own parser reports it
    for option in options:
        values = list(dict.fromkeys(values_by_name.get(str(option.name), ())))
        if len(values) > 1:
            flags = " / ".join([*option.opts, *option.secondary_opts])
            raise click.UsageError(
                f"{flags} takes one value, but got {values[0]!r} and {values[1]!r}; give it once",
                context,
            )


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="tagger")
def tagger() -> None:
    """Train sequence taggers on column files, and tag with them.

    \b
    Example:
      tagger train train.txt -m my.model
      tagger tag -m my.model test.txt | tagger eval
    """


def main() -> None:
    """Run the `tagger` program."""
    run_command(lambda: tagger, "tagger")


def crf_learn() -> None:
    """Run the `crf_learn` program."""
    run_command(lambda: _import_command("crf_learn"), "crf_learn", _CRFPP_FAILURE_STATUS)


def crf_test() -> None:
    """Run the `crf_test` program."""
    run_command(lambda: _import_command("crf_test"), "crf_test", _CRFPP_FAILURE_STATUS)


def _import_command(name: str) -> click.Command:
    defer_numpy_subpackages()
    return import_module(f"tagger.cli.{name}").command
