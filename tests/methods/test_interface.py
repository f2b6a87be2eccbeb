"""What a user of `gapmend.methods` and `gapmend.simulation` sees: names, hints and docstrings."""

import ast
import doctest
import inspect
import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from gapmend import methods, simulation
from gapmend.methods import METHODS, contract, recipe_type
from gapmend.support.errors import InputError

INSTALLED = [
    recipe_type(name)
    for name, (home, _) in METHODS.items()
    if find_spec("torch") or "neural" not in home
]
PUBLIC = [
    *dict.fromkeys(
        base for each in INSTALLED for base in each.__mro__ if issubclass(base, contract.Recipe)
    ),
    contract.Estimate,
    contract.Fitted,
    *(getattr(simulation, name) for name in simulation.__all__),
]
each_public = pytest.mark.parametrize("public", PUBLIC, ids=lambda each: each.__name__)


def test_every_class_is_listed_for_users_and_for_type_checkers():
    assert dir(methods) == sorted(methods.__all__) == sorted(each.__name__ for each in INSTALLED)
    nodes = ast.walk(ast.parse(inspect.getsource(methods)))
    imported = {(n.module, a.name) for n in nodes if isinstance(n, ast.ImportFrom) for a in n.names}
    assert {(f"gapmend.methods.{home}", name) for home, name in METHODS.values()} <= imported


@pytest.mark.parametrize(
    "code",
    [
        "import gapmend.methods as m; assert 'RLFT' in dir(m)"
        "; assert not {'torch', 'numba'} & set(sys.modules)",
        "sys.modules['torch'] = None; from gapmend.methods import *; Smoother, RLFT, Hybrid",
    ],
    ids=["listing loads nothing", "star import without torch"],
)
def test_the_networks_are_needed_only_when_used(code):
    assert subprocess.run([sys.executable, "-c", f"import sys; {code}"]).returncode == 0


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: methods.Smother, AttributeError, "'Smother'. Did you mean 'Smoother'"),
        (lambda: methods.Saits, AttributeError, "'Saits'. Did you mean 'SAITS'"),
        (lambda: methods.Kriging, AttributeError, r"'Kriging'\.$"),
        (lambda: recipe_type("RLFT"), InputError, "'RLFT'. Did you mean 'rlft'"),
        (lambda: methods.ALS(rnak=2, Bias=True), InputError, "'rnak'.*'rank'.*'Bias'.*'bias'"),
        (lambda: methods.Auto(order=2), InputError, "'order' is not a setting. Its settings: none"),
    ],
)
def test_a_misspelt_name_is_given_with_the_nearest_right_one(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()


@each_public
def test_the_examples_run(public):
    assert "Examples:" in public.__doc__
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for test in doctest.DocTestFinder().find(public):
        runner.run(test)
    assert runner.tries > 0
    assert runner.failures == 0


def documented(public):
    sections = re.findall(r"(?:Args|Attributes):\n((?: +.+\n)+)", inspect.getdoc(public))
    return set(re.findall(r"(?m)^    (\w+): \S", "".join(sections)))


@each_public
def test_every_setting_is_documented_and_nothing_else(public):
    if inspect.isfunction(public):
        assert documented(public) == set(inspect.signature(public).parameters)
        assert "Returns:" in public.__doc__
    elif hasattr(public, "model_fields") and public.__module__ != contract.__name__:
        assert documented(public) == set(public.model_fields) & set(inspect.get_annotations(public))
        for base in public.__mro__[1:]:
            if set(getattr(base, "model_fields", ())):
                assert f"`{base.__name__}`" in public.__doc__
    else:
        assert documented(public) == set(inspect.get_annotations(public)) - {"model_config"}
