import os
from dataclasses import replace

import pytest
from labelled import untrained

from sbc_model.inference import network_cache
from sbc_model.inference.network_cache import fetch, key
from sbc_model.inference.predictor import Predictor


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SBC_WSI_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_network_is_compiled_once(cache):
    assert [fetch("a", lambda: b"first"), fetch("a", lambda: b"second")] == [b"first"] * 2


@pytest.mark.parametrize("damage", [lambda _: b"", lambda whole: whole[:-1], lambda whole: whole[:-1] + b"?"])
def test_a_damaged_file_is_made_again(cache, damage):
    fetch("a", lambda: b"first")
    (file,) = cache.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [fetch("a", lambda: b"second"), fetch("a", lambda: b"third")] == [b"second"] * 2


def test_a_cache_that_cannot_be_written_only_costs_time(cache):
    cache.write_text("a file, where the folder would be")
    assert [fetch("a", lambda: b"first"), fetch("a", lambda: b"second")] == [b"first", b"second"]


def test_a_user_with_no_home_has_no_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("SBC_WSI_CACHE", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", {}.__getitem__)
    assert fetch("a", lambda: b"first") == b"first" and not list(tmp_path.iterdir())


def test_the_least_used_go_when_it_is_full_and_the_users_files_stay(cache, monkeypatch):
    monkeypatch.setattr(network_cache, "MOST_BYTES", 2500)
    for age, name in enumerate("ab"):
        fetch(name, lambda: bytes(1000))
        os.utime(next(cache.glob(f"{name}.*")), (age, age))
    (cache / "mine.txt").write_bytes(bytes(9000))
    for name in "ac":
        fetch(name, lambda: bytes(1000))
    assert sorted(path.stem for path in cache.iterdir()) == ["a", "c", "mine"]


def test_all_that_changes_the_compiled_network_changes_its_name(monkeypatch):
    model = untrained()
    names = [key(model, "float32"), key(model, "bfloat16"), key(replace(model, ranges={"a": (0, 1)}), "float32")]
    for owner, name, value in [
        (network_cache, "processor", lambda: "another"),
        (network_cache.openvino, "get_version", lambda: "another"),
        (network_cache, "SOURCES", network_cache.SOURCES[:-1]),
    ]:
        monkeypatch.setattr(owner, name, value)
        names.append(key(model, "float32"))
    assert len(set(names)) == len(names)


def test_a_model_that_is_only_tried_out_is_not_kept(cache):
    with Predictor(untrained(), "cpu") as predictor:
        assert predictor.engine and not cache.exists()
