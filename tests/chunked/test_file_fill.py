import gzip
import json
import re
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logger_files import run
from report_pages import figures, trace

import gapmend
from gapmend.jobs import excerpts
from gapmend.plots import budgets
from gapmend.results import run_file, writer

STEPS = 5000
TOLD_OF_A_GAP = ["channel", "start", "end", "steps", "flag", "kind", "method", "reason"]


def record(freq="100ms", start="2024-03-05 23:55"):
    rng = np.random.default_rng(0)
    times = pd.date_range(start, periods=STEPS, freq=freq, name="time")
    values = rng.normal(size=(STEPS, 3)).cumsum(axis=0).round(3)
    table = pd.DataFrame(values, times, ["tilt", "level", "temp °C"])
    table.iloc[1:-1] = table.iloc[1:-1].mask(rng.random((STEPS - 2, 3)) < 0.1)
    return table.drop(times[[*range(700, 790), *range(1410, 1450), 2500]])


def side_table(output, name):
    """From its own file, or else from the run file."""
    told = json.loads(output.with_name("out.run.json").read_bytes())
    if name not in told["files"]:
        return pd.DataFrame(told[name])
    path = output.with_name(told["files"][name]["name"])
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, keep_default_na=name == "estimates")


def compared(path, small_chunks, *options, suffix=None, in_blocks=True):
    """Fill whole and then in blocks, check that the outputs agree, and give the second run file."""
    inputs = [*sorted(path.parent.glob(path.name)), *["--join"] * ("*" in path.name)]
    suffix, found = suffix or "".join(path.suffixes), []
    for name in ("whole", "chunks"):
        (path.parent / name).mkdir()
        output = path.parent / name / f"out{suffix}"
        assert run("fill", *inputs, "-o", output, "--method", "linear", *options) == 0
        told = json.loads((output.parent / "out.run.json").read_bytes())
        found.append((output, told, side_table(output, "estimates")))
        small_chunks()
    (whole, told, estimates), (pieced, told_too, estimates_too) = found
    assert {each.name for each in pieced.parent.iterdir()} == {
        each.name for each in whole.parent.iterdir()
    } | ({told_too["files"]["gaps"]["name"]} if in_blocks else set())
    if suffix == ".parquet":
        pd.testing.assert_frame_equal(pd.read_parquet(pieced), pd.read_parquet(whole))
    elif path.suffix == ".parquet":  # text with every digit, of which the last may differ
        pd.testing.assert_frame_equal(pd.read_csv(pieced), pd.read_csv(whole))
    else:
        unpack = gzip.decompress if suffix.endswith(".gz") else bytes
        for ours, theirs in zip(
            *(unpack(each.read_bytes()).splitlines(True) for each in (pieced, whole)), strict=True
        ):
            assert ours == theirs
    bounds = ["lower", "upper"]
    pd.testing.assert_frame_equal(
        estimates_too.drop(columns=bounds), estimates.drop(columns=bounds)
    )
    gaps = [side_table(each, "gaps")[TOLD_OF_A_GAP] for each in (pieced, whole)]
    pd.testing.assert_frame_equal(
        *(each.sort_values(["channel", "start"], ignore_index=True) for each in gaps)
    )
    assert (told_too["reading"].pop("blocks", 0) > 3) == in_blocks
    for each in (told, told_too):
        del each["issued"]["estimates_sha256"]
    for key in ("reading", "issued", "set_aside", "rulings", "channels"):
        assert told_too[key] == told[key]
    return told_too


@pytest.mark.parametrize("suffix", [".parquet", ".csv"])
def test_parquet(tmp_path, small_chunks, suffix):
    table = record().tz_localize("Europe/Zurich").astype({"level": "float32"}).assign(note="ok")
    table["count"] = pd.array(np.arange(len(table)) % 7 * 2, "Int32")
    table.iloc[4000, -1] = None
    table.to_parquet(tmp_path / "site.parquet", row_group_size=1234)
    compared(tmp_path / "site.parquet", small_chunks, suffix=suffix)


