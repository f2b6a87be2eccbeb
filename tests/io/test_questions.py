"""Each doubt about a file carries a question, and its answers are options that settle it."""

import pickle

import pandas as pd
import pytest

import gapmend
from gapmend.inputs.prepared import prepare

SENSORS = "time,k,value\n" + "".join(
    f"2024-01-0{day},{probe},{day + probe / 10}\n" for day in range(1, 7) for probe in (1, 2)
)
DATES = "date,p\n01/02/2024,1\n01/03/2024,2\n01/04/2024,4\n"
COMMAS = 'time,p\n2024-01-01,"1,250"\n2024-01-02,"1,250"\n'
REFUSED = {
    "Month first: 2 Jan 2024 to 4 Jan 2024": (DATES, "2024-01-04", 4),
    "Day first: 1 Feb 2024 to 1 Apr 2024": (DATES, "2024-04-01", 4),
    "Spreadsheet serial days": ("time,p\n45000,1\n45001,2\n45002,4\n", "2023-03-17", 4),
    "Thousands: it is 1250": (COMMAS, "2024-01-02", 1250),
    "Decimals: it is 1.250": (COMMAS, "2024-01-02", 1.25),
}


def question_about(path):
    with pytest.raises(gapmend.InputError) as refusal:
        gapmend.read(path)
    question = pickle.loads(pickle.dumps(refusal.value)).question  # as from a worker
    assert "--" not in str(question)
    return question


def option_for(question, label):
    (answer,) = (each for each in question.answers if each.label == label)
    return {answer.option: answer.value}


@pytest.mark.parametrize("label", REFUSED)
def test_an_answer_settles_a_refusal(tmp_path, label):
    text, last_time, last_value = REFUSED[label]
    (path := tmp_path / "a.csv").write_text(text, encoding="utf-8")
    table = gapmend.read(path, **option_for(question_about(path), label))
    assert (table.index[-1], table["p"].iloc[-1]) == (pd.Timestamp(last_time), last_value)


def test_a_repeated_time_offers_the_column_that_tells_the_rows_apart(tmp_path):
    (path := tmp_path / "a.csv").write_text(SENSORS, encoding="utf-8")
    question = question_about(path)
    assert not any("value" in each.label for each in question.answers)
    assert gapmend.read(path, **option_for(question, "“k” names the sensor")).shape == (6, 2)


def test_a_finding_asks_which_sheet(tmp_path):
    times = pd.date_range("2024-01-01", periods=9, name="time")
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"north": range(9)}, times).mul(1.5).to_excel(book, sheet_name="N")
        pd.DataFrame({"south": range(9)}, times).mul(2.5)[:6].to_excel(book, sheet_name="S")
    (question,) = (each.question for each in prepare(path).findings if each.question)
    assert list(gapmend.read(path, **option_for(question, "S"))) == ["south"]
