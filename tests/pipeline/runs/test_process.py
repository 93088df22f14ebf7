"""What is done to the process that we run in. Each test has a new one, so that no other test has changed it."""

import json
import subprocess
import sys

import numpy as np
from helpers import drawing, finish, small_slide, start, write_slide
from labelled import write_manifest, write_recipe

STATE = '''
import ctypes, gc, json, logging, os, signal, sys
import cv2, numpy as np, pyarrow as pa, torch

class MallocInfo(ctypes.Structure):
    _fields_ = [("before", ctypes.c_int * 3), ("mapped_blocks", ctypes.c_int), ("after", ctypes.c_int * 6)]

def large_arrays_are_mapped():
    """glibc's default, which it gives up when told to keep freed memory."""
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = MallocInfo
    gc.collect()
    before = mallinfo().mapped_blocks
    large = np.empty(2**30, np.uint8)
    return mallinfo().mapped_blocks > before

def state():
    return {
        "default allocator": sys.platform == "linux" and large_arrays_are_mapped(),
        "arrow pool": pa.default_memory_pool().backend_name,
        "loggers": [(log.level, len(log.handlers)) for log in map(logging.getLogger, ("", "tifffile", "sbc_wsi"))],
        "seeds": [hash(torch.get_rng_state().numpy().tobytes()), hash(np.random.get_state()[1].tobytes())],
        "threads": [torch.get_num_threads(), cv2.getNumThreads(), sys.getswitchinterval()],
        "collector": gc.get_threshold(),
        "signals": [str(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM)],
        "environment": {name: value for name, value in os.environ.items() if name.endswith(("_THREADS", "_POOL"))},
    }
'''


def printed_by(script, folder):
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_api_leaves_its_host_as_it_found_it(tmp_path, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)  # it would hide a change to one thread
    small_slide(tmp_path / "a.tif")
    write_manifest(tmp_path / "set")
    write_recipe(tmp_path)
    calls = [
        "sbc_wsi.run('a.tif')",
        "sbc_wsi.export(sbc_wsi.load('results/a'), 'a.csv')",
        "sbc_wsi.cohort('a.tif', 'results')",
        "sbc_wsi.train(data='set', config='recipe.yaml')",
        "sbc_wsi.evaluate('set', out='scores')",
    ]
    script = f"""{STATE}
states = {{"before": state()}}
import sbc_wsi
for call in {calls}:
    eval(call)
    states[call] = state()
print(json.dumps(states))
"""
    states = printed_by(script, tmp_path)
    for call in calls:
        assert states[call] == states["before"], call


def test_tuning_the_libraries_beside_a_thread_that_loads_one_does_not_freeze(tmp_path):
    """With threadpoolctl before 3.7, it does."""
    script = """
import _ctypes, ctypes.util, faulthandler, threading
from sbc_wsi.runs.libraries import tuned_libraries

def load(name):
    while not done.is_set():
        _ctypes.dlclose(_ctypes.dlopen(name))

faulthandler.dump_traceback_later(60, exit=True)
done = threading.Event()
threading.Thread(target=load, args=[ctypes.util.find_library("resolv")]).start()
for turn in range(50):
    with tuned_libraries():
        pass
done.set()
print(turn)
"""
    assert printed_by(script, tmp_path) == 49


def test_the_command_line_tunes_its_own_process(tmp_path):
    script = f"""
import contextlib, sys
from sbc_wsi.cli import main
sys.argv[1:] = ["--version"]
with contextlib.suppress(SystemExit):
    main()
{STATE}
print(json.dumps(state()))
"""
    state = printed_by(script, tmp_path)
    assert not state["default allocator"] and state["arrow pool"] == "system"


def test_a_damaged_tiff_gets_our_message_and_not_tifffiles_too(tmp_path):
    (tmp_path / "a.tif").write_bytes(b"II*\0\xff\xff\0\0")
    status, output = finish(start("info", tmp_path / "a.tif"))
    assert status == 1 and output.count("\n") == 1 and "truncated" in output


def test_a_run_imports_neither_pandas_nor_zarr_even_for_blocks_without_nuclei(tmp_path):
    rgb = np.full((300, 900, 3), (235, 190, 215), np.uint8)
    rgb[:, :300] = drawing(300, 300, 0, False).rgb
    write_slide(tmp_path / "a.tif", rgb)
    script = """
import json, sys
import sbc_wsi
sbc_wsi.run("a.tif", block=256, tissue="all")
print(json.dumps([name for name in ("pandas", "zarr") if name in sys.modules]))
"""
    assert printed_by(script, tmp_path) == []


def test_reading_a_result_never_imports_torch(result, tmp_path):
    script = f"""
import json, sys
import sbc_wsi
from sbc_wsi.cli import invoke
from sbc_wsi.viewer.server import Viewer

path = {str(result.path)!r}
result = sbc_wsi.load(path)
result.table, result.classes, result.instances[:9, :9].compute()
answers = []
routes = "", "slide/0/0/0", "nuclei/0/0/0/0", "nucleus/0/50.0/50.0", "state/teach"
Viewer.serve_forever = lambda server: answers.extend(map(server.routes.get, routes))
commands = [["export", path, "-o", "a.csv"], ["export", path, "-o", "a.geojson"], ["view", path, "--no-browser"]]
statuses = [invoke(command) for command in (*commands, ["info", path])]
print(json.dumps([statuses, len(answers), "torch" in sys.modules]))
"""
    assert printed_by(script, tmp_path) == [[0, 0, 0, 0], 5, False]


def test_a_run_on_the_cpu_needs_no_torch_and_a_finished_one_no_openvino(result, slide, tmp_path):
    """`result` has left the compiled network in the cache."""
    script = f"""
import json, sys
from sbc_model.support.devices import _may_have_gpu
from sbc_wsi.cli import invoke

def after(*arguments):
    assert invoke(["run", {str(slide)!r}, *arguments]) == 0
    return [name for name in ("torch", "openvino") if name in sys.modules]

done = after("-o", {str(result.path.parent)!r})
print(json.dumps([done, after("--device", "cpu" if _may_have_gpu() else "auto")]))
"""
    assert printed_by(script, tmp_path) == [[], ["openvino"]]
    assert (tmp_path / "results/slide/nuclei.geojson").read_bytes() == (result.path / "nuclei.geojson").read_bytes()