@pytest.mark.parametrize("row", [100, 4000])
def test_an_estimate_too_large_for_its_decimal_column(tmp_path, small_chunks, row):
    wave = 5 + 5.2 * np.cos((np.arange(STEPS) - row) / 8) * np.exp(
        -abs(np.arange(STEPS) - row) / 900
    )
    cells = [Decimal(f"{x:.3f}") if x < 9.999 else None for x in wave]
    columns = {
        "time": pd.date_range("2024-03-05", periods=STEPS, freq="min"),
        "level": pa.array(cells, pa.decimal128(4, 3)),
    }
    columns |= dict(zip("ab", np.random.default_rng(0).normal(size=(2, STEPS)), strict=True))
    pq.write_table(pa.table(columns), tmp_path / "site.parquet", row_group_size=1234)
    small_chunks()
    assert run("fill", tmp_path / "site.parquet", "--method", "smoother") == 0
    assert json.loads((tmp_path / "site.filled.run.json").read_bytes())["reading"]["blocks"] > 3
    level = pq.read_table(tmp_path / "site.filled.parquet")["level"]
    assert level.type == pa.float64()
    assert level[row].as_py() > 10
    assert level.to_numpy()[wave < 9.999] == pytest.approx(wave[wave < 9.999].round(3))


@pytest.mark.parametrize("options", [[], ["--flag-columns", "--draws", "1"]])
def test_a_european_export_with_a_preamble_a_footer_and_a_bad_row(tmp_path, small_chunks, options):
    table = record("1min", "2024-01-10")
    lines = table.to_csv(
        sep=";", decimal=",", date_format="%d/%m/%Y %H:%M", float_format="%.3f"
    ).splitlines()
    lines[3000:3000] = ["no time;1,0;2,0;3,0", lines[2999]]
    text = "\r\n".join(["Logger 7", "", *lines, "End of export", ""])
    (tmp_path / "site.csv").write_bytes(text.encode("cp1252"))
    told = compared(tmp_path / "site.csv", small_chunks, *options)
    assert [row["place"] for row in told["set_aside"]] == [
        "site.csv, line 3003",
        "site.csv, line 3004",
    ]


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet"])
def test_packed_text(tmp_path, small_chunks, suffix):
    record().to_csv(tmp_path / "site.csv.gz")
    compared(tmp_path / "site.csv.gz", small_chunks, suffix=suffix)


def test_an_encoding_that_shows_late(tmp_path, small_chunks, monkeypatch):
    table = record().rename(columns={"temp °C": "temp"}).assign(remark="")
    table.iloc[[3, 4000], -1] = ["gereinigt", "gereinigt bei 5 °C"]
    table.to_csv(tmp_path / "site.csv", encoding="cp1252")
    monkeypatch.setattr("gapmend.io.large.blocks.LONGEST_LINE", 10_000)
    compared(tmp_path / "site.csv", small_chunks)


def test_counted_rows_go_on_from_block_to_block(tmp_path, small_chunks):
    record().to_csv(tmp_path / "site.csv", index=False, na_rep="NaN")
    compared(tmp_path / "site.csv", small_chunks, "--rate", 200)


@pytest.mark.parametrize(
    ("pauses", "segments"),
    [({2000: 6000}, 1), ({1000: 9000, 2000: 9000, 3000: 9000, 4000: 9000}, 5), ({2000: 90000}, 2)],
    ids=["an outage", "bursts", "campaigns"],
)
@pytest.mark.slow
def test_long_pauses_are_judged_by_the_whole_record(tmp_path, small_chunks, pauses, segments):
    slots = np.ones(STEPS, dtype=int)
    slots[list(pauses)] = list(pauses.values())
    table = record().asfreq("100ms").set_axis(pd.Index(slots.cumsum() / 4, name="time"))
    table.to_parquet(tmp_path / "site.parquet")
    assert compared(tmp_path / "site.parquet", small_chunks)["reading"]["segments"] == segments


