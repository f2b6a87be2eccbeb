import pytest

from gapmend import InputError
from gapmend.simulation import slope, with_outages

TABLE = slope().readings


def test_what_is_left_is_unchanged_and_the_ends_are_whole():
    gappy = with_outages(TABLE)
    assert gappy.fillna(TABLE).equals(TABLE.loc[gappy.index])
    assert gappy.iloc[[0, -1]].equals(TABLE.iloc[[0, -1]])
    assert gappy.equals(with_outages(TABLE))


def test_each_kind_of_loss_has_the_size_asked_for():
    scattered = with_outages(TABLE, lost=0.1, sensor_outages=0, logger_outages=0)
    assert scattered.isna().to_numpy().mean() == pytest.approx(0.1, abs=0.01)
    sensors = with_outages(TABLE, lost=0, sensor_outages=7, logger_outages=0, longest=40)
    assert sensors.isna().sum().between(10, 40).all()
    logger = with_outages(TABLE, lost=0, sensor_outages=0, logger_outages=1, longest=40)
    assert 10 <= len(TABLE) - len(logger) <= 40
    assert logger.notna().all(axis=None)


def test_an_outage_longer_than_the_table_is_refused():
    with pytest.raises(InputError, match="does not fit"):
        with_outages(TABLE.iloc[:10], longest=9)
