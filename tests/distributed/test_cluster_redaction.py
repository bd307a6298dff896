"""A cluster hides the same strings as local training, although documents span its partitions."""

import pytest
from support.model_files import extract_readable_text

import tagger
from tagger.distributed import partitions
from tagger.model.storage import to_model_bytes

distributed = pytest.importorskip("distributed")
TEMPLATE = "#: hide-rare-strings = yes\nUw:%x[0,0]\nUf:%x[0,0|frequency]\nB"


def test_cluster_hides_the_same_strings_as_local_training(tmp_path, monkeypatch):
    # The workers are threads of this process, so the patch applies to them.
    monkeypatch.setattr(partitions, "_BATCH_BYTES", 1 << 12)
    documents = [
        "".join(f"secret{index}x X\npair{index // 2}x Y\n{number} X\n\n" for number in range(250))
        for index in range(12)
    ]
    path = tmp_path / "train.txt"
    path.write_text("".join(f"-DOCSTART- O\n\n{document}" for document in documents))
    options = {"template": tagger.parse_template(TEMPLATE), "max_iter": 2}
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
    ) as cluster:
        remote = tagger.train(path, scheduler=cluster.scheduler_address, **options)
    local = tagger.train(path, **options)
    text = extract_readable_text(to_model_bytes(remote.model))
    assert "secret" not in text
    assert all(f"uw:pair{index}x" in text for index in range(6))
    assert remote.template.resources == local.template.resources
