"""The last number is read as a whole, so no part of it matches."""

import pytest
from hypothesis import given, seed, settings

from support.scoring import result, score, texts_of


def outcome(output, expected, **options):
    return result(score("last_number", output, expected=expected, **options))


@pytest.mark.parametrize(
    ("output", "right", "wrong"),
    [
        (r"\boxed{9{,}500}", 9500, 500),
        (r"$\boxed{\$9,\!500}$", 9500, 500),
        (r"\(1\,234\,567.5\)", 1234567.5, 567.5),
        (r"\textbf{9}{,}500 \text{ dollars}", 9500, 500),
        (r"\boxed{12.5\%}", 12.5, 5),
        (r"-\$5", -5, 5),
        (r"x = - 5", -5, 5),
        (r"$90^\circ$", 90, 9),
        *((f"12{space}500", 12500, 500) for space in "\u202f\u00a0\u2009 '’_"),
        ("₹1,00,000", 100000, 0),
        ("In 2020 500 came", 500, 2020500),
        ("Q1 500", 500, 1500),
        *((f"It is {minus}7", -7, 7) for minus in ("−", "\u2011", "－", "negative ", "-**")),
        ("The chance is 3/4", 0.75, "1/4"),
        ("3 / 4", "6/8", 4),
        *((text, "3/4", 4) for text in (r"\frac{3}{4}", r"\dfrac34", r"{3 \over 4}", "¾", "3⁄4", "³⁄₄", "3 ÷ 4")),
        *((text, -0.5, 0.5) for text in (r"-\frac{1}{2}", r"\frac{-1}{2}", r"\frac{1}{-2}", "−½")),
        (r"\frac{1{,}000}{\text{8}}", 125, 8),
        *((text, 2.5, 0.5) for text in ("2 1/2 cups", "2½", "2 ½", r"2\frac{1}{2}", r"2 \tfrac12")),
        ("-2 1/2", -2.5, -1.5),
        *((text, 1024, 10) for text in ("2^10", "2^{10}", "2¹⁰", "2**10")),
        *((text, 0.0015, -3) for text in (r"1.5 \times 10^{-3}", "1.5×10⁻³", "1.5 x 10^(-3)", r"1.5\cdot10^{-3}")),
        *((text, 25, 2) for text in ("25 m^2", r"25\,\text{cm}^{2}", "25 m²", "25 m/s^2", r"25^{\text{th}}")),
        ("It rose from 5 to 10.", 10, 5),
        ("It fell from 5 to -3.", -3, 3),
        ("3 out of 4", "3 out of 4", "1 out of 4"),
        ("2 and 1/2", 2.5, 0.5),
        (r"9,\,500", 9500, 500),
        ("Rounding 7.5 to 8", 8, 7.5),
        ("$5/hour", 5, 1),
        ("1，200", 1200, 200),
        ("1.234.567", 1234567, 567),
        *((text, -5, 5) for text in ("-US$5", "-USD 5", "-R$ 5", r"-\,5", "It is minus 5")),
        *((text, 5, -5) for text in ("10 minus 5", "plus or minus 5", "USD5", "NOK5")),
        *((text, 42, 1) for text in ("42 [1]", "42[^1]", "42【4:1†source】", "**42** kg.[2][1]", "42[^1]\n[^1]: p. 1")),
        *((text, 7, 10) for text in ("[7]", "Out of 10: [[7]]", "Out of 10 it is [7]")),
        *((text, 25, 2) for text in ("25 kg of CO2", "25 m2", "25 m/s2", "25 l of H2O", "25 kg.\nThat is CO_2.")),
        (r"25 \text{ kg of CO}_2", 25, 2),
        ("COVID-19", 19, -19),
        ("Born on 5 May 1990", 1990, "June 5, 1990"),
        ("Born on 5 May 1990", "May 5th, 1990", "May 6, 1990"),
        ("They won 3-1", "3–1", "2-1"),
    ],
)
def test_a_number_has_its_whole_value(output, right, wrong):
    assert (outcome(output, right), outcome(output, wrong)) == ("passed", "failed")


