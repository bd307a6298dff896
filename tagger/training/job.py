"""A training job: the decisions that are made from the corpus before any feature is extracted."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tagger.corpus.corpus import LabeledCorpus, RecordCorpus
from tagger.errors import TaggerError
from tagger.evaluation.diagnostics import format_count
from tagger.features.dense.word_vectors import WordVectors
from tagger.features.featurizer import Featurizer
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.features.templates.template import Template, load_template
from tagger.formats.schema.input_schema import InputSchema
from tagger.io.files import PathLike
from tagger.labels.components import add_components
from tagger.labels.encoder import LabelEncoder
from tagger.labels.scheme_selection import (
    choose_label_encoder,
    merge_unknown_labels,
    normalize_labels,
)
from tagger.labels.schemes import OUTSIDE
from tagger.labels.spans import find_ill_formed
from tagger.learners import LEARNERS
from tagger.messages import log_info, log_warning
from tagger.model.model import Model
from tagger.optimizers.options import OPTION_SPECS, TrainingOptions
from tagger.optimizers.problem import Learner
from tagger.tokenization.tokenizer import CHARACTER_TOKENIZER, Tokenizer
from tagger.training.extraction import LocalDataSource, TrainingDataSource
from tagger.training.job_template import (
    attach_resources,
    choose_preset,
    fit_template,
    get_preset_name,
    is_character_level,
    validate_word_column,
)
from tagger.training.options import Settings, resolve_options
lazy from tagger.encoder.encoder import Encoder
lazy from tagger.training.lexicon.lexicon import Lexicon


class TrainingJob(NamedTuple):
    """What to train: the features, the labels, the learner and its options."""

    featurizer: Featurizer  # without indexes
    label_encoder: LabelEncoder
    learner: Learner
    settings: Mapping[str, Any]  # the resolved value of each option that the learner has
    is_partially_labeled: bool = False  # whether some labels are unknown
    tokenizer: Tokenizer = Tokenizer()
    initial_model: Model | None = None  # for a warm start
    preset: str | None = None  # the name of the template, if it is a preset
    calibrates: bool = False  # whether to fit a calibration, rather than use the default
    defers_pruning: bool = False  # whether the caller prunes the model, together with other layers
    memory_hint: str = "Raise --dense-count or --min-count"  # for the out-of-memory error
    lexicon: Lexicon | None = None

    @property
    def options(self) -> TrainingOptions:
        """`settings`, with neutral values for the options that the learner does not have."""
        return TrainingOptions(**self.settings)


def plan_job(
    source: TrainingDataSource,
    template: Template | PathLike | None,
    user_options: Mapping[str, Any],
    initial_model: Model | None = None,
    clusters: PathLike | None = None,
    vectors: WordVectors | None = None,
    encoder: Encoder | None = None,
    lexicon: Lexicon | None = None,
) -> TrainingJob:
    """Choose the template, the options and the label encoding for `source`, and validate them.

    Without `template`, the job has that of `initial_model`, or else a preset that suits the data.
    """
    require_single_layer(source.schema, "this operation")
    _validate_inputs(source.sample, initial_model)
    if template is not None:
        if not isinstance(template, Template):
            template = load_template(template)
        validate_word_column(template, source.schema)
    initial_encoder = initial_template = preset = None
    if initial_model:
        initial_encoder = initial_model.layer.label_encoder
        initial_template = initial_model.layer.template
        if template is None:
            template = initial_template
            preset = initial_model.layer.history.preset

    # The preset depends on the label scheme, and the final options depend on the preset.
    settings = {**_get_inherited_settings(initial_model), **(template.options if template else {})}
    label_options = TrainingOptions(**resolve_options(user_options, settings))
    labels = merge_unknown_labels(source.sample.labels, label_options.unknown_label)
    unknown_label = label_options.unknown_label
    if unknown_label not in labels.values:
        unknown_label = None
    corpus, scheme, dialect = normalize_labels(
        replace(source.sample, labels=labels),
        label_options.scheme,
        label_options.outside_label,
        unknown_label,
        initial_encoder,
    )

    if template is None:
        required_preset = LEARNERS[label_options.algorithm].preset
        template = load_template(required_preset or choose_preset(corpus, scheme))
        log_info(f"template: {template.name}, chosen from the data")
    preset = get_preset_name(template) or preset
    template = attach_resources(template, corpus, clusters, vectors, initial_template)
    template = template.with_encoder(encoder or template.encoder)
    settings |= template.options
    options = _resolve_job_options(user_options, settings, template, source, initial_model)

    label_encoder = choose_label_encoder(
        corpus, scheme, options.get("scheme"), unknown_label, initial_encoder, dialect
    )
    label_encoder = _add_label_components(label_encoder, corpus, options, initial_encoder)
    if len(label_encoder.model_labels) == 1 or (len(labels.values) == 1 and not initial_encoder):
        log_warning(f"there is only one label, {labels.values[0]!r}; see --label-column")
    if scheme and unknown_label is None:
        _log_ill_formed_spans(corpus, scheme)

    if lexicon:
        lexicon.validate_layer(source.schema, label_encoder, LEARNERS[options["algorithm"]])
    template = fit_template(template, source, label_encoder, initial_template)
    return TrainingJob(
        featurizer=TemplateFeaturizer(template),
        label_encoder=label_encoder,
        learner=LEARNERS[options["algorithm"]],
        settings=options,
        is_partially_labeled=bool(unknown_label),
        tokenizer=_get_default_tokenizer(corpus, initial_model),
        initial_model=initial_model,
        preset=preset,
        calibrates=True,
        lexicon=lexicon,
    )


def require_single_layer(schema: InputSchema, operation: str) -> None:
    """Raise TaggerError, which names `operation`, if the data of `schema` has named layers."""
    if schema.layers:
        names = ", ".join(layer.name for layer in schema.layers)
        raise TaggerError(
            f"{operation} needs one label column of tags or spans, but the data has the layers"
            f" {names}; give another --label-column"
        )


def plan_subset_job(job: TrainingJob, subset: TrainingDataSource) -> TrainingJob:
    """Return an uncalibrated job like `job`, with the labels and counts of `subset`."""
    new_job = plan_job(subset, job.featurizer.template, job.settings, lexicon=job.lexicon)
    return new_job._replace(calibrates=False)


def describe_data(job: TrainingJob, source: TrainingDataSource) -> str:
    """Return one line with the size, the column roles and the labels of the training data."""
    schema = source.schema
    text = describe_source(source)
    used_inputs = schema.limit_inputs(job.featurizer.template.column_count).inputs
    unused_inputs = schema.inputs[len(used_inputs) :]
    if unused_inputs:
        text += f" (the template does not read {', '.join(map(str, unused_inputs))})"
    return f"{text}; {describe_labels(job)}"


def describe_source(source: TrainingDataSource) -> str:
    """Return the size and the column roles of the training data."""
    lengths = source.sentence_index.lengths
    sizes = f"{format_count(len(lengths), 'sentence')}, {format_count(lengths.sum(), 'token')}"
    return f"read {sizes}; columns: {source.schema.describe()}"


def describe_labels(job: TrainingJob) -> str:
    """Return the number of labels, and their span scheme."""
    label_encoder = job.label_encoder
    text = format_count(len(label_encoder.user_labels), "label")
    if label_encoder.scheme:
        text += f", spans in {label_encoder.scheme}"
    if label_encoder.model_scheme != label_encoder.scheme:
        text += f" ({label_encoder.model_scheme} inside)"
    return text


def _validate_inputs(corpus: LabeledCorpus, initial_model: Model | None) -> None:
    """Reject data without annotations, and an initial model without a template."""
    if corpus.labels is None:
        raise TaggerError("the training data has no labels")
    if isinstance(corpus, RecordCorpus) and corpus.labels.values == [OUTSIDE] and not initial_model:
        raise TaggerError(
            f"{corpus.format_location(0)}: neither this text nor any other has a span; export the"
            " annotations too, or name their field with --label-column"
        )
    if initial_model and not initial_model.layer.featurizer.reads_words:
        raise TaggerError("the --init model has no template: it was trained on feature dicts")


def _get_inherited_settings(initial_model: Model | None) -> Settings:
    """Return the options of `initial_model` as defaults, scoped to its algorithm."""
    if initial_model is None:
        return {}
    layer = initial_model.layer
    initial_options = layer.history.options
    values = {}
    algorithm = initial_options.get("algorithm")
    if algorithm in LEARNERS and not LEARNERS[algorithm].is_count_based:
        values["algorithm"] = algorithm
        for name, spec in OPTION_SPECS.items():
            if spec.is_inherited and name in initial_options:
                values[f"{algorithm}.{name}"] = initial_options[name]
    model_scheme = layer.label_encoder.model_scheme
    if layer.scheme != model_scheme or layer.scheme is None:
        values["scheme"] = model_scheme or "none"
    return {key: (value, "the --init model") for key, value in values.items()}


def _resolve_job_options(
    user_options: Mapping[str, Any],
    settings: Settings,
    template: Template,
    source: TrainingDataSource,
    initial_model: Model | None,
) -> dict[str, Any]:
    """Resolve the options, with the restrictions of a cluster and of a count-based learner."""
    resources = {"vectors": template.vectors, "encoder": template.encoder}
    dense_scopes = [scope for scope, resource in resources.items() if resource]
    options = resolve_options(user_options, settings, dense_scopes)
    if not isinstance(source, LocalDataSource):
        _validate_cluster_job(template, options["algorithm"], user_options)
        options = resolve_options({**user_options, "optimiser": "lbfgs"}, settings, dense_scopes)
    if LEARNERS[options["algorithm"]].is_count_based:
        _validate_hmm_job(template, initial_model, user_options)
        options.pop("prune", None)
    return options


def _validate_cluster_job(
    template: Template, algorithm: str, user_options: Mapping[str, Any]
) -> None:
    """Reject the features, the algorithms and the optimizer that cannot train on a cluster."""
    if template.encoder:
        raise TaggerError("a model with an encoder trains on one machine; leave out --scheduler")
    if not LEARNERS[algorithm].supports_cluster:
        supported = [name for name, learner in LEARNERS.items() if learner.supports_cluster]
        raise TaggerError(f"only {' and '.join(supported)} train on a cluster, not {algorithm}")
    if user_options.get("optimiser") == "adagrad":
        raise TaggerError("adagrad takes its steps sequentially, so it has no use for --scheduler")


def _validate_hmm_job(
    template: Template, initial_model: Model | None, user_options: Mapping[str, Any]
) -> None:
    """Reject the options and template lines that estimation from counts cannot support."""
    if user_options.get("prune"):
        raise TaggerError("an HMM needs all its counts; leave out --prune")
    if initial_model:
        raise TaggerError("an HMM has no warm start; leave out --init, and give all the data")
    if template.encoder:
        raise TaggerError("an HMM cannot use an encoder; use -a crf")
    for line in template.lines:
        if line.value_macros or line.vector_macro or (line.is_pairwise and line.all_macros):
            raise TaggerError(
                f"{line.location}: an HMM takes neither %v, %e nor a B line with a macro; "
                "remove the line, or use -a crf"
            )


def _add_label_components(
    label_encoder: LabelEncoder,
    corpus: LabeledCorpus,
    options: Mapping[str, Any],
    initial_encoder: LabelEncoder | None,
) -> LabelEncoder:
    """Split labels into components with shared weights, if the initial model or `options` do."""
    if initial_encoder:
        has_components = initial_encoder.component_matrix is not None
    else:
        has_components = options.get("label_parts") == "yes"
    if not has_components:
        return label_encoder
    if "label_parts" not in options:
        raise TaggerError(
            "the labels of the --init model share their parts' weights, which "
            f"{options['algorithm']} cannot learn; leave out -a"
        )
    gold = label_encoder.encode(corpus)
    counts = np.bincount(gold[gold >= 0], minlength=len(label_encoder.model_labels))
    initial_components = initial_encoder.components if initial_encoder else ()
    return add_components(label_encoder, counts, initial_components)


def _log_ill_formed_spans(corpus: LabeledCorpus, scheme: str) -> None:
    """Log the location of the first label that violates `scheme`, if there is one."""
    token_indices = find_ill_formed(corpus.labels, corpus.lengths, scheme)
    if len(token_indices):
        log_info(
            f"{corpus.format_location(token_indices[0])}: a label breaks the scheme {scheme}; such"
            " spans are read as conlleval would, and `tagger check` lists them"
        )


def _get_default_tokenizer(corpus: LabeledCorpus, initial_model: Model | None) -> Tokenizer:
    """Return the tokenizer that the job has unless one is fitted to the data."""
    if initial_model:
        return initial_model.tokenizer
    return CHARACTER_TOKENIZER if is_character_level(corpus) else Tokenizer()
