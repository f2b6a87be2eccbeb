"""A site's files, read and filled in memory for the page to show. No output is written."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from gapmend.engine.model import Model
from gapmend.engine.policy import Policy
from gapmend.engine.request import Request
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.inputs.site import Site
from gapmend.inputs.site.shares import share_of
from gapmend.methods.baselines import Linear
from gapmend.record.masks import Outages
from gapmend.record.record import Record
from gapmend.results.filled_record import FilledRecord
from gapmend.review.commands import Command, commands_for
from gapmend.review.grouping import reconciled
from gapmend.review.inputs import Inputs
from gapmend.review.logger import Logger
from gapmend.review.reading import Reading, read_file
from gapmend.review.site_files import listed_in
from gapmend.review.worker import message_of
from gapmend.support import progress
from gapmend.support.errors import InputError
from gapmend.support.text import listing

MOST_FOR_PROVISIONAL = 1_000_000  # cells in a site; more would keep the page waiting
WAITING = (
    "The site file lists {}, so the others wait for it. See to it under Files, or leave it out."
)

Models = dict[tuple[str, ...], Model]  # by their channels


@dataclass(frozen=True)
class Recording(Request):
    """Notes each model that it fits or, to `reuse` them, fits none."""

    models: Models = field(default_factory=dict)
    reuse: bool = False

    def model(self, record: Record, elsewhere: Outages | None = None) -> Model:
        names = tuple(channel.name for channel in record.channels)
        if not self.reuse:
            self.models[names] = super().model(record, elsewhere)
        return self.models[names]


@dataclass(frozen=True, eq=False)
class SiteFill:
    inputs: Inputs
    readings: Sequence[Reading]  # of each file by itself
    loggers: Sequence[Logger]
    errors: Sequence[str]
    models: Models
    is_provisional: bool = False

    @classmethod
    def of(cls, inputs: Inputs, earlier: Sequence[Reading], fitted: Models | None = None) -> Self:
        """With `fitted` models, the fill is quick and provisional."""
        readings, models = [], fitted or {}
        with progress.task("Reading", len(inputs.files)) as advance:
            for file in inputs.files:
                readings.append(read_file(file, inputs.site, earlier))
                advance()
        usable, loggers, errors = reconciled(readings, inputs.site), [], []
        listed = listed_in(inputs.site)
        if lacking := [e.file.name for e in usable if not e.channels and e.file.path in listed]:
            return cls(inputs, readings, [], [WAITING.format(listing(lacking))], {})
        for command in commands_for(inputs, usable):
            work = command.work()
            own = work.request
            request = Recording(own.recipe, own.policy, own.seed, models=models, reuse=bool(fitted))
            for job in command.jobs():
                try:
                    (filled,) = replace(work, request=request).filled(job)
                    title = listing((path.name for path in job.inputs[0]), 3)
                    loggers.append(Logger.of(title, filled))
                except InputError as error:
                    errors.append(message_of(error))
        helpers = [each for each in usable if each.channels and each.file.role == "helps"]
        loggers += [_helper(each, inputs.site) for each in helpers if loggers]
        return cls(inputs, readings, loggers, list(dict.fromkeys(errors)), models, bool(fitted))

    def commands(self, inputs: Inputs) -> list[Command]:
        return commands_for(inputs, reconciled(self.readings, inputs.site))

    def answered_by(self, inputs: Inputs) -> Self:
        """For inputs with the same `numbers`."""
        if inputs.site.acknowledge == self.inputs.site.acknowledge:
            return replace(self, inputs=inputs)
        loggers = [each.answered_by(inputs.site) for each in self.loggers]
        return replace(self, inputs=inputs, loggers=loggers)

    def provisional(self, inputs: Inputs) -> Self | None:
        """None if the models that were fitted cannot serve, or would take too long."""
        cells = sum(each.filled.whole.values.size for each in self.loggers)
        ways = [
            (each.files, each.site.read, each.site.covariates) for each in (inputs, self.inputs)
        ]
        if not self.models or cells > MOST_FOR_PROVISIONAL or ways[0] != ways[1]:
            return None
        try:
            found = self.of(inputs, self.readings, self.models)
        except Exception:  # as where a channel changed its kind; the real fill tells of any fault
            return None
        return None if found.errors else found


def _helper(reading: Reading, site: Site) -> Logger:
    def unfilled(prepared: Prepared) -> Prepared:
        share = share_of(site, [each.name for each in prepared.record.channels], None)
        record = share.apply(prepared.record, prepared.grid.clock[prepared.grid.on_grid])
        record = replace(record, channels=tuple(replace(c, fill=False) for c in record.channels))
        return replace(prepared, record=record, clocks=tuple(map(unfilled, prepared.clocks)))

    prepared = prepare(reading.file.path, **reading.options.model_dump(exclude_defaults=True))
    (filled,) = FilledRecord.of([unfilled(prepared)], Request(Linear(), Policy(), 0))
    return Logger.of(reading.file.name, filled, helps=True)
