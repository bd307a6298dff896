"""Validating sklearn-crfsuite's parameters, and translating them to training options."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from tagger.errors import TaggerError
from tagger.optimizers.problem import UNREACHABLE_COUNT
from tagger.training.options import resolve_options, validate_number

# These affect only how CRFsuite reaches the optimum, so they are accepted and ignored.
IGNORED_PARAMETERS = (
    *("num_memories", "epsilon", "linesearch", "max_linesearch", "keep_tempfiles"),
    *(f"calibration_{name}" for name in ("eta", "rate", "samples", "candidates", "max_trials")),
)
# These would change the result and have no equivalent, so only CRFsuite's default is accepted.
FIXED_PARAMETERS = {
    **dict.fromkeys(("variance", "gamma", "model_filename", "trainer_cls")),
    "pa_type": 1,
    "error_sensitive": True,
    "averaging": True,
}

_LEARNER_BY_ALGORITHM = {"lbfgs": "crf", "l2sgd": "crf", "ap": "perceptron", "pa": "mira"}
_CRF_ALGORITHMS = ["lbfgs", "l2sgd"]  # they have the same optimum
_ALGORITHMS_BY_PARAMETER = {
    "c1": ["lbfgs"],
    "c2": _CRF_ALGORITHMS,
    "delta": _CRF_ALGORITHMS,
    "period": _CRF_ALGORITHMS,
    "c": ["pa"],
}
# The type of each minimum is the type of the parameter.
_MIN_VALUES = {"min_freq": 0.0, "c1": 0.0, "c2": 0.0, "delta": 0.0, "c": 1e-9, "period": 1.0}
_MIN_VALUES |= {"max_iterations": 1, "seed": 0, "threads": 1}
_DEFAULT_PERIOD = 10
_DENSE_COUNT_BY_ALL_POSSIBLE_STATES = {None: None, True: 1, False: UNREACHABLE_COUNT}
# CRFsuite's ap and pa update after every sentence, for 100 epochs. With the small feature sets that
# callers usually have, the learners' default batch sizes score up to 8 points of F1 below that.
# These defaults were chosen on the dev sets of CoNLL-2002, with 200 to 8,000 training sentences.
_ONLINE_DEFAULTS = {"batch_size": 4, "max_iter": 20}
_DEFAULTS_BY_ALGORITHM = {"ap": _ONLINE_DEFAULTS | {"margin": 10}, "pa": _ONLINE_DEFAULTS}


def translate_parameters(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Validate the result of `CRF.get_params`, and return the resolved training options."""
    algorithm = parameters["algorithm"] or "lbfgs"
    if algorithm not in _LEARNER_BY_ALGORITHM:
        raise TaggerError(
            f"algorithm must be one of {', '.join(_LEARNER_BY_ALGORITHM)}, not {algorithm!r}"
        )
    for name, value in parameters.items():
        if value is not None:
            _validate_parameter(name, value, algorithm)

    learner_name = _LEARNER_BY_ALGORITHM[algorithm]
    c2 = 1.0 if parameters["c2"] is None else parameters["c2"]
    l2_by_learner = {"crf": 2 * c2, "mira": 1 / (parameters["c"] or 1)}
    tolerance = None
    if parameters["delta"] is not None:
        tolerance = parameters["delta"] / (parameters["period"] or _DEFAULT_PERIOD)
    user_options = {
        "algorithm": learner_name,
        "l2": l2_by_learner.get(learner_name),
        "l1": parameters["c1"],
        "max_iter": parameters["max_iterations"],
        "tolerance": tolerance,
        "min_count": math.ceil(parameters["min_freq"] or 1),
        "dense_count": _DENSE_COUNT_BY_ALL_POSSIBLE_STATES[parameters["all_possible_states"]],
        "seed": parameters["seed"],
        "threads": parameters["threads"],
    }
    defaults = _DEFAULTS_BY_ALGORITHM.get(algorithm, {})
    settings = {name: (value, algorithm) for name, value in defaults.items()}
    return resolve_options(user_options, settings)


def _validate_parameter(name: str, value: Any, algorithm: str) -> None:
    """Raise `TaggerError` if `algorithm` lacks the parameter `name`, or `value` is out of range."""
    supported_algorithms = _ALGORITHMS_BY_PARAMETER.get(name, [algorithm])
    if algorithm not in supported_algorithms:
        raise TaggerError(
            f"{name} means nothing to {algorithm!r}; it is for {supported_algorithms[0]!r}"
        )
    if name in FIXED_PARAMETERS and value != FIXED_PARAMETERS[name]:
        raise TaggerError(f"tagger.CRF has nothing like {name}={value!r}; leave it out")
    if name.startswith("all_possible") and value not in (True, False):
        raise TaggerError(f"{name} must be True, False or None, not {value!r}")
    if name in _MIN_VALUES:
        minimum = _MIN_VALUES[name]
        number = value if isinstance(value, Real) else repr(value)  # so that "1" is rejected
        validate_number(number, name, type(minimum), minimum)
