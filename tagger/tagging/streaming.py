"""Tagging files and pipes batch by batch: on all cores, in order, and in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain
from typing import Any

from tagger.corpus.corpus import Corpus
from tagger.errors import TaggerError
from tagger.features.templates.filters import with_context
from tagger.formats.format import Batch, Output, Sink
from tagger.formats.output.destination import RerunPolicy, open_destination
from tagger.formats.reading import read_batches
from tagger.formats.registry import FORMATS
from tagger.formats.schema.input_schema import ReadOptions
from tagger.io.chunks import BLOCK_BYTES, Paths
from tagger.io.files import write_all
from tagger.model.decoding import DecodeOptions
from tagger.model.model import Model
from tagger.parallel import ThreadPool, count_cores
from tagger.tagging.batch_tagging import select_record_format, tag_batch
lazy from tagger.model.text_tagging import require_text_support

OUTPUT_FORMATS = (
    "conll",
    "jsonl",
    "vertical",
    *(name for name in FORMATS if FORMATS[name].writes_records),
)
_MIN_BATCH_BYTES = 1 << 10
_ENCODER_BATCH_BYTES = 1 << 17
_OVERSIZE_FACTOR = 2  # only a long sentence makes a batch this much larger than planned
_MAX_DEFAULT_THREADS = 4  # each thread holds a batch, and all share one interpreter lock


def tag_files(
    model: Model,
    paths: Paths,
    read_options: ReadOptions,
    decode_options: DecodeOptions,
    stream: Any,
    threads: int | None = None,
    allowed_column: int | None = None,
    output_format: str | None = None,
    selector: Callable[[Any, bool], Any] | None = None,
    on_batch: Callable[[int], object] | None = None,
) -> None:
    """Tag the files at `paths`, and write the output to `stream`, which is from `open_output`.

    `output_format` is one of `OUTPUT_FORMATS`. By default the output has the input's format, or is
    JSON lines if `decode_options.spans`. `selector` receives all jobs, and whether they are written
    as records; it returns the jobs to write, each optionally with its prediction. `on_batch`
    receives the size in bytes of each batch that has been processed.
    """
    model.validate_options(decode_options)
    if allowed_column is not None and model.is_layered:
        raise TaggerError(
            "a column of allowed labels restricts one layer, but the model has the layers"
            f" {', '.join(model.layer_names)}; leave out --allowed-column"
        )
    if output_format == "vertical":
        read_options = read_options._replace(keep_markup=True)
    if selector or output_format not in (None, "conll", "jsonl", "conllu"):
        record_unit = read_options.record or ("line" if output_format == "segmented" else None)
        read_options = read_options._replace(keep_long_lines=True, record=record_unit)
    batch_bytes = compute_batch_bytes(decode_options.nbest)
    if model.encoder:  # which is slow, and uses all threads for one batch
        batch_bytes = min(batch_bytes, _ENCODER_BATCH_BYTES)
        threads = 1
    jobs = iter_input_batches(model, paths, read_options, batch_bytes, allowed_column)
    if on_batch:
        jobs = _report_batch_sizes(jobs, on_batch)
    first_job = next(jobs, None)
    reader = first_job[0].reader if first_job else None
    record_format = select_record_format(reader, output_format, decode_options)
    jobs = chain(filter(None, [first_job]), jobs)
    if selector:
        jobs = selector(jobs, record_format is not None)
    sink: AbstractContextManager[Sink] = nullcontext(partial(write_all, stream))
    if record_format:
        source = reader.describe_source() if reader else None
        sink = record_format.create_writer().open_sink(stream, source)
        jobs = _assign_record_indices(jobs)
    elif output_format == "vertical":
        sink = FORMATS["vertical"].create_writer().open_sink(stream)
        jobs = _assign_record_indices(jobs)
    serialize = partial(tag_batch, model, decode_options, output_format, record_format)
    with sink as write:
        write_in_order(jobs, serialize, write, batch_bytes, threads)


def open_output(
    path: str, inputs: Iterable[str], format_name: str | None, policy: RerunPolicy | None = None
) -> AbstractContextManager[Any]:
    """Open the output of tagging: a file, standard output or, for brat, a directory."""
    return open_destination(path, inputs, format_name, policy or RerunPolicy("tag"))


def _report_batch_sizes(
    jobs: Iterable[tuple[Batch, Any]], on_batch: Callable[[int], object]
) -> Iterator[tuple[Batch, Any]]:
    """Yield each job, and pass its size to `on_batch` when the next one is requested."""
    for job in jobs:
        yield job
        on_batch(job[0].size)


def _assign_record_indices(jobs: Iterable[tuple[Batch, Any]]) -> Iterator[tuple[Batch, Any]]:
    """Set the `first_record_index` of each job's batch."""
    record_count = 0
    for job in jobs:
        job[0].first_record_index = record_count
        record_count += job[0].item_count
        yield job


def compute_batch_bytes(growth: int) -> int:
    """Return the size of a batch whose output is `growth` times that of plain tagging."""
    return max(BLOCK_BYTES // max(1, growth), _MIN_BATCH_BYTES)


def iter_input_batches(
    model: Model,
    paths: Paths,
    read_options: ReadOptions,
    batch_bytes: int,
    allowed_column: int | None = None,
) -> Iterator[tuple[Batch, Corpus | None]]:
    """Yield batches of about `batch_bytes`, each with the document context that precedes it."""
    if not model.reads_words or read_options.format == "text":
        require_text_support(model)
    previous_context = None
    for batch in read_batches(
        paths, read_options, model.get_schema_with_hints(), batch_bytes, allowed_column
    ):
        yield batch, previous_context
        if model.reads_documents and not batch.has_records and len(batch.corpus.lengths):
            previous_context = with_context(batch.corpus, previous_context)


def write_in_order(
    jobs: Iterable[tuple[Any, ...]],
    serialize: Callable[..., Output],
    sink: Sink,
    batch_bytes: int = BLOCK_BYTES,
    threads: int | None = None,
) -> None:
    """Write `serialize(*job)` for each job, as soon as it and all earlier jobs are complete."""
    pending: deque[Any] = deque()

    def write(job: tuple[Any, ...], previous: Any) -> None:
        data = serialize(*job)
        if previous:
            previous.result()
        sink(data)

    with ThreadPool(threads or min(count_cores(), _MAX_DEFAULT_THREADS)) as pool:
        try:
            for job in jobs:
                previous = pending[-1] if pending else None
                # A short batch means that the input has paused or ended. Finishing it here
                # reports any error at once, and spares a small job the pool.
                if job[0].size > _OVERSIZE_FACTOR * batch_bytes:  # may need all the memory
                    if previous:
                        previous.result()
                    write(job, None)
                elif pool.thread_count == 1 or job[0].size < batch_bytes // 2:
                    write(job, previous)
                else:
                    pending.append(pool.submit(write, job, previous))
                if len(pending) > pool.thread_count:
                    pending.popleft().result()
        except TaggerError:
            if pending:  # write the batches before the invalid input, and raise their errors first
                pending[-1].result()
            raise
        if pending:
            pending[-1].result()
