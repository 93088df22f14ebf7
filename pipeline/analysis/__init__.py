"""From nuclei to a row of features a slide: compartments, neighbourhoods and their figures."""
