"""`inspect_model`: the features and transitions with the largest weights."""

from pathlib import Path

import pytest

import tagger
from tagger.features.fingerprints import FeatureStrings, HashedSubstrings
from tagger.features.templates.template import read_preset
from tagger.model.inspection import inspect_model

ROOT = Path(__file__).parents[2]
UNARY, PAIRWISE = 0, 1


@pytest.fixture(scope="module", params=["native", "plain.model", "plain.model.txt"])
def model(request):
    """A Model trained by this package, or by CRF++ in its binary or text format."""
    if request.param == "native":
        template = tagger.parse_template(read_preset("ner") + "#: hide-rare-strings = no")
        return tagger.train(ROOT / "data/train.txt", template=template, max_iter=10).model
    return tagger.load(ROOT / "tests/golden/crfpp" / request.param).model


def lookup_weight_rows(layer, order):
    """Return {feature name: row of weights} for the UNARY or PAIRWISE features of `layer`."""
    index = list(layer.featurizer.indexes)[order]
    names = index.list_features()[0].to_list()
    rows = index.lookup_rows(FeatureStrings.from_substrings(HashedSubstrings.from_texts(names)))
    weight_rows = layer.weights[order].sum_rows(rows[None]).tolist()
    return dict(zip(names, weight_rows, strict=True))


def test_inspect_lists_the_features_with_the_largest_weights(model):
    features_by_label = inspect_model(model, top=4)["features"]
    weight_rows = lookup_weight_rows(model.layer, UNARY)
    assert list(features_by_label) == model.layer.label_encoder.model_labels
    for label_id, features in enumerate(features_by_label.values()):
        ascending = sorted(row[label_id] for row in weight_rows.values())
        expected_positive = [weight for weight in reversed(ascending[-4:]) if weight > 0]
        expected_negative = [weight for weight in ascending[:4] if weight < 0]
        assert [entry["weight"] for entry in features["for"]] == expected_positive
        assert [entry["weight"] for entry in features["against"]] == expected_negative
        for entry in features["for"]:
            assert weight_rows[entry["feature"]][label_id] == entry["weight"]


def test_inspect_lists_the_allowed_transitions_with_the_lowest_weights(model):
    labels = model.layer.label_encoder.model_labels
    constraints = model.layer.label_encoder.constraints
    allowed_weights = {
        (feature, previous_label, label): row[previous_id * len(labels) + label_id]
        for feature, row in lookup_weight_rows(model.layer, PAIRWISE).items()
        for previous_id, previous_label in enumerate(labels)
        for label_id, label in enumerate(labels)
        if not constraints or constraints.allowed_pairs[previous_id, label_id]
    }
    entries = inspect_model(model, top=3)["transitions"]["against"]
    actual = [allowed_weights[entry["feature"], entry["from"], entry["to"]] for entry in entries]
    assert actual == sorted(allowed_weights.values())[:3]


def test_inspect_expands_a_user_label_to_its_model_labels():
    model = tagger.train(ROOT / "data/train.txt", max_iter=2).model
    report = inspect_model(model, 50, "B-PER")
    assert list(report["features"]) == ["B-PER", "S-PER"]
    for entry in report["transitions"]["for"]:
        assert {entry["from"], entry["to"]} & {"B-PER", "S-PER"}
    with pytest.raises(tagger.TaggerError, match=r"no label 'b-per'; its labels include \['B-PER'"):
        inspect_model(model, label="b-per")
