"""The suite `cluster`: training on Dask workers, compared with local threads."""

from corpora import MILLION, prepare_columns, write_grown
from measurement import (
    compute_iteration_seconds,
    measure_tagger,
    print_row,
    print_table_header,
    run_json_command,
)
from window_models import WINDOW
lazy import dask
lazy from distributed import LocalCluster


def run_cluster_suite():
    """Compare two local threads with two Dask workers on loopback."""
    # As with `dask worker --no-nanny`: a nanny makes malloc return freed memory immediately.
    dask.config.set({"distributed.nanny.pre-spawn-environ": {}})
    columns = "tokens", "bytes a worker an iteration", "two threads, s an iteration", "two workers"
    print_table_header("A cluster", *columns, "times as long")
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as workers:
        for tokens in (MILLION // 5, 2 * MILLION):
            train = write_grown(prepare_columns("CoNLL-2000")[0], tokens)
            seconds = []
            command = ["train", train, "-m", "m", *WINDOW, "--max-iter", 20, "--log", "log"]
            for scheduler_options in ([], ["--scheduler", workers.scheduler_address]):
                measure_tagger(*command, *scheduler_options, single_run=True)
                seconds.append(compute_iteration_seconds("log"))
            transferred_bytes = (
                2 * 4 * run_json_command("inspect", "m")["training"]["weights"]
            )  # float32, both ways
            print_row(
                f"{tokens:,}",
                f"{transferred_bytes / 1e6:.0f} MB",
                *(f"{value:.3f}" for value in seconds),
                f"{seconds[1] / seconds[0]:.2f}",
            )
