import threading

from medallion_assets.lake import stalls


def test_an_idle_process_is_interrupted_only_while_it_has_spilled(tmp_path, monkeypatch):
    monkeypatch.setattr(stalls, "PATIENCE_SECONDS", 0.1)
    (tmp_path / "query").mkdir()
    interrupted = threading.Event()
    ended = stalls.watch_for_stalls(str(tmp_path), interrupted.set)
    assert not interrupted.wait(0.5)
    (tmp_path / "query/spilled").touch()
    assert interrupted.wait(60)
    ended.set()
