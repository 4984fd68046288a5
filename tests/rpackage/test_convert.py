"""Python's text as an R user reads it."""

from hiersel.rpackage.convert import Speller

SPELLER = Speller({"`ns(x, 3)`": "ns(x, 3)", "`y` ~ (. - `ns(x, 3)`) ^ 2": "y ~ .^2"})


def test_a_table_keeps_its_columns():
    table = ["`ns(x, 3)`[1]:g[T.a 1] * 0.5  True", "z                         -2  False"]
    expected = ["ns(x, 3)1:ga 1 *         0.5  TRUE", "z                         -2  FALSE"]
    assert SPELLER.text("\n".join(table)).splitlines() == expected


def test_prose_closes_up_and_gives_rs_advice():
    text = "In `y` ~ (. - `ns(x, 3)`) ^ 2, `ns(x, 3)` 3 times. Use squares=False or `hiersel.infer`."
    assert SPELLER.text(text) == "In y ~ .^2, ns(x, 3) 3 times. Use squares = FALSE or infer()."


def test_a_column_that_needs_backticks_keeps_them():
    assert SPELLER.name("`my col`:`ns(x, 3)`") == "`my col`:ns(x, 3)"