def test_rulings_reach_across_blocks(tmp_path, small_chunks):
    record("1min", "2024-01-14").to_csv(tmp_path / "site.csv")
    period = 'channels = "tilt"\nstart = 2024-01-15\nend = 2024-01-16\nreason = "loose"'
    (tmp_path / "site.toml").write_text(f"[[confirm]]\n{period}\n[[veto]]\n{period}")
    told = compared(tmp_path / "site.csv", small_chunks, "--site", tmp_path / "site.toml")
    assert len(told["rulings"]) == 2


@pytest.mark.parametrize("form", ["newest first", "shuffled halves", "long"])
@pytest.mark.slow
def test_a_file_that_cannot_be_cut_is_read_whole(tmp_path, small_chunks, form):
    table = record()
    table = {
        "newest first": table[::-1],
        "shuffled halves": pd.concat([table[2000:], table[:2000]]),
        "long": table.melt(var_name="sensor", ignore_index=False),
    }[form]
    table.to_csv(tmp_path / "site.csv")
    compared(tmp_path / "site.csv", small_chunks, in_blocks=False)


@pytest.mark.parametrize(
    "period",
    [
        ["--from", "2024-01-15", "--to", "2024-01-15"],
        ["--from", "2024-01-14T12:00", "--to", "2024-01-14T23:45"],
        ["--to", "2024-01-14T01:00"],
        ["--from", "2024-01-17", "--to", "2024-02"],
    ],
    ids=["a day", "from and to a gap", "the start", "past the end"],
)
def test_a_period(tmp_path, small_chunks, period):
    record("1min", "2024-01-14").to_parquet(tmp_path / "site.parquet")
    told = compared(tmp_path / "site.parquet", small_chunks, *period)
    assert any("may be dead" in each for each in told["warnings"]) == ("2024-02" in period)


def test_a_period_in_seconds_between_event_rows(tmp_path, small_chunks):
    table = record().asfreq("100ms").set_axis(pd.Index(np.arange(STEPS) / 10, name="time"))
    table.loc[150.03] = table.loc[320.06] = 1.5
    table.sort_index().to_csv(tmp_path / "site.csv")
    told = compared(tmp_path / "site.csv", small_chunks, "--from", 150.01, "--to", 320.08)
    assert (told["issued"]["first"], told["issued"]["last"]) == (150_030_000_000, 320_060_000_000)


def test_stamps_whose_offset_changes(tmp_path, small_chunks):
    table = record("10min", "2024-10-12")
    table.tz_localize("UTC").tz_convert("Europe/Zurich").to_csv(tmp_path / "site.csv")
    compared(tmp_path / "site.csv", small_chunks, "--from", "2024-10-20")


def test_words_that_veto_a_fill_reach_across_blocks(tmp_path, small_chunks):
    table = record().map("{:.3f}".format, na_action="ignore")
    table.iloc[2700:3100, 0] = "OVERRANGE"
    table.to_csv(tmp_path / "site.csv")
    assert len(compared(tmp_path / "site.csv", small_chunks)["rulings"]) == 1


def test_flagged_estimates_are_not_taken_for_readings(tmp_path, small_chunks, capsys):
    table = record().assign(tilt_flag=lambda t: np.where(t["tilt"].isna(), "filled", "measured"))
    table.to_parquet(tmp_path / "site.parquet")
    small_chunks()
    assert run("fill", tmp_path / "site.parquet") == 2
    assert "was written by gapmend" in capsys.readouterr().err


def test_a_period_without_rows_is_refused(tmp_path, small_chunks, capsys):
    record().to_parquet(tmp_path / "site.parquet")
    small_chunks()
    assert run("fill", tmp_path / "site.parquet", "--from", "2025-01") == 2
    assert "no row from 2025-01 to 2024-03-06 00:03:19.9" in " ".join(
        capsys.readouterr().err.split()
    )


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    "cuts", [range(0, STEPS, 250), [0, 4300, 4310, 4320], [0, 50, 4600]], ids=str
)
@pytest.mark.slow
def test_joined_files(tmp_path, small_chunks, cuts, suffix):
    for start, stop in pairwise([*cuts, STEPS]):
        part, path = record()[start:stop], tmp_path / f"site-{start:04}{suffix}"
        if len(part) and suffix == ".csv":
            part.to_csv(path, lineterminator="\n" if start else "\r\n", float_format="%.3f")
        elif len(part):
            part.to_parquet(path)
    compared(tmp_path / f"site-*{suffix}", small_chunks)


