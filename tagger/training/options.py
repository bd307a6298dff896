"""Resolving and validating training options.

The caller's options override the template's settings, which override the learner's defaults.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from tagger.errors import TaggerError
from tagger.labels.schemes import resolve_scheme_name
from tagger.learners import LEARNERS
from tagger.optimizers.options import COMMON_OPTIONS, ENCODER_OPTIONS, OPTION_SPECS

# A setting's key -> its value, and its location for error messages.
type Settings = Mapping[str, tuple[Any, str]]

_DENSE_SCOPES = ("vectors", "encoder")
_OPTIMIZER_BY_OPTION = {
    name: spec.optimizer for name, spec in OPTION_SPECS.items() if spec.optimizer
}


def resolve_options(
    user_options: Mapping[str, Any], settings: Settings, dense_scopes: Sequence[str] = ()
) -> dict[str, Any]:
    """Return the validated value of each option that the selected learner has.

    A key of `settings` may be scoped to one algorithm, as in `ssvm.l2`; to an item of
    `dense_scopes`, as in `vectors.dropout`; or to both, as in `encoder.crf.margin`. The narrowest
    scope wins.
    """
    explicit_options = _validate_user_options(user_options)
    settings_by_scope = _group_settings_by_scope(settings)
    default_algorithm = settings_by_scope[""].get("algorithm", OPTION_SPECS["algorithm"].default)
    algorithm = explicit_options.pop("algorithm", default_algorithm)
    _reject_unsupported_options(explicit_options, algorithm)

    defaults = get_learner_defaults(algorithm)
    scopes = ["", algorithm]
    for dense_scope in dense_scopes:
        scopes += [dense_scope, f"{dense_scope}.{algorithm}"]
    values = dict(defaults)
    if "encoder" in dense_scopes and "optimiser" in defaults:
        values |= ENCODER_OPTIONS
    for scope in scopes:
        values |= settings_by_scope[scope]
    values |= explicit_options
    if "optimiser" in defaults:
        values["optimiser"] = _select_optimizer(explicit_options, values)
        for name, optimizer in _OPTIMIZER_BY_OPTION.items():
            if optimizer != values["optimiser"]:
                values[name] = None
    learner_options = {name: values[name] for name in defaults if values[name] is not None}
    return {"algorithm": algorithm, **learner_options}


def get_learner_defaults(algorithm: str) -> dict[str, Any]:
    """Return every option that `algorithm` has, with its default."""
    return {**COMMON_OPTIONS, **LEARNERS[algorithm].defaults}


def format_flag(name: str) -> str:
    """Return the command-line flag of the option `name`, such as `--max-iter`."""
    return "--" + name.replace("_", "-")


def validate_number(
    value: Any, description: str, value_type: type, minimum: float, maximum: float = 1e9
) -> Any:
    """Convert `value` to `value_type`, which is int or float, and check its range.

    `maximum` applies to floats only. `description` names the value in the error message.
    """
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if value_type is float and not minimum <= number <= maximum:
        raise TaggerError(
            f"{description} must be a number from {minimum:g} to {maximum:g}, not {value!r}"
        )
    if value_type is int and not (number.is_integer() and number >= minimum):
        raise TaggerError(f"{description} must be a whole number from {minimum}, not {value!r}")
    return value_type(number)


def _validate_user_options(user_options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the validated options, without those whose value is None."""
    unknown_names = sorted(user_options.keys() - OPTION_SPECS)
    if unknown_names:
        raise TypeError(f"there is no option {unknown_names[0]!r}; use {', '.join(OPTION_SPECS)}")
    return {
        name: _validate_value(name, value, format_flag(name))
        for name, value in user_options.items()
        if value is not None
    }


def _group_settings_by_scope(settings: Settings) -> dict[str, dict[str, Any]]:
    """Validate `settings`, and group them by the prefix of their key; "" is the global scope."""
    scopes = ["", *_DENSE_SCOPES, *LEARNERS, *map(".".join, product(_DENSE_SCOPES, LEARNERS))]
    settings_by_scope: dict[str, dict[str, Any]] = {scope: {} for scope in scopes}
    for key, (value, location) in settings.items():
        scope, _, name = key.replace("-", "_").rpartition(".")
        if name not in OPTION_SPECS or scope not in settings_by_scope:
            valid_names = ", ".join(OPTION_SPECS).replace("_", "-")
            raise TaggerError(f"{location}: there is no setting {key!r}; use {valid_names}")
        settings_by_scope[scope][name] = _validate_value(name, value, f"{location}: {key}")
    return settings_by_scope


def _reject_unsupported_options(explicit_options: Mapping[str, Any], algorithm: str) -> None:
    """Raise `TaggerError` if `algorithm` does not have one of `explicit_options`."""
    unsupported_names = explicit_options.keys() - get_learner_defaults(algorithm)
    if unsupported_names:
        name = min(unsupported_names)
        algorithms = ", ".join(key for key, learner in LEARNERS.items() if name in learner.defaults)
        raise TaggerError(
            f"{format_flag(name)} means nothing to {algorithm}; it is for {algorithms}"
        )


def _select_optimizer(explicit_options: Mapping[str, Any], values: Mapping[str, Any]) -> str:
    """Return the optimizer. An option that only one optimizer has overrides the template's choice.

    A nonzero `l1` counts wherever it was set, and the other options only if they are explicit.
    """
    option_by_optimizer = {}
    for name, optimizer in _OPTIMIZER_BY_OPTION.items():
        is_requested = bool(values[name]) if name == "l1" else name in explicit_options
        if is_requested:
            option_by_optimizer[optimizer] = name
    implied_optimizer = next(iter(option_by_optimizer), values["optimiser"])
    selected_optimizer = explicit_options.get("optimiser", implied_optimizer)
    for optimizer, name in option_by_optimizer.items():
        if optimizer != selected_optimizer:
            raise TaggerError(
                f"{format_flag(name)} means nothing to {selected_optimizer}; it is for {optimizer}"
            )
    return selected_optimizer


def _validate_value(name: str, value: Any, description: str) -> Any:
    """Check `value` against the declaration of the option `name`, and return its normal form."""
    if name == "algorithm" and value not in LEARNERS:
        raise TaggerError(f"{description} must be one of {', '.join(LEARNERS)}, not {value!r}")
    if name == "scheme":
        try:
            return resolve_scheme_name(str(value)) or "none"
        except TaggerError as error:
            raise TaggerError(f"{description}: {error}") from None
    spec = OPTION_SPECS[name]
    if spec.choices:
        choice = value
        if isinstance(value, bool):
            choice = "yes" if value else "no"
        if choice not in spec.choices:
            raise TaggerError(f"{description} must be {' or '.join(spec.choices)}, not {value!r}")
        return choice
    if spec.value_type is str:
        return value
    return validate_number(value, description, spec.value_type, spec.minimum, spec.maximum)
