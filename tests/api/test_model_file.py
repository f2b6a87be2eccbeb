import json
import pickle
import subprocess
import sys
from dataclasses import fields, is_dataclass
from inspect import isabstract
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import stored_models
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import gapmend
from gapmend import InputError
from gapmend.api import model_file
from gapmend.engine.saved_model import SavedModel
from gapmend.methods import METHODS, Linear, recipe_type


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    stored_models.write(folder)
    return folder


def rewritten(source, target, change):
    with safe_open(source, framework="numpy") as file:
        header = json.loads(file.metadata()["gapmend"])
    arrays = load_file(source)
    change(header, arrays)
    save_file(arrays, target, metadata={"gapmend": json.dumps(header)})
    return target


def held_by(kind, seen):
    """Each of gapmend's dataclasses that a value of this type may hold."""
    for argument in get_args(kind):
        yield from held_by(argument, seen)
    if isinstance(kind, type) and kind.__module__.startswith("gapmend.") and kind not in seen:
        seen.add(kind)
        if is_dataclass(kind):
            if not isabstract(kind) and getattr(kind, "portable", True):
                yield kind
            for field in fields(kind):
                yield from held_by(field.type, seen)
        for subclass in kind.__subclasses__():
            yield from held_by(subclass, seen)


def test_every_class_that_a_model_may_hold_is_listed():
    for name in METHODS:
        recipe_type(name)
    found = held_by(SavedModel, set())
    assert {(kind.__name__, kind.__module__) for kind in found} == set(model_file.HOMES.items())


@pytest.mark.slow
def test_a_saved_model_gives_the_same_fill_in_a_new_process_and_auto_needs_no_torch(folder):
    script = f"""
import sys, numpy, gapmend, stored_models
for name in stored_models.SETTINGS:
    filled = stored_models.outcome(gapmend.load(f"{folder}/{{name}}.gapmend"))
    same = numpy.array_equal(filled, numpy.load(f"{folder}/{{name}}.npy"))
    print(name, same, "torch" in sys.modules)
"""
    here = Path(stored_models.__file__).parent
    lines = subprocess.check_output(
        [sys.executable, "-c", script], cwd=here, text=True
    ).splitlines()
    assert lines == [
        f"{name} True {name not in ('auto', 'mean', 'linear', 'rlft')}"
        for name in stored_models.SETTINGS
    ]


@pytest.mark.parametrize(
    "path",
    sorted(stored_models.FOLDER.glob("*/*.gapmend")),
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_models_from_earlier_releases_fill_as_they_did(path):
    expected = np.load(path.with_suffix(".npy"))
    found = stored_models.outcome(gapmend.load(path))
    if path.parent.name == "format-1":  # its intervals are now smooth, and `auto` has drivers
        assert (np.abs(found[0] - expected[0]) <= np.ptp(expected, axis=0) / 2 + 1e-9).all()
        assert np.ptp(found, axis=0).sum() == pytest.approx(np.ptp(expected, axis=0).sum(), rel=0.5)
        rows = np.r_[:40] if path.stem == "auto" else np.s_[:]
        found, expected = found[0, rows], expected[0, rows]
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_models_coverage_is_told_with_the_level_that_it_is_for(folder):
    new, old = (
        gapmend.load(each / "auto.gapmend").fill(stored_models.readings(400, 100), level=0.6)
        for each in (folder, stored_models.FOLDER / "format-1")
    )
    assert (set(new.rehearsal["level"]), set(old.rehearsal["level"])) == ({0.6}, {0.9})
    assert new.rehearsal["coverage"].mean() == pytest.approx(0.6, abs=0.1)
    assert old.rehearsal["coverage"].mean() == pytest.approx(0.9, abs=0.1)
    assert "the 60% intervals held" in new.summary()
    assert "the 90% intervals held" in old.summary()


def test_a_models_fitted_methods_can_be_reached(folder):
    assert list(gapmend.load(folder / "mean.gapmend").model.members) == ["mean"]


@pytest.mark.parametrize("name", stored_models.SETTINGS)
def test_nothing_is_lost_between_loading_and_saving(folder, name):
    path = folder / f"{name}.gapmend"
    assert model_file.to_bytes(model_file.from_file(path)) == path.read_bytes()


def test_a_changed_bit_or_a_lost_end_is_noticed_anywhere(folder, tmp_path):
    sound, path = (folder / "auto.gapmend").read_bytes(), tmp_path / "damaged.gapmend"
    for place in np.linspace(0, len(sound) - 1, 150).astype(int):
        flipped = sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :]
        for damaged in (flipped, sound[:place]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"damaged\.gapmend"):
                gapmend.load(path)


def test_other_files_are_not_taken_for_models(tmp_path):
    (tmp_path / "table.csv").write_text("time,a\n1,2\n")
    (tmp_path / "pickled").write_bytes(pickle.dumps({"weights": [1.0]}))
    save_file({"weights": np.ones(3)}, tmp_path / "foreign")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="not a gapmend model"):
            gapmend.load(path)
    with pytest.raises(InputError, match="no model file"):
        gapmend.load(tmp_path / "absent")


def test_a_file_can_name_only_the_listed_classes(folder, tmp_path):
    def rename(header, arrays):
        header["model"] = {"class": "fractions.Fraction", "fields": {}}
        header["sha256"] = model_file._checksum(header["model"], arrays)

    with pytest.raises(InputError, match="not a gapmend model"):
        gapmend.load(rewritten(folder / "mean.gapmend", tmp_path / "other", rename))


def test_a_later_format_asks_for_an_upgrade(folder, tmp_path):
    def advance(header, _):
        header["format"] += 1

    with pytest.raises(InputError, match="upgrade gapmend"):
        gapmend.load(rewritten(folder / "mean.gapmend", tmp_path / "later", advance))


def test_a_users_own_method_is_not_saved_as_one_of_gapmends(tmp_path):
    class Mine(Linear):
        pass

    with pytest.raises(InputError, match="cannot be saved"):
        gapmend.fit(stored_models.readings(0, 100), Mine()).save(tmp_path / "mine")
    assert not list(tmp_path.iterdir())
