// Saves each image's labels beside it, where `sbc-wsi train` looks for them. Choose Run > Run for project.
// Imported nuclei that you have neither changed nor enclosed are not labels, so they are left out.

def replaceExisting = false

def slide = new File(getCurrentServer().getURIs().first().getPath())
def target = new File(slide.getParentFile(), slide.getName().replaceFirst(/(?i)(\.ome)?\.[^.]+$/, '') + '.geojson')
if (target.exists() && !replaceExisting) {
    println "Skipped ${slide.getName()}: ${target} exists; set replaceExisting to replace it"
    return
}

// A nucleus's probabilities show which class sbc-wsi gave it, so the measurements are exported too.
def isAsImported = { nucleus ->
    def probabilities = nucleus.getMeasurements().findAll { it.key.startsWith('Probability ') }
    probabilities && probabilities['Probability ' + nucleus.getPathClass()] == probabilities.values().max()
}

def annotations = getAnnotationObjects()
def hierarchy = getCurrentHierarchy()
def enclosed = annotations
    .findAll { it.getROI().isArea() && it.getPathClass()?.toString() != 'Tissue' }
    .collectMany { hierarchy.getObjectsForROI(qupath.lib.objects.PathDetectionObject, it.getROI()) } as Set
def objects = annotations + getDetectionObjects().findAll { it in enclosed || !isAsImported(it) }
if (objects) exportObjectsToGeoJson(objects, target.getPath(), 'FEATURE_COLLECTION')
println "Exported ${objects.size()} objects of ${slide.getName()}"