@pytest.mark.parametrize(
    ("output", "alike", "other", "part"),
    [
        *((text, "5-10", "6-10", 10) for text in ("5–10", "$5-$10", "5% - 10%", "5 to 10", "between 5 and 10")),
        ("at 3:45", "3:45", "4:45", 45),
        *((text, "5-10", "6-10", 10) for text in ("**5**-**10**", r"5\text{--}10", "5—10")),
        ("-5 to -3", "−5 to −3", "-4 to -3", -3),
        ("2026-01-05T09:30:00+01:00", "2026-01-05T09:30:00+01:00", "2025-01-05T09:30:00+01:00", 0),
        ("(x+1)/2", "(x+1)/2", "x+1/2", 2),
        ("a ratio of 3 : 4", "3:4", "1:4", 4),
        ("3:45 p.m.", "3:45", "3:45 AM", 45),
        ("2026-01-05", "on 2026-01-05.", "2025-01-05", 5),
        ("1/5/2026", "1/5/2026", "2/5/2026", 2026),
        ("1.2.3", "v1.2.3", "2.2.3", 3),
        ("version 3.10", "3.10", "3.1", 10),
        ("3,5", "3,5 kg", "2,5", 5),
        ("1.234,56", "1.234,56", "2.234,56", 56),
        ("5 ± 2", r"5 \pm 2", "6 ± 2", 2),
        (r"$\boxed{2\sqrt{3}}$.", "2√3", r"5\sqrt{3}", 3),
        (r"\frac{\pi}{2}", "π/2", r"\frac{3\pi}{2}", 2),
        (r"\frac{x + 1}{2}", "(x+1)/2", "1/2", 2),
        (r"4 \pi", "4π", "3π", 4),
        *((text, "2π", "3*pi", 2) for text in ("2*pi", "2 pi", "2pi", r"2 \cdot \pi")),
        ("pi/2", "π/2", "1/2", 2),
        ("3x^2", "3x^{2}", "4x^2", 2),
        (r"0.\overline{3}", r"0.\overline{3}", r"1.\overline{3}", 3),
        ("1/0", "1/0", "2/0", 0),
        ("9^99999999", "9^99999999", "8^99999999", 99999999),
    ],
)
def test_a_range_time_date_version_or_formula_matches_only_its_like(output, alike, other, part):
    assert [outcome(output, expected) for expected in (alike, other, part)] == ["passed", "failed", "failed"]
    assert outcome(part, output) == "failed"


def test_a_tolerance_applies_to_a_fraction():
    assert (outcome("1/3", 0.333), outcome("1/3", 0.333, tolerance=0.001)) == ("failed", "passed")


def test_a_miss_shows_what_was_read():
    assert score("last_number", r"\frac{3}{4}", expected=4).notes == {
        "reason": "expected 4, but the last number is 3/4"
    }
    assert score("last_number", "At 3:45", expected=45).notes["reason"].endswith("is part of 3:45")


@seed(5)
@settings(max_examples=200, deadline=None)
@given(texts_of(*"0123,.-/^{}:½²e", "10", "000", r"\frac", " to ", "×"))
def test_any_text_with_a_number_matches_itself(text):
    scored = score("last_number", f"1 {text}", expected=f"1 {text}")
    assert result(scored) == "passed" or "several numbers" in scored.error


@pytest.mark.parametrize(
    "expected",
    [
        *("(1, 4)", "[1, 4)", "1+4i", "3 in 4", "2h4", "2 hours and 4 minutes", "1 or 4", "x = 1, y = 4"),
        *("width: 1, height: 4", "(1, √4)", "2 - 1 = 1\nSo it is \\boxed{(1, 4)}."),
    ],
)
def test_an_expected_text_that_ends_in_several_numbers_is_an_error(expected):
    assert "several numbers" in score("last_number", "4", expected=expected).error


@pytest.mark.parametrize(
    "expected",
    [
        *("9 * 2 = 18", "9 * 2 = $<<9*2=18>>18", "9 * 2\n#### 18", "She has 9 pairs. That makes 18 socks."),
        *("9 times 2 is 18", r"With 9 pairs we get \boxed{18}", "9 * 2 = 18\nAfter 2 days she has 18.", "18 m2 [1]"),
        *("Q3 revenue was $18 million", "In 2020 there were 18 stores.", "The iPhone 15 lasts 18 hours"),
        *("She sells 9 eggs for $18.", "After 3 years he will be 18", "9 + 9 -> 18", "9只鸡有18条腿"),
    ],
)
def test_a_worked_solution_gives_its_result(expected):
    assert outcome("18", expected) == "passed"
