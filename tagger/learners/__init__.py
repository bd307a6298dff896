"""The six algorithms. Each takes a `Problem`, and yields a `Step` for every iteration."""

from tagger.learners import crf, hmm, memm, mira, perceptron, ssvm

LEARNERS = {
    "crf": crf.LEARNER,
    "perceptron": perceptron.LEARNER,
    "ssvm": ssvm.LEARNER,
    "mira": mira.LEARNER,
    "memm": memm.LEARNER,
    "hmm": hmm.LEARNER,
}
