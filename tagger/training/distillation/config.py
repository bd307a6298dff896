"""A template and options, with which models are trained on different sets of sentences."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tagger.corpus.corpus import LabeledCorpus
from tagger.features.templates.template import Template
from tagger.messages import suppress_messages
from tagger.model.model import Model
from tagger.tokenization.tokenizer import Tokenizer
from tagger.training.distillation.progress import StageCallback, StageProgress
from tagger.training.extraction import LocalDataSource
from tagger.training.fitting import Progress
from tagger.training.job import plan_job
from tagger.training.job_template import get_preset_name
from tagger.training.pipeline import train_model

# Settings that a student adds to a preset. Dropout keeps it from memorizing the teacher's errors.
_STUDENT_SETTINGS = {
    "ner": {
        "crf.optimiser": "adagrad",
        "crf.epochs": "6",
        "crf.learning-rate": "0.35",
        "crf.dropout": "0.5",
        "crf.l2": "0.2",
        "crf.outside-cost": "0.7",  # the teacher has already traded precision for recall
        "vectors.crf.margin": "20",
        "vectors.crf.outside-cost": "0.5",
    }
}


class TrainingConfig(NamedTuple):
    """Everything that determines a model, except its training sentences."""

    template: Template  # with its word classes and dense features
    options: Mapping[str, Any]
    tokenizer: Tokenizer
    dev: LabeledCorpus | None = None

    def with_student_settings(self) -> TrainingConfig:
        """Return a copy with the defaults for machine-labeled data, which `options` override."""
        template = self.template
        values = _STUDENT_SETTINGS.get(get_preset_name(template) or "", {})
        settings = template.settings | {key: (values[key], template.name) for key in values}
        return self._replace(
            template=Template(
                template.name, template.lines, template.resources, settings, template.vectors
            )
        )

    def train(
        self,
        source: LocalDataSource,
        model_name: str,
        on_progress: StageCallback,
        calibrates: bool = False,
    ) -> Model:
        """Train on `source`. `model_name` names the stage in the events of `on_progress`."""
        state = StageProgress(f"training {model_name}", "iterations", 0)
        on_progress(state)

        def report_iteration(_: Progress) -> None:
            nonlocal state
            state = state._replace(completed=state.completed + 1)
            on_progress(state)

        with suppress_messages():  # the caller has logged these decisions for the gold data
            job = plan_job(source, self.template, self.options)
        job = job._replace(tokenizer=self.tokenizer, calibrates=calibrates)
        model = train_model(job, source, self.dev, report_iteration)
        on_progress(state._replace(total=state.completed))
        return model
