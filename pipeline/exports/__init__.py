"""A result's nuclei, or some of them, in the formats of other programs."""
