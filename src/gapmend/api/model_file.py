"""A model as one safetensors file: its arrays, and a JSON tree that says what they are.

Reading runs no code from the file, which can name only methods and the classes in `STORED`.
"""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gapmend import __version__
from gapmend.methods import METHODS, recipe_type
from gapmend.methods.contract import Recipe
from gapmend.support.errors import InputError, import_extra

FORMAT = 2

# Every later release must open every earlier file. A file names a class without its module, so a
# class may move. A new field needs a default, and a new name needs a line in STORED_NAMES.
STORED = {
    "record.channel": ("Channel", "Span", "Trigger"),
    "methods.baselines": ("FittedMean", "FittedCurve"),
    "methods.creep": ("FittedCreep",),
    "methods.smoother.view": ("View",),
    "methods.smoother.model": ("FittedSmoother", "Group"),
    "methods.smoother.dynamics": ("Dynamics",),
    "methods.tensor.model": ("PortableTensor", "Layout", "Preparation"),
    "methods.tensor.memory": ("Memory",),
    "methods.neural.batches": ("InputSizes",),
    "methods.neural.framing": ("PlainFraming",),
    "methods.neural.residual": ("ResidualFraming",),
    "methods.neural.method": ("FittedNetwork",),
    "rehearsal.intervals": ("Calibration", "KindCalibration", "SizeModel"),
    "rehearsal.gap_context": ("Scales",),
    "rehearsal.blend": ("Blend",),
    "engine.model": ("Model",),
    "engine.saved_model": ("SavedModel",),
}
HOMES = {name: f"gapmend.{module}" for module, names in STORED.items() for name in names}
# The classes and fields that a file calls by another name than the source does.
STORED_NAMES = {
    "SavedModel": "SiteModel",
    "InputSizes": "Shape",
    "level_spacing": "lattice",
    "border": "rim",
    "offset_sizes": "bend_sizes",
}
_SOURCE_NAMES = {stored: name for name, stored in STORED_NAMES.items()}

Arrays = dict[str, NDArray[Any]]


def _pack(value: Any, arrays: Arrays) -> Any:
    """`value` as JSON, with its arrays moved into `arrays`."""
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        name = str(len(arrays))
        arrays[name] = np.array(value, order="C")
        return {"array": name}
    if kind is tuple:
        return [_pack(item, arrays) for item in value]
    if kind is dict:
        return {"pairs": _pack(tuple(value.items()), arrays)}
    if isinstance(value, Recipe) and value.name in METHODS and recipe_type(value.name) is kind:
        return {"method": value.name, "settings": value.model_dump(mode="json")}
    if is_dataclass(value) and HOMES.get(kind.__name__) == kind.__module__:
        held = {
            STORED_NAMES.get(field.name, field.name): _pack(getattr(value, field.name), arrays)
            for field in fields(value)
        }
        return {"class": STORED_NAMES.get(kind.__name__, kind.__name__), "fields": held}
    raise InputError(
        f"The model holds a {kind.__module__}.{kind.__name__}, which cannot be saved. "
        "Only gapmend's own methods can."
    )


def _unpack(tree: Any, arrays: Arrays) -> Any:
    match tree:
        case {"array": name}:
            return arrays[name]
        case {"pairs": pairs}:
            return dict(_unpack(pairs, arrays))
        case {"method": name, "settings": settings}:
            return recipe_type(name)(**settings)
        case {"class": name, "fields": held}:
            name = _SOURCE_NAMES.get(name, name)
            kind = getattr(import_extra(HOMES[name], "neural"), name)
            return kind(**{_SOURCE_NAMES.get(k, k): _unpack(v, arrays) for k, v in held.items()})
        case list():
            return tuple(_unpack(item, arrays) for item in tree)
    return tree


def _checksum(tree: Any, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def to_bytes(model: object) -> bytes:
    """The file's contents. The same model always gives the same bytes."""
    arrays: Arrays = {}
    tree = _pack(model, arrays)
    header = {"format": FORMAT, "release": __version__, "sha256": _checksum(tree, arrays)}
    return save(arrays, metadata={"gapmend": json.dumps(header | {"model": tree})})


def from_file(path: Path) -> Any:
    """What `to_bytes` wrote to `path`."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Make one with: gapmend fit")
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads(file.metadata()["gapmend"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["format"] > FORMAT:
            raise InputError(
                f"The model {path} is in format {header['format']}, from gapmend "
                f"{header['release']}. This release reads up to format {FORMAT}: upgrade gapmend."
            )
        if header["sha256"] != _checksum(header["model"], arrays):
            raise ValueError("its checksum does not match")
        return _unpack(header["model"], arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model {path}: {error}.") from None
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a gapmend model. Restore it from a copy, or fit again."
        ) from error
