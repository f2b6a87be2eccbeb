import json

import numpy as np
import pandas as pd
import pytest
from logger_files import fill_file

import gapmend
from gapmend import InputError

nptdms = pytest.importorskip("nptdms")
Channel = nptdms.ChannelObject

T0 = np.datetime64("2024-03-13T10:00:00")
START = pd.Timestamp("2024-03-13 10:00Z")
RAMP = np.arange(50.0)
MINUTES = T0 + np.arange(50) * np.timedelta64(60, "s")


def waveform(later=0, **told):
    return {"wf_start_time": T0 + np.timedelta64(later, "s"), "wf_increment": 1.0} | told


@pytest.fixture
def save(tmp_path):
    def save(*segments):
        with nptdms.TdmsWriter(tmp_path / "a.tdms") as file:
            for segment in segments:
                file.write_segment(segment)
        return tmp_path / "a.tdms"

    return save


def seconds(frame):
    return list((frame.index - START).total_seconds())


def test_every_channel_is_used_carried_or_named(save):
    path = save(
        [
            Channel("g", "acc", RAMP, waveform()),
            Channel("g", "plain", -RAMP),
            Channel("g", "note", ["ok"] * 50, waveform()),
            Channel("g", "spectrum", RAMP, waveform(wf_xunit_string="Hz")),
            Channel("g", "weights", RAMP[:7]),
            Channel("g", "unused", RAMP[:0]),
        ]
    )
    assert list(pd.read_parquet(fill_file(path))) == ["time", "acc", "plain", "note"]
    frame = gapmend.read(path)
    assert list(frame["plain"]) == list(-RAMP)
    assert set(frame.attrs["reading"]["left_out"]) == {"g/spectrum", "g/weights", "g/unused"}
    (warning,) = frame.attrs["warnings"]
    assert "g/weights" in warning
    assert "g/unused" not in warning
    assert "g/weights" in json.dumps(json.loads(path.with_name("a.filled.run.json").read_bytes()))


def test_a_channel_that_is_a_sample_short_is_used(save):
    path = save(
        [Channel("g", "Time", MINUTES), Channel("g", "a", RAMP), Channel("g", "b", RAMP[1:])]
    )
    frame = gapmend.read(path)
    assert frame.index[0] == START
    np.testing.assert_array_equal(frame["b"], [*RAMP[1:], np.nan])
    assert "b has 49 values" in frame.attrs["warnings"][0]


@pytest.mark.parametrize("groups", [("g", "g"), ("Log 1", "Log 2")])
def test_a_restart_keeps_each_part_at_its_own_time(save, groups):
    parts = [[Channel(g, "a", RAMP + n, waveform(n))] for g, n in zip(groups, (0, 54), strict=True)]
    assert list(gapmend.fill(save(*parts), "linear").data["a"]) == list(range(104))


def test_a_start_that_is_written_again_unchanged_is_no_restart(save):
    path = save(*([Channel("g", "a", RAMP + n, waveform())] for n in (0, 50)))
    assert seconds(gapmend.read(path)) == list(range(100))


def test_a_restart_at_another_rate(save):
    path = save(
        [Channel("g", "a", RAMP, waveform())],
        [Channel("g", "a", RAMP, waveform(60, wf_increment=2.0))],
    )
    assert seconds(gapmend.read(path)) == [*range(50), *range(60, 160, 2)]


def test_groups_that_run_together_are_different_sensors(save):
    path = save([Channel(group, "a", RAMP, waveform()) for group in ("deck", "pier")])
    assert list(gapmend.read(path)) == ["deck/a", "pier/a"]


def test_groups_with_their_own_times_follow_one_another(save):
    later = MINUTES + np.timedelta64(52, "m")
    path = save(
        [Channel("2", "Time", later), Channel("2", "a", RAMP + 52)],
        [Channel("1", "Time", MINUTES), Channel("1", "a", RAMP)],
    )
    assert list(gapmend.fill(path, "linear").data["a"]) == list(range(102))
    assert gapmend.read(path, dataset="2").attrs["warnings"] == []


def test_a_unit_that_changes_is_refused(save):
    path = save(*([Channel("g", "a", RAMP, waveform(unit_string=unit))] for unit in ("m", "mm")))
    with pytest.raises(InputError, match="changes its scale or unit after 50 samples"):
        gapmend.read(path)


def test_a_channel_of_times_comes_before_the_default_step(save):
    told = {"wf_increment": 1.0, "wf_start_time": np.datetime64("1904-01-01T00:00:00")}
    path = save([Channel("g", "Time", RAMP * 600, told), Channel("g", "a", RAMP, told)])
    assert list(gapmend.read(path).index) == list(RAMP * 600)


def test_a_rising_waveform_called_t_is_no_time_and_lends_its_own(save):
    frame = gapmend.read(
        save([Channel("g", "T", RAMP * 9, waveform()), Channel("g", "b", RAMP[1:])])
    )
    assert (frame.count().to_dict(), seconds(frame)) == ({"T": 50, "b": 49}, list(RAMP))


def test_seconds_since_1904(save):
    since = (T0 - np.datetime64("1904-01-01")) / np.timedelta64(1, "s")
    path = save([Channel("g", "Time", since + RAMP / 4), Channel("g", "a", RAMP)])
    assert seconds(gapmend.read(path)) == list(RAMP / 4)


def test_the_step_and_offset_are_in_the_stated_unit(save):
    told = waveform(wf_increment=250.0, wf_start_offset=500.0, wf_xunit_string="ms")
    assert seconds(gapmend.read(save([Channel("g", "a", RAMP, told)]))) == list(0.5 + RAMP / 4)


def test_a_cut_file_gives_what_it_holds_and_says_so(save, caplog):
    path = save([Channel("g", "Time", MINUTES), Channel("g", "a", RAMP), Channel("g", "b", RAMP)])
    path.write_bytes(path.read_bytes()[: -20 * 8])
    frame = gapmend.read(path)
    assert frame.count().to_dict() == {"a": 50, "b": 30}
    assert "cut short" in frame.attrs["warnings"][0]
    assert not caplog.records


def test_an_event_log_beside_waveforms_is_a_choice(save):
    log = [Channel("events", "Time", MINUTES[:5]), Channel("events", "level", RAMP[:5])]
    path = save([Channel("g", "acc", RAMP, waveform()), *log])
    with pytest.raises(InputError, match=r"different times.*--dataset"):
        gapmend.read(path)
    frame = gapmend.read(path, dataset="acc")
    assert (len(frame), frame.attrs["warnings"]) == (50, [])
    assert "events/level" in frame.attrs["reading"]["left_out"]
