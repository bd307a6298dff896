"""Training and tagging with a real Dask scheduler and two worker processes, on loopback."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from support.layered_tables import LAYERS, generate_rows, write_table
from support.taggers import replace_layer_fields

import tagger
from tagger.features.dense.word_vectors import WordVectors
from tagger.model.decoding import DecodeOptions
from tagger.optimizers.lbfgs import Lbfgs

distributed = pytest.importorskip("distributed")
ROOT = Path(__file__).parents[2]
# Each iteration costs several round trips to the workers, and a large l2 needs fewer iterations.
TEMPLATE = """#: scheme = bioes
#: margin = 1
#: l2 = 60
#: tolerance = 0
U0:%x[0,0]
U1:%x[-1,0|suffix:2]/%x[0,1]
U2:%x[0,0|earlier:-1]
B
"""
FAST_OPTIONS = {"margin": 0, "l2": 500}  # converges in few iterations
# Dask's diagnostics use CPU time in every process, even in an idle one.
DASK_ENVIRONMENT = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "500ms",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "1h",
}
SHORT_TIMEOUT_MAIN = """
from tagger.cli.main import main
from tagger.distributed import cluster

cluster._RESPONSE_TIMEOUT_SECONDS = {response_timeout}
cluster._POLL_INTERVAL_SECONDS = cluster._CLOSE_TIMEOUT_SECONDS = 0.1
main()
"""


class LoopbackCluster(NamedTuple):
    address: str
    scheduler: subprocess.Popen
    workers: list


def start_dask(*arguments):
    command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
    environment = os.environ | DASK_ENVIRONMENT
    return subprocess.Popen(command, cwd=ROOT, env=environment, stderr=subprocess.DEVNULL)


def find_free_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture(scope="module")
def cluster():
    address = find_free_address()
    dashboard_options = ["--dashboard-address", "127.0.0.1:0"]
    processes = [start_dask("scheduler", "--port", address.rpartition(":")[2], *dashboard_options)]
    processes += [
        start_dask("worker", address, "--nthreads", "1", "--no-nanny", *dashboard_options)
        for _ in "ab"
    ]
    try:
        with distributed.Client(address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield LoopbackCluster(address, processes[0], processes[1:])
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def corpus_paths(tmp_path_factory):
    """Write two files of several batches each, with documents that span batches."""
    directory = tmp_path_factory.mktemp("corpus")
    rng = random.Random(0)
    sentences = (ROOT / "data/train.txt").read_text(encoding="utf-8").strip().split("\n\n")
    for name in "ab":
        markers = ["" if index % 700 else "-DOCSTART- -X- O O\n\n" for index in range(2500)]
        text = "".join(f"{marker}{rng.choice(sentences)}\n\n" for marker in markers)
        (directory / name).write_text(text, encoding="utf-8")
    return [directory / "a", directory / "b"]


def train_model(corpus_paths, **options):
    return tagger.train(corpus_paths, template=tagger.parse_template(TEMPLATE), **options)


@pytest.fixture(scope="module")
def train_locally(corpus_paths):
    return cache(partial(train_model, corpus_paths))


def assert_same_model(remote, local):
    """Compare two models that were trained until no step lowered the objective.

    Path scores are not compared. Adding a constant to all labels of a token changes no probability,
    so only the L2 penalty determines that constant, too weakly for float32 to resolve.
    """
    for key in ("sentences", "tokens", "features", "weights"):
        assert remote.training[key] == local.training[key]
    assert remote.training["objective"] == pytest.approx(local.training["objective"], rel=1e-5)
    assert remote.labels == local.labels
    assert remote.model.schema == local.model.schema
    # The temperature comes from a preliminary fit, and its search has steps of about 10%.
    assert remote.temperature == pytest.approx(local.temperature, rel=0.2)
    corpus = tagger.read(ROOT / "data/test.txt").corpus
    options = DecodeOptions(marginals=True, all_labels=True)
    local_layer = local.model.layer
    recalibrated = replace_layer_fields(remote, calibration=local_layer.calibration)
    actual = recalibrated.model.layer.decode(corpus, options)
    expected = local_layer.decode(corpus, options)
    np.testing.assert_allclose(actual.distributions, expected.distributions, rtol=0, atol=4e-3)
    np.testing.assert_allclose(actual.probabilities, expected.probabilities, rtol=1e-2)


def test_cluster_tags_with_layers_but_does_not_train_them(cluster, run, tmp_path):
    table = write_table(tmp_path / "table.tsv", generate_rows(0, 10))
    training = ["train", table, "--label-column", LAYERS, "--max-iter", 2, "-m", "m"]
    error = run(*training, "--scheduler", cluster.address, fails=True).err
    assert "--scheduler needs one label column" in error
    run(*training)
    expected = run("tag", "-m", "m", table).out
    assert run("tag", "-m", "m", table, "--scheduler", cluster.address).out == expected


# The MEMM's gradient has long float32 sums, whose rounding depends on the shard sizes.
@pytest.mark.parametrize(("algorithm", "gradient_tolerance"), [("crf", 5e-6), ("memm", 3e-4)])
def test_remote_loss_and_gradient_equal_the_local_ones(
    cluster, corpus_paths, monkeypatch, algorithm, gradient_tolerance
):
    """The two runs order their weights differently, so gradients are compared after sorting."""
    start_optimizer = Lbfgs.start
    evaluations = []

    def record_evaluations(optimizer, loss):
        weights = np.zeros_like(optimizer.weights)
        for _ in range(2):
            gradient = np.zeros_like(weights)
            evaluations.append((loss(weights, gradient), np.sort(gradient)))
            weights = -np.tanh(gradient / 100) / 2  # the same point in either order
        return start_optimizer(optimizer, loss)

    monkeypatch.setattr(Lbfgs, start_optimizer.__name__, record_evaluations)
    for scheduler in (cluster.address, None):
        train_model(corpus_paths, scheduler=scheduler, algorithm=algorithm, max_iter=8)
    assert len(evaluations) == 8  # two points, for the preliminary and the full loss, in two runs
    for remote, local in zip(evaluations[:4], evaluations[4:], strict=True):
        remote_loss, remote_gradient = remote
        local_loss, local_gradient = local
        assert remote_loss == pytest.approx(local_loss, rel=1e-6)
        max_error = gradient_tolerance * abs(local_gradient).max()
        np.testing.assert_allclose(remote_gradient, local_gradient, rtol=0, atol=max_error)


@pytest.mark.parametrize("algorithm", ["crf", "memm"])
def test_remote_model_equals_the_local_one(cluster, corpus_paths, train_locally, algorithm):
    remote = train_model(corpus_paths, scheduler=cluster.address, algorithm=algorithm)
    assert_same_model(remote, train_locally(algorithm=algorithm))


def test_remote_training_supports_vectors_and_rejects_adagrad(cluster, corpus_paths):
    words = tagger.read(corpus_paths).corpus.columns[0].values
    table = np.random.default_rng(0).normal(size=(len(words), 4))
    options = {
        "template": tagger.parse_template(f"#: optimiser = adagrad\n{TEMPLATE}"),
        "vectors": WordVectors.from_blocks([(words, table)]),
        **FAST_OPTIONS,
    }
    remote = tagger.train(corpus_paths, scheduler=cluster.address, **options)
    assert_same_model(remote, tagger.train(corpus_paths, optimiser="lbfgs", **options))
    with pytest.raises(tagger.TaggerError, match="no use for --scheduler"):
        tagger.train(corpus_paths, scheduler=cluster.address, optimiser="adagrad")


@pytest.mark.parametrize("reachable", [True, False])
def test_weights_bypass_the_scheduler_if_workers_are_reachable(
    cluster, corpus_paths, train_locally, monkeypatch, reachable
):
    scatter = distributed.Client.scatter
    attempts = []

    def record_scatter(*arguments, workers, **options):
        attempts.extend(workers)
        if not reachable:
            raise OSError("Timed out trying to connect")
        return scatter(*arguments, workers=workers, **options)

    monkeypatch.setattr(distributed.Client, "scatter", record_scatter)
    remote = train_model(corpus_paths, scheduler=cluster.address, **FAST_OPTIONS)
    assert_same_model(remote, train_locally(**FAST_OPTIONS))
    if reachable:
        assert len(attempts) >= 2 * remote.training["iterations"]
    else:
        assert len(attempts) == 1


def test_commands_handle_a_corpus_smaller_than_one_partition(cluster, corpus_paths, run):
    train = ROOT / "data/train.txt"
    trained = run("train", train, "-m", "m", "--max-iter", 6, "--scheduler", cluster.address)
    assert "read 250 sentences" in trained.err
    input_paths = [ROOT / "data/test.txt", train, corpus_paths[0]]
    remote = run("tag", "-m", "m", *input_paths, "--scheduler", cluster.address)
    assert remote.stdout == run("tag", "-m", "m", *input_paths).stdout


def test_invalid_input_on_a_worker_is_reported_as_one_error(cluster, run, tmp_path):
    (tmp_path / "bad").write_text("red x A\nowl x B\nfox B\n")
    result = run("train", "bad", "-m", "m", "--scheduler", cluster.address, fails=True)
    assert "line 3" in result.err
    assert "give files" in run("train", "-m", "m", "--scheduler", cluster.address, fails=True).err


@pytest.mark.parametrize("version", ["0.0.1", None])
@pytest.mark.parametrize("node", ["scheduler", "worker"])
def test_version_mismatch_is_reported_before_reading_data(cluster, run, node, version):
    def set_version(new_version):
        import tagger

        vars(tagger).pop("__version__", None)
        if new_version:
            tagger.__version__ = new_version

    with distributed.Client(cluster.address, set_as_default=False) as client:
        last_worker = max(client.nthreads())
        run_remotely = (
            client.run_on_scheduler
            if node == "scheduler"
            else partial(client.run, workers=[last_worker])
        )
        run_remotely(set_version, version)
        try:
            result = run("train", "absent", "-m", "m", "--scheduler", cluster.address, fails=True)
        finally:
            run_remotely(set_version, tagger.__version__)
    name = "the scheduler" if node == "scheduler" else f"the worker {last_worker}"
    assert f"{name} has {'tagger 0.0.1' if version else 'no tagger'}; install" in result.err
    assert result.err.count("\n") == 1


def train_until_signaled(cluster, corpus_paths, tmp_path, signal_number, response_timeout):
    """Send a signal to the scheduler during `tagger train`, and return the command's error."""
    address, scheduler, _ = cluster
    log = tmp_path / "log"
    arguments = [corpus_paths[0], "-m", tmp_path / "m", "--log", log, "--tolerance", "0"]
    command = [
        sys.executable,
        "-c",
        SHORT_TIMEOUT_MAIN.format(response_timeout=response_timeout),
        "train",
        *arguments,
        "--scheduler",
        address,
    ]
    process = subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True)
    try:
        while process.poll() is None and not log.exists():
            time.sleep(0.01)
        scheduler.send_signal(signal_number)
        error = process.communicate(timeout=60)[1]
    finally:
        scheduler.send_signal(signal.SIGCONT)
        process.kill()
    assert process.returncode == 1
    return error.partition("training with crf, by lbfgs\n")[2]


