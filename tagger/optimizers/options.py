"""The declaration of every training option.

The command-line options and their help, the Python keywords, the template settings and the
validation of all three are derived from the fields of `TrainingOptions`.
"""

from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any, NamedTuple

from tagger.limits import MAX_PRUNE_THRESHOLD


class OptionGroup(StrEnum):
    """The heading under which `--help` lists an option."""

    OBJECTIVE = "Algorithm and objective"
    OPTIMIZATION = "Optimisation"
    MODEL_SIZE = "Model size"
    LABELS = "Labels"
    EXECUTION = "Execution"


class OptionSpec(NamedTuple):
    """The type, default, range and documentation of one training option."""

    value_type: type
    group: OptionGroup
    help: str
    default: Any = None  # unless the learner overrides it; None is disabled or chosen from the data
    default_help: str | None = None  # describes a default of None
    minimum: float = 0
    maximum: float = 1e9  # applies to floats only
    choices: tuple[str, ...] = ()
    optimizer: str | None = None  # the only optimizer that reads the option
    is_inherited: bool = False  # whether a warm start defaults to the initial model's value
    is_tunable: bool = True  # whether a cross-validation grid may vary it


def _declare_option(*spec_args: Any, neutral: Any = None, **spec_kwargs: Any) -> Any:
    """Return a dataclass field with an `OptionSpec`, which takes all arguments but `neutral`.

    `neutral` is the value of the field for a learner that does not have the option.
    """
    return field(default=neutral, metadata={"spec": OptionSpec(*spec_args, **spec_kwargs)})


