import pytest

import sbc_wsi
from sbc_wsi.results.finding import find_results, require_distinct_names
from sbc_wsi.results.roster import Member, write_roster

NAMES = ["z", "case/b", "two/scene-2", "two/scene-10", "a"]


@pytest.fixture
def folder(tmp_path):
    for name in (*NAMES, "a/masks.ome.zarr", ".hidden"):
        (tmp_path / "out" / name).mkdir(parents=True)
        (tmp_path / "out" / name / "summary.json").touch()
    return tmp_path / "out"


def names(*paths):
    return [found.name for found in find_results(paths)]


def test_a_folder_is_searched_in_the_order_of_names(folder):
    assert names(folder, folder / "z/nuclei.geojson") == ["a", "case/b", "two/scene-2", "two/scene-10", "z"]
    assert names(folder / "two") == ["two/scene-2", "two/scene-10"]
    assert names(folder / "z", folder / "two/scene-2", folder / "case") == ["z", "two/scene-2", "b"]


def test_a_cohort_gives_the_order_the_names_and_the_columns(folder):
    (folder / ".cohort").mkdir()
    write_roster(folder, [Member(f"{name}.svs", name, {"arm": name}, []) for name in ("failed", *NAMES[:-1])])
    assert names(folder) == NAMES
    assert [found.carried.get("arm") for found in find_results(folder)] == [*NAMES[:-1], None]
    assert find_results(folder / "case/b") == [("case/b", folder / "case/b", {"arm": "case/b"})]


def test_no_results_and_shared_names_are_refused(folder, tmp_path):
    (tmp_path / "other/A").mkdir(parents=True)
    for path in (tmp_path / "other", tmp_path / "absent"):
        with pytest.raises(sbc_wsi.ResultError, match="neither a result nor a folder"):
            find_results([folder, path])
    (tmp_path / "other/A/summary.json").touch()
    with pytest.raises(sbc_wsi.UsageError, match="both called"):
        require_distinct_names(find_results([folder, tmp_path / "other"]))
