import sys

from gapmend.cli.console import say_wrapped

ROW = "a_channel_with_a_long_name     2,769     135"
TEXT = f"  1 place in tilt: a spike, which is kept.\n\n{ROW}"


def test_sentences_are_wrapped_only_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    say_wrapped(TEXT)
    assert capsys.readouterr().out == TEXT + "\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    say_wrapped(TEXT)
    assert capsys.readouterr().out == f"  1 place in tilt: a spike,\n    which is kept.\n\n{ROW}\n"
