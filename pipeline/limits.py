"""Defaults and limits that the command line shows. Imports nothing, so that `--help` stays quick."""

DEFAULT_OUT = "results"
FINEST_MPP = 0.05
COARSEST_MPP = 1.1
