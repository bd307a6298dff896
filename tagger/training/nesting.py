"""Training on nested spans: the layers of the data, and the template of each layer."""

from tagger.corpus.column import Column
from tagger.corpus.layers import LayerRole, LayerSchema
from tagger.errors import TaggerError
from tagger.features.templates.template import Template, parse_template
from tagger.formats.span_layers import derive_span_layers, inherit_span_layers, is_unused_layer
from tagger.model.layer_protocol import LayerLink
from tagger.model.model import Model
from tagger.optimizers.options import ENCODER_OPTIONS
from tagger.training.extraction import LocalDataSource
from tagger.training.job_template import get_preset_name
from tagger.training.options import validate_number

# A preset's defaults for the CRF, chosen on held-out data of NEREL-BIO and GENIA. A few epochs of
# Adagrad are nearly as accurate as L-BFGS, and several times faster. Label components let all
# types share the evidence for boundaries.
_PRESET_OPTIONS = {
    "optimiser": "adagrad",
    "epochs": 4,
    "learning_rate": 0.35,
    "dropout": 0.3,
    "l2": 0.3,
    "outside_cost": 0.4,
    "label_parts": "yes",
}
# A first layer with at most this many tokens x labels is cheap enough for the preset's optimizer.
_MAX_SMALL_LAYER_SIZE = 1_000_000
# Decoding removes spans below these probabilities. With fewer training spans, the calibration is
# too inexact for that to raise F1.
_FIRST_SPAN_THRESHOLD = 0.25
_LATER_SPAN_THRESHOLD = 0.4
_MIN_SPANS_FOR_THRESHOLD = 20_000
# These lines read an earlier layer's column {0}: the types and boundaries of the adjacent spans,
# alone and with the stems and endings of the words.
_SOURCE_LINES = """
Un{0}-2:%x[-2,{0}]
Un{0}+2:%x[2,{0}]
Un{0}-1+0:%x[-1,{0}]/%x[0,{0}]
Un{0}+0+1:%x[0,{0}]/%x[1,{0}]
Un{0}-1+1:%x[-1,{0}]/%x[0,{0}]/%x[1,{0}]
Un{0}+0+2:%x[0,{0}]/%x[1,{0}]/%x[2,{0}]
Un{0}-2+0:%x[-2,{0}]/%x[-1,{0}]/%x[0,{0}]
Un{0}stem:%x[0,{0}]/%x[0,0|lower|digits|prefix:5]
Un{0}-1stem:%x[-1,{0}]/%x[0,0|lower|digits|prefix:5]
Un{0}+1stem:%x[1,{0}]/%x[0,0|lower|digits|prefix:5]
Un{0}stem-1:%x[0,{0}]/%x[-1,0|lower|digits|prefix:5]
Un{0}stem+1:%x[0,{0}]/%x[1,0|lower|digits|prefix:5]
Un{0}ending:%x[0,{0}]/%x[0,0|lower|digits|suffix:2]
Un{0}-1+0ending:%x[-1,{0}]/%x[0,{0}]/%x[0,0|lower|digits|suffix:2]
Un{0}+0+1ending:%x[0,{0}]/%x[1,{0}]/%x[0,0|lower|digits|suffix:2]
Un{0}+0+1ending+1:%x[0,{0}]/%x[1,{0}]/%x[1,0|lower|digits|suffix:2]
Un{0}markers:%x[-1,{0}|prefix:1]/%x[0,{0}|prefix:1]/%x[1,{0}|prefix:1]
"""


def split_nested_spans(
    source: LocalDataSource,
    layer_count: int | None,
    initial_model: Model | None = None,
    single_layer_flag: str | None = None,
) -> LocalDataSource:
    """Return `source` with its nested spans in at most `layer_count` layers, if it has any.

    `single_layer_flag` names a given option that cannot be combined with nested layers.
    """
    if layer_count is not None:
        layer_count = validate_number(layer_count, "--span-layers", int, 1)
    if single_layer_flag:
        if layer_count and layer_count > 1:
            raise TaggerError(f"{single_layer_flag} needs one layer; leave out --span-layers")
        if source.schema.layers:
            return source
        layer_count = 1
    if initial_model:
        if layer_count and not single_layer_flag:
            raise TaggerError("the --init model determines the layers; leave out --span-layers")
        corpus, schema = inherit_span_layers(source.sample, source.schema, initial_model.schema)
    else:
        corpus, schema = derive_span_layers(source.sample, source.schema, layer_count)
    return source if corpus is source.sample else LocalDataSource(corpus, schema)


def adapt_span_layer(
    layer: LayerSchema, link: LayerLink, template: Template, labels: Column
) -> tuple[LayerLink, Template]:
    """Return the link and the template of the nested `layer`, given those of any other CRF.

    `labels` are the layer's gold labels. A user's template keeps its settings. An unused layer gets
    only a bias, so it costs nothing.
    """
    if is_unused_layer(layer):
        bias = parse_template("U", template.name)
        return LayerLink(link.name), Template(template.name, bias.lines, None, template.settings)
    columns = range(link.input_count, link.column_count)
    template = template.with_extra_lines("".join(map(_SOURCE_LINES.format, columns)))
    if not get_preset_name(template):
        return link, template
    options = {f"crf.{name}": value for name, value in _PRESET_OPTIONS.items()}
    is_small = len(labels.ids) * len(labels.values) <= _MAX_SMALL_LAYER_SIZE
    if is_small and not link.sources:
        options = {"crf.label_parts": "yes"}
    options |= {f"encoder.crf.{name}": value for name, value in ENCODER_OPTIONS.items()}
    settings = template.settings | {
        key.replace("_", "-"): (str(value), template.name) for key, value in options.items()
    }
    return link, Template(
        template.name,
        template.lines,
        template.resources,
        settings,
        template.vectors,
        template.encoder,
    )


def set_span_threshold(model: Model, link: LayerLink, source: LocalDataSource) -> Model:
    """Return `model`, the nested layer `link` of `source`, set to remove its unlikely spans.

    This needs a well-fitted calibration, and BIOES, in which removing a span leaves a valid path.
    """
    calibration, encoder = model.layer.calibration, model.layer.label_encoder
    if not (calibration and calibration.is_fitted and encoder.model_scheme == "bioes"):
        return model
    corpus = source.sample
    span_count = sum(
        len(encoder.find_spans(corpus.layers[layer.name], corpus.lengths).starts)
        for layer in source.schema.layers
        if layer.role is LayerRole.NESTED_SPANS
    )
    if span_count < _MIN_SPANS_FOR_THRESHOLD:
        return model
    threshold = _LATER_SPAN_THRESHOLD if link.sources else _FIRST_SPAN_THRESHOLD
    return model.with_layer_fields(calibration=calibration._replace(min_span_probability=threshold))
