"""A fine-tuned transformer, with a label on each word's first subword. Each step is one process.

transformer_peer.py train NAME TRAIN MODEL EPOCHS
transformer_peer.py tag MODEL FILE      adds a column of predictions
"""

import random
import sys
from itertools import batched

import torch
import transformers
from corpora import read_rows

TRAINING_BATCH_SENTENCES = 8
TAGGING_BATCH_SENTENCES = 16
BATCHES_PER_BUCKET = 4  # sentences are sorted by length within a bucket, to reduce padding
LEARNING_RATE = 5e-5
WARMUP_FRACTION = 0.1
IGNORED_LABEL = -100


def tokenize_batch(tokenizer, sentences):
    """Return the model's inputs, and each sentence's first subword index of every word."""
    words = [[row[0] for row in sentence] for sentence in sentences]
    inputs = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
    first_indices = [
        [inputs.word_to_tokens(index, word).start for word in range(len(sentence))]
        for index, sentence in enumerate(sentences)
    ]
    return inputs, first_indices


def plan_epoch(sentences, rng):
    """Return shuffled batches of sentences of similar length."""
    bucket_size = TRAINING_BATCH_SENTENCES * BATCHES_PER_BUCKET
    buckets = batched(rng.sample(sentences, len(sentences)), bucket_size, strict=False)
    ordered = [sentence for bucket in buckets for sentence in sorted(bucket, key=len)]
    batches = list(batched(ordered, TRAINING_BATCH_SENTENCES, strict=False))
    return rng.sample(batches, len(batches))


def train_model(name, path, directory, epoch_count):
    """Fine-tune all weights of the encoder `name` with AdamW, and save the result."""
    torch.manual_seed(0)
    rng = random.Random(0)
    sentences = list(read_rows(path))
    labels = sorted({row[-1] for sentence in sentences for row in sentence})
    tokenizer = transformers.AutoTokenizer.from_pretrained(name, add_prefix_space=True)
    model = transformers.AutoModelForTokenClassification.from_pretrained(
        name, id2label=dict(enumerate(labels))
    ).train()
    batches = [batch for _ in range(int(epoch_count)) for batch in plan_epoch(sentences, rng)]
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    warmup_steps = int(WARMUP_FRACTION * len(batches))
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, warmup_steps, len(batches))
    for batch in batches:
        inputs, first_indices = tokenize_batch(tokenizer, batch)
        gold = torch.full_like(inputs.input_ids, IGNORED_LABEL)
        for sentence_gold, indices, sentence in zip(gold, first_indices, batch, strict=True):
            sentence_gold[indices] = torch.tensor([labels.index(row[-1]) for row in sentence])
        model(**inputs, labels=gold).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    model.save_pretrained(directory)
    tokenizer.save_pretrained(directory)


@torch.inference_mode()
def tag_file(directory, path):
    """Print the rows of `path` with a column of predicted labels."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory, add_prefix_space=True)
    model = transformers.AutoModelForTokenClassification.from_pretrained(directory)
    sentences = list(read_rows(path))
    for batch in batched(sorted(sentences, key=len), TAGGING_BATCH_SENTENCES, strict=False):
        inputs, first_indices = tokenize_batch(tokenizer, batch)
        predictions = model(**inputs).logits.argmax(dim=2)
        for label_ids, indices, sentence in zip(predictions, first_indices, batch, strict=True):
            for row, label_id in zip(sentence, label_ids[indices].tolist(), strict=True):
                row.append(model.config.id2label[label_id])
    for sentence in sentences:
        print(*map(" ".join, sentence), "", sep="\n")


if __name__ == "__main__":
    {"train": train_model, "tag": tag_file}[sys.argv[1]](*sys.argv[2:])
