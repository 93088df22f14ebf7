import json

import pytest
import zarr
from zarr.codecs import ZstdCodec

from sbc_wsi.results.zarr_files import write_array, write_group


@pytest.mark.parametrize("dtype", ["uint8", "uint32"])
def test_the_descriptions_are_those_that_zarr_writes(tmp_path, dtype):
    write_group(tmp_path / "ours", {"name": "µ"})
    write_array(tmp_path / "ours/0", 700, 5000, dtype)
    zarr.create_group(tmp_path / "theirs", attributes={"name": "µ"}).create_array(
        "0",
        shape=(700, 5000),
        dtype=dtype,
        chunks=(512, 512),
        shards=(4096, 4096),
        compressors=ZstdCodec(level=1),
        fill_value=0,
        dimension_names=("y", "x"),
    )
    for name in ("zarr.json", "0/zarr.json"):
        ours, theirs = (json.loads((tmp_path / whose / name).read_bytes()) for whose in ("ours", "theirs"))
        assert ours == {key: value for key, value in theirs.items() if value is not None}
