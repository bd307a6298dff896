"""Training and cross-validation on files, lists or a Dataset."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from typing import Any

from tagger.api.dataset import LabeledData, Labels, to_dataset
from tagger.api.encoder import EncoderArgument, resolve_encoder
from tagger.api.noisy import NoisyArgument, read_noisy_inputs
from tagger.api.tagger import Tagger, load
from tagger.api.vectors import resolve_vectors
from tagger.corpus.layers import LayerRole
from tagger.errors import TaggerError
from tagger.evaluation.diagnostics import find_data_warnings
from tagger.features.dense.word_vectors import WordVectors
from tagger.features.templates.template import Template
from tagger.formats.schema.input_schema import ReadOptions
from tagger.formats.span_layers import apply_span_layers
from tagger.io.files import PathLike
from tagger.messages import Notify, log_formatted, log_info, redirect_messages
from tagger.model.model import Model
from tagger.tokenization.tokenizer import Tokenizer
from tagger.training.cross_validation import CrossValidationResult, run_cross_validation
from tagger.training.extraction import LocalDataSource, TrainingDataSource
from tagger.training.fitting import ProgressCallback
from tagger.training.job import describe_data, describe_source, plan_job, require_single_layer
from tagger.training.job_tokenizer import choose_tokenizer
from tagger.training.nesting import split_nested_spans
from tagger.training.pipeline import train_model
from tagger.training.tokenizer_fitting import require_token_data, tokenize_corpus
lazy from tagger.distributed.cluster import connect
lazy from tagger.distributed.training import RemoteDataSource
lazy from tagger.training.layer_plan import plan_layered_job, validate_initial_layers
lazy from tagger.training.layered import train_layered_model
lazy from tagger.training.lexicon.lexicon import Lexicon, load_lexicon
lazy from tagger.training.noisy.correction import build_noisy_data


def train(
    data: LabeledData,
    labels: Labels | None = None,
    *,
    noisy: NoisyArgument = None,
    template: Template | PathLike | None = None,
    clusters: PathLike | None = None,
    lexicon: Lexicon | PathLike | None = None,
    vectors: WordVectors | PathLike | None = None,
    encoder: EncoderArgument = None,
    encoder_cache: PathLike | None = None,
    dev: LabeledData | tuple[LabeledData, Labels] | None = None,
    init: Tagger | PathLike | None = None,
    reading: ReadOptions | None = None,
    tokenizer: str | None = None,
    span_layers: int | None = None,
    scheduler: str | None = None,
    notify: Notify | None = None,
    on_progress: ProgressCallback = None,
    **options: Any,
) -> Tagger:
    """Train on files, on a Dataset, on sentences and their labels, or on texts and their spans.

    `noisy` is more data, with machine labels, which are corrected by a model of the gold `data`.
    `span_layers` is the maximum number of layers of nested spans; by default the data decides.
    `lexicon` is a file of word forms with their possible tags and lemmas.
    `options` are those of `tagger train`, such as `algorithm="perceptron"` or `l2=0.5`.
    `notify` receives each message that the command would print. `on_progress` receives the
    metrics of each iteration.
    """
    if init is not None and not isinstance(init, Tagger):
        init = load(init)
    initial_model = None if init is None else init.model
    read_options = merge_tokenizer_option(reading, tokenizer)
    inherited_tokenizer = None
    if initial_model and not read_options.tokenizer:
        inherited_tokenizer = initial_model.tokenizer
    with redirect_messages(notify), ExitStack() as stack:
        source: TrainingDataSource
        if scheduler:
            if noisy:
                raise TaggerError("noisy labels are corrected on one machine; omit --scheduler")
            cluster = stack.enter_context(connect(scheduler))
            source = RemoteDataSource(cluster, data, read_options)
            require_token_data(source.schema)
        else:
            source = load_local_source(data, labels, read_options, inherited_tokenizer)
            flag = _find_single_layer_flag(options, noisy)
            has_plain_init = initial_model and not initial_model.is_layered
            if template or options.get("algorithm") or flag or has_plain_init:
                source = _treat_lemmas_as_labels(source)
            source = split_nested_spans(source, span_layers, initial_model, flag)
        _validate_layer_support(source, initial_model, noisy)
        vectors = resolve_vectors(vectors)
        encoder = resolve_encoder(encoder, encoder_cache, options.get("threads"), initial_model)
        lexicon = None if lexicon is None else load_lexicon(lexicon, source)
        build_job = partial(
            plan_job, clusters=clusters, vectors=vectors, encoder=encoder, lexicon=lexicon
        )
        layered_job = None
        if source.schema.layers:
            assert isinstance(source, LocalDataSource)
            layered_job = plan_layered_job(source, template, options, build_job, initial_model)
            job = layered_job.primary
            log_info(describe_source(source))
        else:
            job = build_job(source, template, options, initial_model)
            log_info(describe_data(job, source))
        stack.enter_context(job.featurizer.template.cache_encoder_states())
        log_data_warnings(source)
        dev_corpus = None
        if dev is not None:  # read first, since fitting the tokenizer can be slow
            dev_corpus = to_dataset(dev, None, read_options, source.schema).corpus
        noisy_inputs = read_noisy_inputs(noisy, read_options, source)
        job = job._replace(tokenizer=choose_tokenizer(job, source, read_options.tokenizer))
        if dev_corpus:
            dev_corpus = tokenize_corpus(dev_corpus, job.tokenizer, None)
            dev_corpus = apply_span_layers(dev_corpus, source.schema)
        if layered_job:
            assert isinstance(source, LocalDataSource)
            layered_job = layered_job._replace(primary=job)
            return Tagger(train_layered_model(layered_job, source, dev_corpus, on_progress))
        if noisy_inputs:
            assert isinstance(source, LocalDataSource)
            noisy_data = build_noisy_data(noisy_inputs, job, source.sample, dev_corpus, on_progress)
            if noisy_data:
                job, source = noisy_data.augment(job, source)
            del noisy_inputs, noisy_data  # frees the auxiliary model before the largest fit
        return Tagger(train_model(job, source, dev_corpus, on_progress))


def cross_validate(
    data: LabeledData,
    labels: Labels | None = None,
    *,
    folds: int = 5,
    grid: Mapping[str, Sequence[Any]] | None = None,
    errors: bool = False,
    curve: bool = False,
    noisy: NoisyArgument = None,
    template: Template | PathLike | None = None,
    clusters: PathLike | None = None,
    lexicon: Lexicon | PathLike | None = None,
    vectors: WordVectors | PathLike | None = None,
    encoder: EncoderArgument = None,
    encoder_cache: PathLike | None = None,
    reading: ReadOptions | None = None,
    tokenizer: str | None = None,
    span_layers: int | None = None,
    notify: Notify | None = None,
    on_progress: ProgressCallback = None,
    **options: Any,
) -> CrossValidationResult:
    """Cross-validate every combination of the values in `grid`, such as `{"l2": [0.3, 1]}`.

    For the best combination, `errors` adds the gold labels that are likely to be wrong, and `curve`
    adds a learning curve. The other arguments are those of `train`. Only `data` is split into
    folds, and every fold trains on all of `noisy`.
    """
    read_options = merge_tokenizer_option(reading, tokenizer)
    with redirect_messages(notify):
        source = load_local_source(data, labels, read_options, None)
        flag = _find_single_layer_flag(options, noisy, errors)
        if template or options.get("algorithm") or flag:
            source = _treat_lemmas_as_labels(source)
        source = split_nested_spans(source, span_layers, None, flag)
        _validate_layer_support(source, None, noisy, errors)
        log_data_warnings(source)
        vectors = resolve_vectors(vectors)
        encoder = resolve_encoder(encoder, encoder_cache, options.get("threads"))
        lexicon = None if lexicon is None else load_lexicon(lexicon, source)
        build_job = partial(
            plan_job, clusters=clusters, vectors=vectors, encoder=encoder, lexicon=lexicon
        )
        return run_cross_validation(
            source,
            partial(plan_layered_job, source, template, build_job=build_job)
            if source.schema.layers
            else partial(build_job, source, template),
            options,
            folds,
            grid or {},
            on_progress,
            read_options.tokenizer,
            errors=errors,
            curve=curve,
            noisy=read_noisy_inputs(noisy, read_options, source),
        )


def _find_single_layer_flag(
    options: Mapping[str, Any], noisy: NoisyArgument, errors: bool = False
) -> str | None:
    """Return the flag of a given option that excludes layers of nested spans, if there is one."""
    values = {"--noisy": noisy, "--errors": errors, "--unknown-label": options.get("unknown_label")}
    return next(filter(values.get, values), None)


def _treat_lemmas_as_labels(source: LocalDataSource) -> LocalDataSource:
    """Make lemmas an ordinary label column if they are the only one, for options that need that."""
    layers = source.schema.layers
    if [layer.role for layer in layers] != [LayerRole.LEMMAS]:
        return source
    name = layers[0].name
    return LocalDataSource(source.sample.select_layer(name), source.schema.select_layer(name))


def _validate_layer_support(
    source: TrainingDataSource,
    initial_model: Model | None,
    noisy: NoisyArgument,
    errors: bool = False,
) -> None:
    """Reject the options that do not support the layers of `source`."""
    names = [layer.name for layer in source.schema.layers]
    is_remote = not isinstance(source, LocalDataSource)
    is_requested = {"--noisy": bool(noisy), "--scheduler": is_remote, "--errors": errors}
    flag = next(filter(is_requested.get, is_requested), None)
    if flag:
        require_single_layer(source.schema, flag)
    if names or (initial_model and initial_model.is_layered):
        validate_initial_layers(names, initial_model)


def merge_tokenizer_option(
    read_options: ReadOptions | None, tokenizer_name: str | None
) -> ReadOptions:
    """Return `read_options` or the defaults, with `tokenizer_name` overriding their tokenizer."""
    read_options = read_options or ReadOptions()
    return read_options._replace(tokenizer=tokenizer_name or read_options.tokenizer)


def load_local_source(
    data: LabeledData,
    labels: Labels | None,
    read_options: ReadOptions,
    inherited_tokenizer: Tokenizer | None,
) -> LocalDataSource:
    """Read `data`. Text records are tokenized by `inherited_tokenizer`, or by `read_options`."""
    dataset = to_dataset(data, labels, read_options)
    corpus = dataset.corpus
    if dataset is data or inherited_tokenizer:  # otherwise `to_dataset` applied `read_options`
        corpus = tokenize_corpus(corpus, inherited_tokenizer, read_options.tokenizer)
    return LocalDataSource(corpus, dataset.schema)


def log_data_warnings(source: TrainingDataSource) -> None:
    """Warn of properties of the training data that suggest a misread file."""
    corpus = source.sample
    names = [layer.name for layer in source.schema.layers if layer.role is LayerRole.LABELS]
    corpora = map(corpus.select_layer, names) if source.schema.layers else [corpus]
    for warning in dict.fromkeys(chain.from_iterable(map(find_data_warnings, corpora))):
        log_formatted(warning)
