import random
from collections import Counter, OrderedDict

import numpy as np
import pytest

from tagger import TaggerError
from tagger.features.dicts import DictFeaturizer


def flatten_token(token, prefix=""):
    """Return {feature name: non-zero value} by a recursive reference implementation."""
    values = Counter()
    for key, value in token.items() if isinstance(token, dict) else [(key, 1) for key in token]:
        name = prefix + (key.decode() if isinstance(key, bytes) else key)
        if isinstance(value, dict | list | set | tuple):
            values.update(flatten_token(value, name + ":"))
        elif isinstance(value, str | bytes):
            values[f"{name}:{value.decode() if isinstance(value, bytes) else value}"] += 1
        else:
            values[name] += float(value)
    return {name: value for name, value in values.items() if value}


def extract_groups(sentences):
    featurizer = DictFeaturizer()
    return featurizer.extract(featurizer.build_corpus(sentences), slice(None)).unary


def extract_token_features(tokens):
    """Return {feature name: non-zero value} for each token, as `DictFeaturizer` extracts it."""
    result = [Counter() for _ in tokens]
    for ids, features, values, _, is_present in extract_groups([tokens]):
        names = np.array(features.to_strings().to_list(), object).reshape(is_present.shape)
        for line, token in np.argwhere(is_present[:, ids]):
            index = line, ids[token]
            result[token][names[index]] += 1 if values is None else values[index]
    return [
        {name: value for name, value in token_values.items() if value} for token_values in result
    ]


def generate_flat_token(rng):
    word = rng.choice(["a", "bé", "", "1", "x\ny", "=:"])
    token = {"bias": 1.0, "w": word, "long": len(word) > 1, f"r{rng.randrange(60)}": 0.5}
    token["n"] = rng.choice([0, 1, True, 1.0, "1", -2.5, np.float32(4), np.True_, b"raw"])
    return token if rng.random() < 0.9 else {}


def generate_list_token(rng):
    return [f"{rng.choice('abc')}={rng.randrange(5)}" for _ in range(rng.choice([0, 1, 4, 5, 20]))]


def generate_nested_token(rng):
    inner_features = {
        "in": generate_flat_token(rng),
        "set": set(generate_list_token(rng)),
        "tuple": tuple(generate_list_token(rng)),
        b"b": 2,
    }
    return rng.choice(
        [
            generate_flat_token(rng),
            generate_list_token(rng),
            OrderedDict(w="a", out=inner_features, empty={}),
        ]
    )


@pytest.mark.parametrize(
    "generate_token",
    [
        generate_flat_token,
        generate_list_token,
        generate_nested_token,
        lambda rng: {},
        lambda rng: {"a": {}},
    ],
)
@pytest.mark.parametrize("token_count", [1, 30, 900])
def test_groups_match_reference_flattening(generate_token, token_count):
    rng = random.Random(token_count)
    tokens = [generate_token(rng) for _ in range(token_count)]
    assert extract_token_features(tokens) == list(map(flatten_token, tokens))


def test_names_and_values_match_python_crfsuite():
    pycrfsuite = pytest.importorskip("pycrfsuite")
    tokens = [{"a": "b", "c": True, "d": {"e": ["f"], "g": 0.5, "h": "i"}, "j": {"k"}}, ["l", "m"]]
    assert extract_token_features(tokens) == pycrfsuite.ItemSequence(tokens).items()


def test_features_of_one_word_share_one_pattern():
    words = random.Random(0).choices(["ab", "cb", "cd"], k=1000)
    tokens = [{"w": word, "first": word[0], "last": word[1]} for word in words]
    (group,) = extract_groups([tokens])
    assert group.is_present.shape == (3, 3)


@pytest.mark.parametrize(
    ("token", "message"),
    [
        ("word", "a token must be a dict or a list"),
        ({"a": None}, "value must be .* not None"),
        ({"a": {"b": np.ones(2)}}, "value must be"),
        ({"a": float("nan")}, "'a' has the value nan"),
        ({"a": {"b": 1e300}}, "'a:b' has the value 1e"),
        ({"a": 10**400}, "'a' has the value 1"),
        ({3: 1.0}, "name must be a str, not 3"),
        ({"embedding": [0.5, 0.1]}, "name must be a str, not 0.5"),
        ([["a"]], "name must be a str"),
    ],
)
def test_invalid_feature_error_includes_location(token, message):
    with pytest.raises(TaggerError, match=f"sentence 3, token 2: .*{message}"):
        extract_groups([[{"a": 1}], [], [{"a": 1}, token]])