@dataclass(frozen=True)
class TrainingOptions:
    """The resolved value of every training option."""

    algorithm: str = _declare_option(
        str,
        OptionGroup.OBJECTIVE,
        "The learning algorithm.",
        default="crf",
        neutral="crf",
    )
    l2: float = _declare_option(
        float,
        OptionGroup.OBJECTIVE,
        "Penalty on sum(w^2)/2; 1/C of CRF++.",
        default=1.0,
        neutral=0.0,
        is_inherited=True,
    )
    l1: float = _declare_option(
        float,
        OptionGroup.OBJECTIVE,
        "Penalty on sum(|w|); gives a small model.",
        default=0.0,
        neutral=0.0,
        optimizer="lbfgs",
        is_inherited=True,
    )
    max_iter: int = _declare_option(
        int,
        OptionGroup.OPTIMIZATION,
        "Maximum number of iterations, or of an online learner's epochs.",
        default=1000,
        neutral=1,
        minimum=1,
    )
    tolerance: float = _declare_option(
        float,
        OptionGroup.OPTIMIZATION,
        "L-BFGS: stop when the relative decrease of the objective per iteration is below this.",
        default=1e-3,
        neutral=0.0,
        optimizer="lbfgs",
        is_inherited=True,
    )
    margin: float = _declare_option(
        float,
        OptionGroup.OBJECTIVE,
        "The score by which the gold label should exceed the others.",
        default=0.0,
        neutral=0.0,
        is_inherited=True,
    )
    outside_cost: float = _declare_option(
        float,
        OptionGroup.OBJECTIVE,
        "The fraction of the margin that applies where gold is O; lower raises recall.",
        default=0.3,  # a missed span costs more than a false one
        neutral=1.0,
        is_inherited=True,
    )
    optimiser: str = _declare_option(
        str,
        OptionGroup.OPTIMIZATION,
        "The optimiser of crf and memm.",
        default="lbfgs",
        neutral="lbfgs",
        choices=("lbfgs", "adagrad"),
        is_inherited=True,
    )
    epochs: int = _declare_option(
        int,
        OptionGroup.OPTIMIZATION,
        "Adagrad: the number of passes over the data.",
        default=6,
        neutral=1,
        minimum=1,
        optimizer="adagrad",
        is_inherited=True,
    )
    learning_rate: float = _declare_option(
        float,
        OptionGroup.OPTIMIZATION,
        "Adagrad: the step size.",
        default=0.25,
        neutral=0.0,
        optimizer="adagrad",
        is_inherited=True,
    )
    dropout: float = _declare_option(
        float,
        OptionGroup.OPTIMIZATION,
        "Adagrad: the fraction of features that is dropped in each step.",
        default=0.2,
        neutral=0.0,
        maximum=0.9,
        optimizer="adagrad",
        is_inherited=True,
    )
    label_parts: str = _declare_option(
        str,
        OptionGroup.LABELS,
        "Whether labels such as NOUN+Case=Nom share the weights of their components.",
        default="no",
        neutral="no",
        choices=("yes", "no"),
    )
    prune: float = _declare_option(
        float,
        OptionGroup.MODEL_SIZE,
        "Drop features weaker than this threshold; 0 keeps all.",
        default_help="0",
        neutral=0.0,
        maximum=MAX_PRUNE_THRESHOLD,
        is_inherited=True,
    )
    min_count: int = _declare_option(
        int,
        OptionGroup.MODEL_SIZE,
        "Drop features that occur fewer times than this.",
        default=1,
        neutral=1,
        minimum=1,
        is_inherited=True,
    )
    dense_count: int | None = _declare_option(
        int,
        OptionGroup.MODEL_SIZE,
        "Features that occur fewer times get weights only for the labels seen with them.",
        default_help="chosen from the data",
        minimum=1,
        is_inherited=True,
    )
    dense_features: int | None = _declare_option(
        int,
        OptionGroup.MODEL_SIZE,
        "L-BFGS: raise the default --dense-count until at most this many features reach it.",
        minimum=1,
        optimizer="lbfgs",
        is_inherited=True,
    )
    batch_size: int | None = _declare_option(
        int,
        OptionGroup.OPTIMIZATION,
        "Sentences per update of an online learner; 1 gives the textbook algorithm.",
        default_help="chosen from the data",
        minimum=1,
    )
    scheme: str | None = _declare_option(
        str,
        OptionGroup.LABELS,
        "The span scheme of the files, or none; bioes converts any scheme to BIOES for training.",
        default_help="detected",
    )
    outside_label: str | None = _declare_option(
        str,
        OptionGroup.LABELS,
        "The label of tokens outside spans.",
        default_help="detected",
    )
    unknown_label: str | None = _declare_option(
        str,
        OptionGroup.LABELS,
        "The marker, such as ?, of a token whose label is not known.",
        is_tunable=False,
    )
    patience: int = _declare_option(
        int,
        OptionGroup.OPTIMIZATION,
        "With --dev: stop after this many iterations without improvement.",
        default=20,
        neutral=1,
        minimum=1,
        is_tunable=False,
    )
    seed: int = _declare_option(
        int,
        OptionGroup.EXECUTION,
        "The random seed for the sentence order and for dropout.",
        default=0,
        neutral=0,
    )
    threads: int | None = _declare_option(
        int,
        OptionGroup.EXECUTION,
        "The number of threads.",
        default_help="all cores",
        minimum=1,
        is_tunable=False,
    )


OPTION_SPECS: dict[str, OptionSpec] = {
    option.name: option.metadata["spec"] for option in fields(TrainingOptions)
}


def get_defaults(*names: str) -> dict[str, Any]:
    """Return the declared default of each of the options `names`."""
    return {name: OPTION_SPECS[name].default for name in names}


# The options of each family of learners, with their defaults. Model files keep this order.
COMMON_OPTIONS = get_defaults(
    "prune", "min_count", "dense_count", "scheme", "outside_label", "seed", "threads"
)
MARGIN_OPTIONS = get_defaults("margin", "outside_cost")
SMOOTH_OPTIONS = get_defaults(
    *("l2", "l1", "max_iter", "tolerance", "patience", "optimiser", "epochs", "learning_rate"),
    *("dropout", "label_parts", "dense_features"),
)
ONLINE_OPTIONS = get_defaults("max_iter", "batch_size") | {"max_iter": 10, "patience": 5}
# The defaults of crf and memm with an encoder, whose thousands of features need dropout.
ENCODER_OPTIONS = {"optimiser": "adagrad", "epochs": 10, "dropout": 0.55, "l2": 0.3}
