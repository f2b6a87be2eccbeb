import pandas as pd
import pytest
from logger_files import run

from gapmend.support import workers

distributed = pytest.importorskip("distributed")


@pytest.mark.parametrize("moment", ["submit", "result"])
def test_a_scheduler_that_goes_is_named(moment, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 1)
    table = pd.DataFrame({"level": [n % 17 + n / 9 for n in range(300)]}).rename_axis("time")
    table.to_csv(path := tmp_path / "site.csv")
    options = {"processes": False, "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", **options) as local:
        address, carry_on = local.scheduler_address, getattr(workers.Workers, moment)

        def lose_scheduler(*arguments):
            local.close()
            return carry_on(*arguments)

        monkeypatch.setattr(workers.Workers, moment, lose_scheduler)
        monkeypatch.setattr("gapmend.evaluation.checkpoint.AHEAD", 0)
        options = "--method", "pchip", "--pattern", "random", "--scheduler", address
        assert run("evaluate", path, *options) == 2
    said = capsys.readouterr().err
    assert f"The Dask scheduler at {address} was lost" in said
    assert "Traceback" not in said
    assert not path.with_name("site.evaluation.csv").exists()
