"""Covariates of a large record, and covariates that are large themselves: both lie on disk."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

import numpy as np

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.engine.request import Request
from gapmend.inputs.covariates.lined_up import line_up
from gapmend.inputs.covariates.other_files import Logger, OtherFile, read_whole
from gapmend.inputs.covariates.timed_record import Stored, TimedRecord
from gapmend.inputs.site import Site
from gapmend.io.atomic import scratch_beside
from gapmend.io.large.chaining import chained, may_be_chained
from gapmend.io.options import ReadOptions
from gapmend.jobs.disk_cache import DiskCache, NotInBlocks, Reader
from gapmend.jobs.mapped_record import MappedRecord
from gapmend.support.workers import threads


def block_rows(columns: int) -> int:
    return ChunkSizes.of(columns).rows


@dataclass(frozen=True)
class Scratch:
    """A folder for arrays that are as long as a large record."""

    folder: Callable[[], Path]  # it is made when first needed

    @classmethod
    @contextmanager
    def beside(cls, output: Path) -> Iterator[Self]:
        with ExitStack() as stack:
            yield cls(cache(lambda: stack.enter_context(scratch_beside(output))))

    def store(self, blocks: Iterable[np.ndarray]) -> Stored:
        path, rows = self._new_folder() / "array", 0
        with path.open("wb") as file:
            for block in blocks:
                file.write(np.ascontiguousarray(block).data)
                rows += len(block)
        return partial(_mapped, path, block.dtype, (rows, *block.shape[1:]))

    def timed(self, mapped: MappedRecord) -> TimedRecord:
        return TimedRecord(mapped, mapped.clock, self.store)

    def read(self, file: OtherFile, site: Site, options: ReadOptions) -> list[Logger]:
        """In blocks, if the file is large and its layout allows."""
        paths = [path.absolute() for path in file.paths]
        if not (paths and may_be_chained(paths, block_rows)):
            return read_whole(file, site, options)
        if not (blocks := chained(paths, options, block_rows, folder := self._new_folder())):
            return read_whole(file, site, options)
        try:
            with threads() as workers:
                laid = DiskCache.of(blocks, Reader.of(blocks, site, options, None), folder, workers)
        except NotInBlocks:
            return read_whole(file, site, options)
        return [Logger(file, self.timed(laid.mapped), laid.notes, laid.findings)]

    def with_covariates(
        self, mapped: MappedRecord, loggers: list[Logger], title: str, request: Request
    ) -> MappedRecord:
        if not loggers:
            return mapped
        target = self.timed(mapped)
        covariates, values = line_up(
            loggers, target, title, request.saved.channels if request.saved else ()
        )
        blocks = target.blocks(len(covariates.record.channels))
        widened = self.store(np.hstack([mapped().values[rows], values()[rows]]) for rows in blocks)
        return replace(mapped, covariates=covariates, widened=widened)

    def _new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.folder()))


def _mapped(path: Path, kind: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray(np.memmap(path, kind, "r", shape=shape)) if all(shape) else np.zeros(shape)
