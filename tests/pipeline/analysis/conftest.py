import itertools

import pandas
import pytest
from layouts import MPP, write_regions, write_result

import sbc_wsi


@pytest.fixture
def analysed(tmp_path):
    """Analyses a made-up layout, and gives its row of features and its nuclei's context."""
    folders = (tmp_path / str(number) for number in itertools.count())

    def analyse(tissue, nuclei, regions=(), mpp=MPP, measurements=None, **options):
        folder = next(folders)
        result = write_result(folder / "slide", tissue, nuclei, mpp, measurements)
        roi = write_regions(folder / "roi.geojson", *regions, mpp=mpp) if regions else None
        row = sbc_wsi.analyse(result, folder / "out", roi=roi, **options).iloc[0]
        return row, pandas.read_parquet(folder / "out/slide/context.parquet")

    return analyse