def test_unresponsive_scheduler_is_reported_as_one_error(cluster, corpus_paths, tmp_path):
    error = train_until_signaled(
        cluster, corpus_paths, tmp_path, signal.SIGSTOP, response_timeout=2
    )
    assert error == (
        f"error: {cluster.address}: the scheduler has not answered for 2 seconds; "
        "restart it, and run again\n"
    )


def test_training_recovers_from_a_killed_worker(cluster, corpus_paths, train_locally):
    """Must run after the tests that need two workers."""
    address, _, workers = cluster

    def kill_worker(progress):
        if progress.iteration == 3:
            workers[0].kill()
            time.sleep(0.1)

    remote = train_model(corpus_paths, scheduler=address, on_progress=kill_worker, **FAST_OPTIONS)
    assert workers[0].poll() is not None
    assert_same_model(remote, train_locally(**FAST_OPTIONS))


def test_killed_scheduler_is_reported_as_one_error(cluster, corpus_paths, tmp_path):
    """Must run after all other tests that need the cluster."""
    # As by default, the response timeout must outlast Dask's attempts to reconnect.
    error = train_until_signaled(
        cluster, corpus_paths, tmp_path, signal.SIGKILL, response_timeout=30
    )
    assert error == f"error: {cluster.address}: lost the scheduler; restart it, and run again\n"


def test_connect_times_out_without_a_handshake(monkeypatch):
    monkeypatch.setattr("tagger.distributed.cluster._RESPONSE_TIMEOUT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"tcp://127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(tagger.TaggerError, match="no Dask scheduler answers"):
            tagger.train(ROOT / "data/train.txt", scheduler=address)


def test_connect_reports_an_unreachable_address(monkeypatch):
    monkeypatch.setattr("tagger.distributed.cluster._CONNECT_TIMEOUT_SECONDS", 0.2)
    address = find_free_address()
    with pytest.raises(tagger.TaggerError, match=f"^{address}: no Dask scheduler answers"):
        tagger.train(ROOT / "data/train.txt", scheduler=address)


def test_missing_dask_is_reported_with_the_install_command(tmp_path):
    code = "import sys; sys.modules['distributed'] = None; from tagger.cli.main import main; main()"
    arguments = [
        "train",
        "data/train.txt",
        "-m",
        tmp_path / "m",
        "--scheduler",
        find_free_address(),
    ]
    result = subprocess.run([sys.executable, "-c", code, *arguments], cwd=ROOT, capture_output=True)
    assert result.returncode == 1
    assert result.stderr.startswith(b"error: --scheduler needs Dask; install it")