@pytest.mark.parametrize("form", ["overlapping", "named out of order", "of other types"])
def test_files_that_do_not_simply_follow_on_are_joined_whole(tmp_path, small_chunks, form):
    for number, start in enumerate(range(0, 4800, 300)):
        part = record()[start : start + 300 + 20 * (form == "overlapping")]
        number ^= form == "named out of order"
        part = part.astype("float32") if form == "of other types" and not start else part
        part.to_parquet(tmp_path / f"site-{number:02}.parquet")
    compared(tmp_path / "site-*.parquet", small_chunks, in_blocks=False)


@pytest.mark.parametrize("period", [[], ["--from", "2024-01-16", "--to", "2024-01-19"]], ids=str)
def test_a_report_has_the_whole_records_figures(tmp_path, small_chunks, monkeypatch, period):
    table = record("1min", "2024-01-14").assign(wind=lambda t: np.arange(len(t)) * 0.75 % 360)
    table.iloc[2000:, 1], table.iloc[3500, 0] = np.nan, 9e5
    table.to_csv(tmp_path / "site.csv")
    (tmp_path / "site.toml").write_text('[channels.wind]\nkind = "angle"')
    monkeypatch.setattr(budgets, "MOST_WHOLE", 600)
    monkeypatch.setattr(budgets, "MOST_THINNED", 600)
    monkeypatch.setattr(excerpts, "MOST_GAPS", 30)
    compared(
        tmp_path / "site.csv", small_chunks, "--report", "--site", tmp_path / "site.toml", *period
    )
    pages = [(tmp_path / name / "out.report.html").read_text() for name in ("whole", "chunks")]
    for pattern in (
        r'<div id="measured">.*?</section>',
        r"[\d.]+% of the expected.*?Filled [^<]*",
        r"[\d.]+%\s*</td>(?:<td>[\d,]+\s*</td>){4}",  # the counts of each flag
        r"<caption>[\d,]+ gaps",
        r'<td class="ticks.*?</td>',
        r'<figure id="[a-z]+-\d+"',
    ):
        whole, pieced = (re.findall(pattern, page, re.DOTALL) for page in pages)
        assert pieced == whole != []


def test_what_must_be_read_whole_and_cannot_fit_is_refused(
    tmp_path, small_chunks, monkeypatch, capsys
):
    record().to_parquet(wide := tmp_path / "wide.parquet")
    record().melt(var_name="sensor", ignore_index=False).to_csv(long := tmp_path / "long.csv")
    small_chunks()
    monkeypatch.setattr("gapmend.io.large.sizes.memory", lambda: 400_000)
    assert run("fill", long, wide, "--method", "linear") == 2
    assert "Reading long.csv whole needs at least" in capsys.readouterr().err
    assert [each.name for each in tmp_path.glob("*.filled.parquet")] == ["wide.filled.parquet"]
    assert not list(tmp_path.glob("long.filled*"))
    with pytest.raises(gapmend.InputError, match="use gapmend fill"):
        gapmend.read(wide)


def test_a_saved_model_takes_the_channels_in_another_order(tmp_path, small_chunks):
    model = gapmend.fit(record()[:1000], "linear")
    model.save(tmp_path / "model")
    record().iloc[:, [2, 0, 1]].to_parquet(path := tmp_path / "site.parquet")
    expected = model.fill(path)
    small_chunks()
    assert run("fill", path, "--model", tmp_path / "model") == 0
    assert run_file.opening_of(tmp_path / "site.filled.run.json")["reading"]["blocks"] > 3
    estimates = pd.read_parquet(tmp_path / "site.filled.estimates.parquet")
    assert estimates["channel"].tolist() == expected.estimates["channel"].tolist()
    np.testing.assert_allclose(estimates["upper"], expected.estimates["upper"], atol=0.1)


