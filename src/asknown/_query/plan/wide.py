"""Divides a job with very many outputs into jobs that each read only some of the columns.

A task holds only so many values. With thousands of columns it would hold few rows, and Python's own cost for
each column of each task would grow with the square of the width.
"""

from dataclasses import replace

from asknown._query.evaluate.series import Series
from asknown._query.evaluate.terms import Named, Term, columns_in
from asknown._query.plan.job import Job

MOST_OUTPUTS = 256


def narrow_jobs(job: Job) -> list[Job]:
    """Returns jobs with at most `MOST_OUTPUTS` outputs each. Outputs that read the same columns stay together."""
    seen: dict[Term | Series, Named] = {}
    named = {name: columns_in(output.term, seen) for name, output in job.outputs.items()}
    names = sorted(named, key=lambda name: sorted((dataset.name, column) for dataset, column in named[name]))
    everyones, jobs = frozenset().union(*named.values()), []
    for start in range(0, len(names), MOST_OUTPUTS):
        own = names[start : start + MOST_OUTPUTS]
        unread = everyones.difference(*(named[name] for name in own))
        columns = {
            dataset: read and {column for column in read if (dataset, column) not in unread}
            for dataset, read in job.columns.items()
        }
        jobs.append(replace(job, outputs={name: job.outputs[name] for name in own}, columns=columns))
    return jobs
