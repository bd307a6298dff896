"""The training stage that hides the strings that occur in only one document."""

from dataclasses import replace

import numpy as np

from tagger.arrays import Array
from tagger.features.groups import ByOrder, map_by_order
from tagger.features.templates.expansion import TemplateFeaturizer
from tagger.model.model import Model
from tagger.model.redaction import redact_model, redact_schema, redact_tokenizer
from tagger.optimizers.examples import TrainingData
from tagger.training.extraction import TrainingDataSource
from tagger.training.job import TrainingJob
from tagger.training.privacy import assign_units, select_public_strings
from tagger.training.weight_plan import TablePlan


class Redactor:
    """Records which strings of the training data are public, and hides the others in a model."""

    def __init__(self, job: TrainingJob, source: TrainingDataSource) -> None:
        """Scan the text. This must precede extraction, after which a cluster holds no text."""
        self._job = job
        self._source = source
        self._units = assign_units(source.sentence_index)
        phrases = job.featurizer.template.get_readable_phrases()
        string_ranges = source.find_string_ranges(self._units, phrases)
        self._words, self._phrases = select_public_strings(string_ranges, phrases)
        if job.initial_model and job.initial_model.redacted:
            # Its readable strings were public in the data that it was trained on.
            initial_template = job.initial_model.layer.template
            self._words.update(initial_template.frequencies.readable_words)
            self._phrases.update(initial_template.get_readable_phrases())

    def find_public_rows(self, data: TrainingData, plans: ByOrder[TablePlan]) -> ByOrder[Array]:
        """Return [rows] for each table: whether the name of the row's feature is public."""
        row_counts = map_by_order(lambda plan: plan.pattern.row_count, plans)
        ranges = self._source.find_feature_ranges(data, self._units, row_counts)
        lines = self._job.featurizer.template.lines
        is_constant = np.array([not line.macros for line in lines])  # its features hold no data
        masks = map_by_order(lambda table_ranges: table_ranges.is_public, ranges)
        for mask, plan in zip(masks, plans, strict=True):
            line_indices = plan.features.lines.take(plan.retained)
            mask[1:] |= is_constant.take(line_indices)
        return masks

    def redact_metadata(self, model: Model) -> Model:
        """Hide the rare strings in the template, schema, tokenizer and origin of `model`."""
        origin = model.origin
        if origin and not origin.redacted:
            origin = redact_model(origin)
        layer = model.layer
        template = layer.template.redact(self._words, self._phrases)
        model = model.with_layer_fields(
            featurizer=TemplateFeaturizer(template, layer.featurizer.indexes)
        )
        return replace(self.redact_schema_and_tokenizer(model), redacted=True, origin=origin)

    def redact_schema_and_tokenizer(self, model: Model) -> Model:
        """Hide the rare strings in those parts of `model` that belong to no layer."""
        initial_model = self._job.initial_model
        tokenizer = model.tokenizer
        if not (initial_model and initial_model.redacted and tokenizer is initial_model.tokenizer):
            tokenizer = redact_tokenizer(tokenizer, self._words)
        return replace(model, schema=redact_schema(model.schema, self._words), tokenizer=tokenizer)