def test_a_bad_cell_is_placed_in_the_whole_file(tmp_path, small_chunks, capsys):
    lines = record().to_csv().splitlines()
    lines[3456] += "x7"
    (tmp_path / "site.csv").write_text("\n".join(lines))
    small_chunks()
    assert run("fill", tmp_path / "site.csv") == 2
    assert "site.csv, line 3457" in capsys.readouterr().err
    assert [each.name for each in tmp_path.iterdir()] == ["site.csv"]


@pytest.mark.parametrize(
    ("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 2)]
)
def test_a_stop_in_mid_file_leaves_nothing(tmp_path, small_chunks, monkeypatch, fault, status):
    def fail_late(path, table, portion):
        if portion.last:
            raise fault
        path.write_text("a part")

    record().to_parquet(tmp_path / "site.parquet")
    small_chunks()
    monkeypatch.setattr(writer, "write_csv", fail_late)
    assert (
        run("fill", tmp_path / "site.parquet", "--method", "linear", "-o", tmp_path / "a.csv")
        == status
    )
    assert [each.name for each in tmp_path.iterdir()] == ["site.parquet"]


def test_a_sensor_with_times_of_its_own_is_left_alone_in_a_large_file_too(tmp_path, small_chunks):
    table = record("1min")
    table.insert(2, "time 2", pd.date_range("2024-03-05", periods=len(table), freq="7min"))
    table.to_csv(tmp_path / "site.csv")
    told = compared(tmp_path / "site.csv", small_chunks, in_blocks=False)
    assert [each["name"] for each in told["channels"]] == ["tilt", "level"]
    assert "left_out" in [each["code"] for each in told["findings"]]


def test_a_reports_plots_keep_each_warned_gap_and_draw_none_as_measured(
    tmp_path, small_chunks, monkeypatch
):
    rng, steps = np.random.default_rng(0), np.arange(6000)
    table = pd.DataFrame(
        rng.standard_normal((6000, 3)) + [0, 0.1, 0] * steps[:, None],
        pd.date_range("2024-01-01", periods=6000, freq="h", name="time"),
        ["tilt", "slip", "crack"],
    ).mask(rng.random((6000, 3)) < 0.02)
    table.iloc[3000:, 1] -= 200
    table.to_csv(tmp_path / "site.csv")
    (tmp_path / "site.toml").write_text(
        "[channels.tilt]\ntriggers = [{above = 2}]\n"
        '[[event]]\ntime = 2024-05-05T00:00:00\nchannels = "slip"\noffset = -200\nreason = "reset"'
    )
    for name in ("MOST_WHOLE", "MOST_THINNED"):
        monkeypatch.setattr(budgets, name, 400)
    small_chunks()
    monkeypatch.setattr("gapmend.jobs.file_fill.FileFill.run", None)  # it must not be read whole
    assert (
        run(
            "fill",
            tmp_path / "site.csv",
            "--method",
            "linear",
            "--site",
            tmp_path / "site.toml",
            "--report",
        )
        == 0
    )
    drawn = figures((tmp_path / "site.filled.report.html").read_text("utf-8"))
    gaps = pd.read_csv(tmp_path / "site.filled.gaps.csv", keep_default_na=False)
    warned = pd.to_datetime(gaps.query("channel == 'tilt' and warning != ''")["start"])
    assert "Thinned" in drawn["sensor-1"]["note"]
    assert len(warned) > 50
    for name in ("filled, to check", "90% interval"):
        assert np.isin(warned, trace(drawn["sensor-1"], name)["x"]).all()
    line = table["tilt"].isna().cumsum().reindex(trace(drawn["sensor-1"], "measured")["x"])
    assert line.diff().max() == 0
    assert np.nanmax(trace(drawn["movement-2"], "measured")["y"]) == pytest.approx(600, abs=4)
    assert np.nanmedian(trace(drawn["velocity-2-86400000"], "from readings")["y"]) == pytest.approx(
        2.4, abs=1.5
    )
