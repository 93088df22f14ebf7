"""No two slides may share a result's folder."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ..results.names import folded
from .job import Job


def refuse_shared_names(jobs: Iterable[Job]) -> list[Job]:
    """Drop repeats, and refuse slides that would share a folder on any file system, some of which ignore case."""
    by_name: dict[str, list[Job]] = defaultdict(list)
    seen = set()
    for job in jobs:
        identity = os.path.realpath(job.slide), job.name, job.mpp, job.roi
        if identity not in seen:
            seen.add(identity)
            by_name[folded(job.name)].append(job)
    return [
        replace(job, refusal=_sharing(job, group)) if len(group) > 1 else job
        for group in by_name.values()
        for job in group
    ]


def _sharing(job: Job, group: list[Job]) -> str:
    other = next(other for other in group if other is not job)
    return (
        f"would share the result '{job.name}' with {other.slide}; give each its own -o, "
        "or a name in the 'name' column of a list for 'sbc-wsi cohort'"
    )
