"""Many files: small ones side by side, then each large one with its chunks side by side."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from gapmend.io.atomic import check_closed
from gapmend.io.drafts import sweep
from gapmend.io.formats.registry import format_of
from gapmend.jobs.chunked_file_fill import fill_file_in_chunks, is_for_chunks
from gapmend.jobs.file_fill import FileFill
from gapmend.jobs.planning import Job
from gapmend.results.summary_text import summarise
from gapmend.support import progress
from gapmend.support.compute import cores
from gapmend.support.errors import InputError
from gapmend.support.memory_cap import lack_of_memory
from gapmend.support.workers import WorkerDied, Workers, cluster, processes, threads

FEWEST_FOR_PROCESSES = 4  # files; starting the processes takes about a second


@dataclass(frozen=True)
class JobOutcome:
    """What came of a job. One that was skipped has no summary and no error."""

    summaries: tuple[str, ...] = ()  # one for each record
    needs_attention: bool = False
    error: str = ""
    died: bool = False  # the error is that its worker was lost


def fill_files(
    work: FileFill, jobs: Sequence[Job], scheduler: str | None = None
) -> Generator[tuple[Job, JobOutcome], None, None]:
    """Carry out every job, here or on the Dask cluster of `scheduler`. Each fails alone."""
    large = [job for job in jobs if _is_large(work, job)]
    small = [job for job in jobs if job not in large]
    try:
        with cluster(scheduler) as remote:
            if remote:
                yield from _on(remote, _absolute(work), small)
            elif len(small) >= FEWEST_FOR_PROCESSES and cores() > 1:
                yield from _on_processes(work, small)
            else:
                yield from ((job, finish(work, job)) for job in small)
            with nullcontext(remote) if remote else threads() as workers:
                yield from ((job, finish(work, job, workers)) for job in large)
    finally:
        sweep([path for job in jobs for outputs in job.outputs for path in outputs.paths])


def finish(work: FileFill, job: Job, workers: Workers | None = None) -> JobOutcome:
    """Fill a job's files, unless that has been done. With `workers`, in chunks if they allow."""
    try:
        provenance = work.check(job)
        earlier = [outputs.finished(provenance) for outputs in job.outputs]
        # A live store gains rows without any change to the file that names it.
        sources = [*chain(*job.inputs), *work.covariate_paths(job.inputs[0])]
        if all(earlier) and "live store" not in map(format_of, sources):
            return JobOutcome(needs_attention=any(each["needs_attention"] for each in earlier))
        check_closed([path for outputs in job.outputs for path in outputs.paths])
        summary = workers and fill_file_in_chunks(work, job, provenance, workers)
        summaries = [summary] if summary else [each for _, each in work.run(job, provenance)]
    except WorkerDied as error:
        return _failure(job, error)
    except InputError as error:
        return JobOutcome(error=str(error))
    except MemoryError:
        return _failure(job, lack_of_memory())
    return JobOutcome(
        tuple(map(summarise, summaries)), any(each.needs_attention for each in summaries)
    )


def _failure(job: Job, why: object) -> JobOutcome:
    return JobOutcome(error=f"{job.inputs[0][0]}: {why}")


def _is_large(work: FileFill, job: Job) -> bool:
    with suppress(InputError):  # it will be told when the file's turn comes
        return is_for_chunks(work, job)
    return False


def _on(workers: Workers, work: FileFill, jobs: Sequence[Job]) -> Iterator[tuple[Job, JobOutcome]]:
    futures = [workers.submit(partial(finish, work), _anchored(job)) for job in jobs]
    with progress.task("Files", len(jobs)) as advance:
        for job, future in zip(jobs, futures, strict=True):
            try:
                outcome = workers.result(future)
            except WorkerDied as error:
                outcome = replace(_failure(job, error), died=True)
            except InputError:
                raise
            except Exception as error:  # a fault of gapmend's own must not cost the other files
                outcome = _failure(job, f"It could not be filled: {error!r}.")
            advance()
            yield job, outcome


def _on_processes(work: FileFill, jobs: Sequence[Job]) -> Iterator[tuple[Job, JobOutcome]]:
    """A death breaks the whole pool, so the first job that it cost is tried again on its own."""
    while jobs:
        lost = []
        with processes(min(cores(), len(jobs))) as workers:
            for job, outcome in _on(workers, work, jobs):
                if outcome.died:
                    lost.append(job)
                else:
                    yield job, outcome
        if lost:
            with processes(1) as workers:
                yield from _on(workers, work, lost[:1])
        jobs = lost[1:]


def _absolute(work: FileFill) -> FileFill:
    """A cluster's workers have other working folders."""
    site, model = (path and path.absolute() for path in (work.site, work.model))
    return replace(work, site=site, model=model, others=work.others.absolute())


def _anchored(job: Job) -> Job:
    inputs = tuple(tuple(map(Path.absolute, record)) for record in job.inputs)
    return Job(inputs, tuple(replace(each, data=each.data.absolute()) for each in job.outputs))
