"""The interface of a learner: its declaration, its input and the steps that it yields."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tagger.arrays import Array
from tagger.features.groups import ByOrder
from tagger.optimizers.examples import FeatureCounts, TrainingData
from tagger.optimizers.options import TrainingOptions
from tagger.weights.weights import ParameterLayout, Weights

UNREACHABLE_COUNT = 1 << 40  # a count that no feature reaches


class WeightPrior(NamedTuple):
    """The Gaussian prior of a warm start. The penalties apply to (w - mean) * sqrt(precision)."""

    mean: Array  # [layout.size]
    precision: Array  # [layout.size]: 1 for a new feature, larger for one of the initial model


class Problem(NamedTuple):
    """The input of a learner."""

    data: TrainingData
    layout: ParameterLayout
    options: TrainingOptions
    initial_weights: Array  # [layout.size]; its dtype sets the floating-point precision
    counts: ByOrder[FeatureCounts]
    is_outside: Array  # [L]: whether the label is O
    is_calibration: Array  # [sentences]: whether the preliminary fit of a CRF or MEMM excludes it
    prior: WeightPrior | None = None

    def compute_costs(self, margin: float) -> Array:
        """Return [L]: the margin by which each gold label should outscore every other label."""
        return margin * (1 - (1 - self.options.outside_cost) * self.is_outside)


class Step(NamedTuple):
    """The state of a learner after one iteration."""

    iteration: int  # from 1
    get_weights: Callable[[], Weights]  # valid only until the learner resumes
    objective: float | None = None
    errors: int | None = None  # the mislabeled tokens of this epoch, for the online learners
    stop_reason: str | None = None  # set on the last step of the preliminary and of the final fit
    is_preliminary: bool = False  # whether the fit excludes the calibration sentences


class DensityPolicy(NamedTuple):
    """Selects the features that have a weight for every column, not only for the observed ones."""

    min_count: int
    # The maximum number of dense weights in a table; `min_count` is raised to meet it, unless the
    # option `dense_count` is set. If None, `min_count` is fixed.
    budget: int | None = None


class Learner(NamedTuple):
    """A training algorithm, with its option defaults, capabilities and requirements."""

    fit: Callable[[Problem], Iterator[Step]]
    defaults: Mapping[str, Any]  # of the options that it accepts in addition to COMMON_OPTIONS
    density: ByOrder[DensityPolicy]
    work_vector_count: int = 6  # the peak number of arrays as large as the parameter vector
    has_probabilities: bool = False
    supports_cluster: bool = False
    is_count_based: bool = False  # if true, it accepts no feature values, B macros or warm start
    preset: str | None = None  # its default template, regardless of the data
