"""The command-line options that `tagger train` and `tagger cv` share."""

from functools import wraps
from pathlib import Path
from typing import Any

import click

from tagger.cli.encoder_options import add_encoder_options
from tagger.cli.option_groups import add_grouped_option
from tagger.cli.read_options import Command
from tagger.features.templates.template import Template, load_template
from tagger.learners import LEARNERS
from tagger.optimizers.options import OPTION_SPECS, OptionGroup
from tagger.training.options import format_flag, get_learner_defaults

_FEATURES_HEADING = "Features"
# The last heading collects the read options.
TRAINING_HEADINGS = (_FEATURES_HEADING, *OptionGroup, "Input format")


def add_training_options(command: Command) -> Command:
    """Add the feature options, such as -t, and every declared training option to `command`.

    The declared options that the user gave are passed to it as one dict, `options`.
    """

    @wraps(command)
    def collect_options(**kwargs: Any) -> Any:
        values = {name: kwargs.pop(name) for name in OPTION_SPECS}
        options = {name: value for name, value in values.items() if value is not None}
        return command(options=options, **kwargs)

    decorators = [
        _add_feature_option(
            "-t",
            "--template",
            help="A file, or a preset that `tagger template` lists. Its settings override the"
            " defaults below.  [default: a preset chosen from the data]",
        ),
        _add_feature_option("--vectors", help="Add word vectors from this file."),
        _add_feature_option("--clusters", help="Add word classes from this table."),
        add_encoder_options(
            _FEATURES_HEADING,
            "Add the hidden states of a BERT-like model, such as FacebookAI/roberta-base.",
        ),
        *map(_add_declared_option, OPTION_SPECS),
    ]
    decorated: Command = collect_options
    for decorator in reversed(decorators):
        decorated = decorator(decorated)
    return decorated


def add_lexicon_option(command: Command) -> Command:
    """Add the option --lexicon to `command`."""
    help_text = "Use this table of word forms and their possible tags and lemmas."
    decorated: Command = _add_feature_option("--lexicon", help=help_text)(command)
    return decorated


def add_noisy_option(heading: str) -> Any:
    """Return the decorator that adds the repeatable option --noisy under `heading`."""
    return add_grouped_option(
        heading,
        "--noisy",
        multiple=True,
        type=click.Path(allow_dash=True),
        help="Also train on this file's machine labels, after correcting them with the gold data."
        " Repeat it for several files.",
    )


def add_span_layers_option(command: Command) -> Command:
    """Add the option --span-layers to `command`."""
    decorated: Command = add_grouped_option(
        OptionGroup.LABELS,
        "--span-layers",
        type=int,
        metavar="N",
        help="Learn nested spans in at most N layers; 1 learns only the outermost spans."
        "  [default: chosen from the data]",
    )(command)
    return decorated


def load_template_and_inputs(
    template_name: str | None, *other_paths: str | None
) -> tuple[Template | None, list[str]]:
    """Load the template, and list every file that training reads and so must not overwrite."""
    input_paths = [path for path in (template_name, *other_paths) if path]
    if not template_name:
        return None, input_paths
    template = load_template(template_name)
    directory = Path(template_name).parent
    return template, input_paths + [str(directory / name) for name in template.resources]


def _add_feature_option(*flags: str, help: str) -> Any:
    return add_grouped_option(_FEATURES_HEADING, *flags, type=click.Path(), help=help)


def _add_declared_option(name: str) -> Any:
    """Return the decorator for the training option `name`. `resolve_options` checks its range."""
    spec = OPTION_SPECS[name]
    default_help = spec.default_help or _describe_default(name)
    help_text = f"{spec.help}  [default: {default_help}]" if default_help else spec.help
    if name == "algorithm":
        algorithms = click.Choice(list(LEARNERS))
        return add_grouped_option(spec.group, "-a", "--algorithm", type=algorithms, help=help_text)
    metavar = f"[{'|'.join(spec.choices)}]" if spec.choices else None
    return add_grouped_option(
        spec.group, format_flag(name), type=spec.value_type, metavar=metavar, help=help_text
    )


def _describe_default(name: str) -> str:
    """Return the declared default of an option and the learners' overrides, as in "1; ssvm 10"."""
    default = OPTION_SPECS[name].default
    if default is None:
        return ""
    algorithms_by_override: dict[Any, list[str]] = {}
    for algorithm in LEARNERS:
        value = get_learner_defaults(algorithm).get(name, default)
        if value != default:
            algorithms_by_override.setdefault(value, []).append(algorithm)
    overrides = [
        f"{', '.join(algorithms)} {value:g}" for value, algorithms in algorithms_by_override.items()
    ]
    return "; ".join([default if isinstance(default, str) else f"{default:g}", *overrides])
