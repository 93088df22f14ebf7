// Imports each image's nuclei. Set the folder, then choose Run > Run for project.
import qupath.lib.io.PathIO

def results = new File(buildFilePath(PROJECT_BASE_DIR, 'results'))  // what `sbc-wsi` was given as -o

def uri = getCurrentServer().getURIs().first()
def slide = new File(uri.getPath())
def name = slide.getName().replaceFirst(/(?i)(\.ome)?\.[^.]+$/, '')

// Results keep their slides' subfolders, so look for each in depth and match it by the slide's path, or else by name.
def byPath = []
def byName = []
def search
search = { File folder ->
    def summary = new File(folder, 'summary.json')
    if (summary.isFile()) {
        def recorded = GsonTools.getInstance().fromJson(summary.getText('UTF-8'), Map).slide.path
        if (new File(recorded).getCanonicalFile() == slide.getCanonicalFile()) byPath << folder
        if (folder.getName() == name) byName << folder
    }
    folder.listFiles()?.findAll { it.isDirectory() && !(it.getName() ==~ /\..*|.*\.zarr/) }?.each { search(it) }
}
search(results)

def found = byPath ?: byName
if (found.size() != 1) {
    println "Skipped ${slide.getName()}: ${found.size()} results match it in ${results}"
    return
}
if (getDetectionObjects().any { it.getMeasurementList().containsKey('Nucleus ID') }) {
    println "Skipped ${slide.getName()}: it has imported nuclei already, which may have been corrected"
    return
}

// A large result comes in parts too, which need far less memory.
def file = ['nuclei.zip', 'nuclei.geojson'].collect { new File(found[0], it) }.find { it.isFile() }
def nuclei = PathIO.readObjects(file)
addObjects(nuclei)
println "Imported ${nuclei.size()} nuclei into ${slide.getName()}"
