"""Training the models that are stored inside a tokenizer."""

from tagger.model.history import TrainingHistory
from tagger.model.model import Model
from tagger.training.extraction import LocalDataSource
from tagger.training.job import TrainingJob
from tagger.training.pipeline import train_model


def train_tokenizer_model(job: TrainingJob, source: LocalDataSource) -> Model:
    """Train `job` without calibration, and keep only what decoding needs."""
    model = train_model(job._replace(calibrates=False), source, None, None)
    return model.with_layer_fields(
        calibration=None, vocabulary=None, history=TrainingHistory(), training={}
    )
