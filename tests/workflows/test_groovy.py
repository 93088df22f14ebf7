"""The QuPath scripts under a real Groovy, with stand-ins for QuPath."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import PATIENCE, ROOT, require, small_slide, two_scenes

import sbc_wsi

pytestmark = pytest.mark.slow

PATH_IO = "package qupath.lib.io\nclass PathIO { static List readObjects(File file) { [file] } }"
HARNESS = """
import groovy.json.JsonSlurper
new JsonSlurper().parse(new File('images.json')).each { image ->
    def server = [getURIs: { -> [new File(image.path).toURI()] }, getWidth: { -> image.width }, getHeight: { -> 300 }]
    def gson = new Expando(fromJson: { text, _ -> new JsonSlurper().parseText(text) })
    def qupath = new Binding(
        PROJECT_BASE_DIR: '.',
        buildFilePath: { base, name -> name },
        GsonTools: new Expando(getInstance: { -> gson }),
        getCurrentServer: { -> new Expando(server) },
        getProjectEntry: { -> new Expando(getImageName: { -> image.name }) },
        getDetectionObjects: { -> [] },
        addObjects: { println "FROM ${it[0].getParent()}" },
    )
    new GroovyShell(this.class.classLoader, qupath).evaluate(new File(args[0]))
}
"""
EXPORT_HARNESS = """
def object = { name, pathClass, measurements, area = false ->
    def roi = new Expando(isArea: { -> area }, holds: name)
    new Expando(name: name, getPathClass: { -> pathClass }, getMeasurements: { -> measurements }, getROI: { -> roi })
}
def said = ['Area um^2': 30, 'Probability Dead': 0.4, 'Probability Epithelial': 0.6]
def nuclei = [
    object('untouched', 'Epithelial', said), object('enclosed', 'Epithelial', said), object('changed', 'Dead', said),
    object('renamed', 'Tumor', said), object('foreign', null, [:]),
]
def inside = { kind, roi -> roi.holds == 'frame' ? [nuclei[1]] : nuclei }
def qupath = new Binding(
    getCurrentServer: { -> new Expando(getURIs: { -> [new File('a.ome.tif').toURI()] }) },
    getAnnotationObjects: { -> [object('frame', null, [:], true), object('tissue', 'Tissue', [:], true)] },
    getDetectionObjects: { -> nuclei },
    getCurrentHierarchy: { -> new Expando(getObjectsForROI: inside) },
    exportObjectsToGeoJson: { objects, path, String... options -> new File(path).text = objects*.name + [*options] },
)
new GroovyShell(this.class.classLoader, qupath).evaluate(new File(args[0]))
"""


def run_groovy(harness, script):
    Path("harness.groovy").write_text(harness)
    command = [require("groovy"), "-cp", ".", "harness.groovy", ROOT / "workflows/qupath" / script]
    java = {"JAVA_HOME": str(Path(require("java")).resolve().parents[1])}
    return subprocess.check_output(command, text=True, timeout=PATIENCE, env=os.environ | java).splitlines()


def test_the_export_has_all_that_may_be_a_label_with_its_measurements(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("qupath/lib/objects").mkdir(parents=True)
    Path("qupath/lib/objects/PathDetectionObject.groovy").write_text(
        "package qupath.lib.objects\nclass PathDetectionObject {}"
    )
    run_groovy(EXPORT_HARNESS, "export_annotations.groovy")
    assert Path("a.geojson").read_text() == "[frame, tissue, enclosed, changed, renamed, foreign, FEATURE_COLLECTION]"


def test_an_image_gets_only_its_own_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    slides = small_slide(tmp_path / "a.tif"), two_scenes(tmp_path / "two.ome.tif")
    sbc_wsi.run([*slides, two_scenes(tmp_path / "twins.ome.tif", (400, 400))])
    shutil.move("a.tif", "moved.tif")
    small_slide(tmp_path / "a.tif", seed=1)
    images = [
        ("moved.tif", 400, "", "results/a"),
        ("a.tif", 400, "", "Skipped"),
        ("two.ome.tif", 380, "", "results/two/scene-2"),
        ("twins.ome.tif", 400, "twins", "Skipped"),
        ("twins.ome.tif", 400, "twins scene-2", "results/twins/scene-2"),
    ]
    (tmp_path / "images.json").write_text(json.dumps([dict(zip(("path", "width", "name"), row)) for row in images]))
    (tmp_path / "qupath/lib/io").mkdir(parents=True)
    (tmp_path / "qupath/lib/io/PathIO.groovy").write_text(PATH_IO)
    lines = run_groovy(HARNESS, "import_results.groovy")
    endings = [line.removeprefix("FROM ").split()[0] for line in lines if not line.startswith("Imported")]
    assert endings == [row[3] for row in images]
