"""What the two studies share: their arguments, their journal, and their tables."""

import argparse
from pathlib import Path

import pandas as pd

from gapmend.evaluation.comparison import Evaluation
from gapmend.evaluation.design import Design
from gapmend.evaluation.ranking import standings
from gapmend.evaluation.summary import with_spread


def arguments(description, repeats):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("record", help="any file that gapmend reads, or 'simulated'")
    parser.add_argument("--output", type=Path, required=True, help="a folder for scores and report")
    parser.add_argument("--time", help="the time column, where it is not found by itself")
    parser.add_argument("--runs", help="the column that names each row's run")
    parser.add_argument("--repeats", type=int, default=repeats)
    return parser


def reading(given):
    return {name: getattr(given, name) for name in ("time", "runs") if getattr(given, name)}


def compare(prepared, given, methods, patterns, rates):
    """Single models are scored on their own raw fills. Finished cells are kept in the folder."""
    given.output.mkdir(parents=True, exist_ok=True)
    design = Design.of(methods, patterns, rates, given.repeats, seed=42, level=0.9, raw=True)
    found = Evaluation.of(prepared, design, given.output / "cells.journal", whole=True)
    for warning in found.warnings:
        print(f"Warning: {warning}")
    return found


def save(found, given, name):
    from gapmend.report.evaluation_page import evaluation_page

    found.scores.to_csv(given.output / f"{name}.csv", index=False)
    inputs = [{"name": Path(given.record).name}]
    (given.output / f"{name}.html").write_bytes(evaluation_page(found, inputs))


def show(title, scores, column, heading):
    """A Markdown table of one figure, with a row for each method. `heading` names each column."""
    table = standings(scores)
    cells = {}
    for row in table.itertuples():
        figure = with_spread(getattr(row, column), getattr(row, f"{column}_sd"))
        cells.setdefault(heading(row), {})[row.method] = figure
    grid = pd.DataFrame(cells).reindex(scores["method"].unique()).fillna("failed")
    grid = grid[(grid != "-").any(axis=1)]
    lines = [["", *grid.columns], ["---"] * (grid.shape[1] + 1), *grid.itertuples()]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
