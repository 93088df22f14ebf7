// Saves each image's labels beside it, where `sbc-wsi train` looks for them. Choose Run > Run for project.
// With annotations that enclose nuclei, only the detections inside them go: the ones that you have checked.

def replaceExisting = false

def slide = new File(getCurrentServer().getURIs().first().getPath())
def target = new File(slide.getParentFile(), slide.getName().replaceFirst(/(?i)(\.ome)?\.[^.]+$/, '') + '.geojson')
if (target.exists() && !replaceExisting) {
    println "Skipped ${slide.getName()}: ${target} exists; set replaceExisting to replace it"
    return
}

def annotations = getAnnotationObjects()
def hierarchy = getCurrentHierarchy()
def checked = annotations
    .findAll { it.getROI().isArea() }
    .collectMany { hierarchy.getObjectsForROI(qupath.lib.objects.PathDetectionObject, it.getROI()) } as Set
def objects = annotations + (checked ?: getDetectionObjects())
if (objects) exportObjectsToGeoJson(objects, target.getPath(), 'FEATURE_COLLECTION', 'EXCLUDE_MEASUREMENTS')
println "Exported ${objects.size()} objects of ${slide.getName()}"
