import voxray as vr
from benchmarks import bench_calls


def test_every_public_call_is_timed(monkeypatch):
    assert not bench_calls.uncovered()
    monkeypatch.setattr(vr, "__all__", [*vr.__all__, "untimed"])
    assert bench_calls.uncovered() == {"untimed"}
