"""A test that needs an optional package is skipped where that package is not installed.

`make test` installs them all. This serves a plain install, such as the one tested on Windows.
"""

import gc
from importlib.util import find_spec

import pytest

from gapmend.support import errors

OPTIONAL = """cftime distributed h5py netCDF4 nptdms openpyxl optuna paho playwright psycopg
    pymatreader pymseed pyoma2 pyuff rainflow sklearn sqlalchemy torch xarray"""
ABSENT = {name for name in OPTIONAL.split() if not find_spec(name)}


def absent_package(error):
    """The package whose absence caused this error, if any."""
    while error and not (isinstance(error, ModuleNotFoundError) and error.name in ABSENT):
        error = error.__cause__
    return error and error.name


def skipping(work):
    def attempt(*arguments):
        try:
            return work(*arguments)
        except Exception as error:
            if name := absent_package(error):
                pytest.skip(f"{name} is not installed", allow_module_level=True)
            raise

    return attempt


# The command would turn the missing package into a message and an exit status.
errors.import_module = skipping(errors.import_module)


def pytest_collectstart(collector):
    if isinstance(collector, pytest.Module):
        collector.collect = skipping(collector.collect)


def pytest_collection_finish():
    """The collector would otherwise go through every imported library again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_itemcollected(item):
    item.setup, item.runtest = skipping(item.setup), skipping(item.runtest)
