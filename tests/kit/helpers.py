"""Slides, annotations and checks that the tests share."""

import http.client
import json
import os
import shutil
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import geojson
import numpy as np
import psutil
import pytest
import shapely
import tifffile
import zarr
from distributed.utils import open_port
from scipy.spatial import KDTree
from shapely.geometry import mapping, shape

from sbc_model.spec import Architecture, ModelSpec
from sbc_wsi.readers.formats import open_slide
from sbc_wsi.runs.demo_slide import draw_tissue
from sbc_wsi.viewer.opening import serve

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "sbc_wsi"]
HOSTILE = "<img src=x onerror=alert(1)>\"'&{{7}}"
TINY = Architecture(
    encoder="plain", encoder_widths=(8, 16, 16), skip_widths=(4, 4), decoder_widths=(8, 8), cgm="maps", cgm_width=8
)
TINY_SPEC = ModelSpec(architecture=TINY)
PATIENCE = 600
"""Seconds after which a wait has failed. It is there for hangs, and must never be met by a slow or busy machine."""

drawing = cache(draw_tissue)


def write_slide(path, pixels, mpp=0.25, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    defaults = {"tile": (256, 256), "photometric": "rgb", "metadata": None}
    if mpp:
        defaults |= {"resolution": tuple(1e4 / np.broadcast_to(mpp, 2)), "resolutionunit": "CENTIMETER"}
    tifffile.imwrite(path, pixels, **defaults | options)
    return path


def write_images(path, images, ome=True):
    """A TIFF of several images, each given as its pixels and its options."""
    with tifffile.TiffWriter(path, ome=ome) as file:
        for pixels, options in images:
            file.write(pixels, **{"tile": (256, 256), "photometric": "rgb", "metadata": {} if ome else None} | options)
    return path


def write_zarr_image(group, levels, axes="cyx", mpp=0.25, name="", **attributes):
    """An OME-Zarr image in `group`. Only its first level has a scale, which is all that is read."""
    scale = [{"type": "scale", "scale": [mpp] * len(axes)}]
    datasets = [{"path": str(number), "coordinateTransformations": scale} for number in range(len(levels))]
    described = [{"name": axis} | ({"unit": "micrometer"} if axis in "yx" else {}) for axis in axes]
    group.attrs.update({"multiscales": [{"name": name, "axes": described, "datasets": datasets}], **attributes})
    for number, pixels in enumerate(levels):
        chunks = tuple(256 if axis in "yx" else 1 for axis in axes)
        group.create_array(str(number), data=pixels, chunks=chunks)


def pixels_of(path, level=0, scene=None):
    with open_slide(path, scene) as slide:
        return slide.read(level, slide.levels[level].bounds)


def small_slide(path, seed=0, mpp=0.25):
    return write_slide(path, drawing(400, 300, seed, False).rgb, mpp)


def two_scenes(path, widths=(400, 380)):
    scale = {"metadata": {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}}
    return write_images(path, [(drawing(width, 300, seed, False).rgb, scale) for seed, width in enumerate(widths)])


def feature(geometry, class_name=None, kind="annotation", color=(1, 2, 3), **properties):
    if class_name:
        properties["classification"] = {"name": class_name, "color": list(color)}
    return {"type": "Feature", "geometry": mapping(geometry), "properties": {"objectType": kind} | properties}


def write_features(path, features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def centroids(result):
    return result.table[["centroid_x_px", "centroid_y_px"]].to_numpy()


def share_within(points, others, distance):
    return np.mean(KDTree(others).query(points)[0] <= distance)


def mask(result, name="instances", level=0):
    return zarr.open_array(result.path / "masks.ome.zarr" / name / str(level), mode="r")[:]


def load_as_qupath(text):
    """The polygons of a GeoJSON text, which must meet every rule by which QuPath refuses a file."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not a number")

    collection = json.loads(text, parse_constant=refuse)
    assert geojson.loads(text).is_valid
    polygons = []
    for item in collection["features"]:
        assert str(uuid.UUID(item["id"])) == item["id"]
        properties, (ring,) = item["properties"], item["geometry"]["coordinates"]
        assert item["geometry"]["type"] == "Polygon" and ring[0] == ring[-1]
        assert properties["objectType"] == "detection" and None not in properties.values()
        assert properties["classification"]["name"]
        assert [type(channel) for channel in properties["classification"]["color"]] == [int] * 3
        assert all(isinstance(value, int | float) for value in properties["measurements"].values())
        polygons.append(shapely.transform(shape(item["geometry"]), lambda xy: xy.round(2)))
    assert shapely.is_valid(polygons).all()
    assert len({item["id"] for item in collection["features"]}) == len(polygons)
    return np.array(polygons)


def load_tissue(result):
    """The shape in `tissue.geojson`, which must meet QuPath's rules too."""
    text = (result.path / "tissue.geojson").read_text()
    (item,) = json.loads(text)["features"]
    assert geojson.loads(text).is_valid and item["geometry"]["type"] in ("Polygon", "MultiPolygon")
    assert item["properties"]["objectType"] == "annotation" and len(item["properties"]["classification"]["color"]) == 3
    tissue = shapely.transform(shape(item["geometry"]), lambda xy: xy.round(2))
    assert tissue.is_valid
    return tissue


def start(*arguments, env=None, **options):
    """The command as a real process, in a session of its own."""
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        env=os.environ | (env or {}),
        **options,
    )


def finish(process):
    """Its status and output. It must not hang, show a traceback or leave a process behind."""
    try:
        output = process.communicate(timeout=PATIENCE)[0]
        wait_for(lambda: not session_of(process), 20)  # one that stays longer is left behind
    finally:
        for left in session_of(process):
            left.kill()
    assert "Traceback" not in output, output
    return process.returncode, output


def torchrun(*arguments):
    """Runs a command as two processes. Its port is its own, since tests run side by side."""
    meeting = ["--master-addr=127.0.0.1", f"--master-port={open_port('127.0.0.1')}"]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *meeting, *arguments]
    subprocess.run(command, check=True, timeout=PATIENCE)


def session_of(process):
    members = []
    for other in psutil.process_iter():
        try:
            if os.getsid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                members.append(other)
        except (OSError, psutil.Error):
            continue
    return members


def wait_for(condition, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def blocks_done(result_folder):
    try:
        return sum(name.endswith(".arrow") for name in os.listdir(result_folder / ".partial/blocks"))  # noqa: PTH208
    except FileNotFoundError:
        return 0


@contextmanager
def serving(result):
    with serve(result) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


def get(server, path):
    connection = http.client.HTTPConnection(*server.server_address)
    connection.request("GET", path)
    response = connection.getresponse()
    return response.status, response.read()


def post(server, route, body, **headers):
    """As the viewer's page does, but for `headers`. Returns the status and the answer."""
    usual = {"Origin": f"http://127.0.0.1:{server.server_port}", "Content-Type": "application/json"}
    connection = http.client.HTTPConnection(*server.server_address)
    sent = {name: value for name, value in (usual | headers).items() if value}
    connection.request("POST", f"/{server.secret}/{route}", body if type(body) is bytes else json.dumps(body), sent)
    response = connection.getresponse()
    return response.status, json.load(response) if response.status != 404 else None


def missing(what):
    """Skip for want of something, except in CI, which must have it all."""
    if os.environ.get("CI"):
        pytest.fail(f"CI needs {what}")
    pytest.skip(f"needs {what}")


def require(program):
    return shutil.which(program) or missing(program)
