"""What a pandas user expects of the calls and their results."""

import doctest
import inspect
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from logger_files import run

import gapmend

READINGS = gapmend.simulation.example()
PUBLIC = {name: getattr(gapmend, name) for name in gapmend.__all__ if name != "methods"}
MEMBERS = {
    f"{name}.{key}": member
    for name, each in PUBLIC.items()
    if inspect.isclass(each)
    for key, member in vars(each).items()
    if not key.startswith("_")
}


@pytest.fixture(scope="module")
def result():
    return gapmend.fill(READINGS, "linear")


@pytest.mark.parametrize("name", [*PUBLIC, *MEMBERS, "GapFiller"])
def test_each_public_object_is_documented_and_its_example_runs(name, tmp_path, monkeypatch):
    public = MEMBERS.get(name) or getattr(gapmend, name)
    text = inspect.getdoc(public)
    assert text
    if inspect.isfunction(public):
        signature = inspect.signature(public)
        assert set(re.findall(r"(?m)^    \**(\w+): ", text)) >= set(signature.parameters) - {"self"}
        assert ("Returns:" in text) == (signature.return_annotation is not None)
    if callable(public):
        monkeypatch.chdir(tmp_path)
        test = doctest.DocTestParser().get_doctest(text, {"gapmend": gapmend}, name, None, 0)
        failed, attempted = doctest.DocTestRunner().run(test)
        assert attempted > failed == 0


def test_a_result_shows_only_what_the_manual_does(result):
    assert {name for name in dir(result) if not name.startswith("_")} == {
        *("data", "lower", "upper", "flags", "findings", "gaps", "estimates", "rehearsal"),
        *("channels", "warnings", "needs_attention", "set_aside", "rulings", "changes"),
        *("between", "keeping", "draws", "summary", "plot", "save"),
        *("stitched", "offsets", "aggregate", "rate", "exceedances"),
    }


@pytest.mark.parametrize(
    ("call", "meant"),
    [
        (lambda: gapmend.fill(READINGS, edge=None), "edges"),
        (lambda: gapmend.fit(READINGS, metod="linear"), "method"),
        (lambda: gapmend.read("site.csv", time_zone="UTC"), "timezone"),
        (lambda: gapmend.evaluate(READINGS, repeat=1), "repeats"),
        (lambda: gapmend.tune(READINGS, "als", trial=2), "trials"),
    ],
)
def test_a_misspelt_keyword_is_named(call, meant):
    with pytest.raises(gapmend.InputError, match=f"no keyword .* Did you mean '{meant}'"):
        call()


def test_a_pickled_result_of_a_file_does_all_that_it_did(tmp_path):
    READINGS.drop(READINGS.index[20]).to_csv(path := tmp_path / "site.csv")
    result = gapmend.fill(path, "linear").between("2024-03-01", "2024-03-06")
    copy = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(copy.draws(1)[0], result.draws(1)[0])
    assert copy.summary() == result.summary()
    copy.save(tmp_path / "copy.csv")
    assert gapmend.read(tmp_path / "copy.csv").shape == (144, 2)


def test_save_writes_what_the_command_does_and_spares_the_input(tmp_path):
    READINGS.drop(READINGS.index[20]).to_csv(path := tmp_path / "site.csv", sep=";", decimal=",")
    assert run("fill", path, "--method", "linear", "--flag-columns") == 0
    result = gapmend.fill(path, "linear")
    result.save(tmp_path / "own.csv", flag_columns=True)
    for suffix in (".csv", ".estimates.csv"):
        own, commands = tmp_path / f"own{suffix}", tmp_path / f"site.filled{suffix}"
        assert own.read_bytes() == commands.read_bytes()
    with pytest.raises(gapmend.InputError, match="never overwritten"):
        result.save(path, overwrite=True)
    with pytest.raises(gapmend.InputError, match="already exists"):
        gapmend.fill(path, "pchip").save(tmp_path / "own.csv")
    with pytest.raises(gapmend.InputError, match="written by gapmend"):
        gapmend.fill(tmp_path / "own.csv")


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
@pytest.mark.parametrize(
    "data",
    [READINGS, READINGS["tilt"], READINGS.to_numpy(), np.dstack([READINGS, READINGS[::-1]])],
    ids=["table", "series", "array", "runs"],
)
def test_data_from_memory_are_saved_too(data, suffix, tmp_path):
    result = gapmend.fill(data, "linear")
    result.save(path := tmp_path / f"out{suffix}")
    read = gapmend.read(path).drop(columns="run", errors="ignore").to_numpy()
    expected = np.atleast_3d(np.asarray(result.data).reshape(240, read.shape[1], -1))
    np.testing.assert_allclose(read, np.vstack(expected.transpose(2, 0, 1)))


def test_the_plot_has_each_estimate_at_its_time_on_its_channels_axis(result):
    figure = result.plot()
    (rings,) = figure.select_traces({"name": "filled"})
    np.testing.assert_allclose(rings.y, result.estimates["value"], rtol=1e-6)
    assert list(pd.to_datetime(rings.x)) == list(result.estimates["time"])
    assert figure.layout[rings.yaxis.replace("y", "yaxis")].title.text == "tilt"
    with pytest.raises(gapmend.InputError, match="tilt, temperature"):
        result.plot("tlit")


def test_a_notebook_shows_names_as_text():
    table = READINGS.iloc[:110].rename(columns={"tilt": "<b>tilt"})
    page = gapmend.fill(table, "linear")._repr_html_()
    assert "&lt;b&gt;tilt" in page
    assert "<b>" not in page
    assert "after the last reading" in page


def test_xarray_comes_back_with_its_times_labels_and_units(result):
    xr = pytest.importorskip("xarray")
    gappy = READINGS.drop(READINGS.index[20]).rename_axis(columns="sensor")
    array = xr.DataArray(gappy, name="reading", attrs={"units": "mm"}).T
    found = gapmend.fill(array, "linear")
    expected = gapmend.fill(gappy, "linear").data
    xr.testing.assert_equal(found.data, xr.DataArray(expected).T)
    assert (found.data.name, found.data.attrs["units"]) == ("reading", "mm")
    assert found.flags.sel(sensor="tilt")[20] == "filled"
    assert set(found.channels["unit"]) == {"mm"}
    assert found.channels["channel"].tolist() == list(READINGS)
    dataset = gappy.to_xarray().assign(height=4.5)
    filled = gapmend.fill(dataset, "linear").data
    xr.testing.assert_equal(filled, expected.to_xarray().assign(height=4.5))
    with pytest.raises(gapmend.InputError, match="which of the dimensions"):
        gapmend.fill(xr.DataArray(READINGS.to_numpy()))
