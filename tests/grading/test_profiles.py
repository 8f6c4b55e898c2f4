import pytest

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.grading.grades import grade
from wgmg_yolo.grading.profile import Grade, load_profile


@pytest.mark.parametrize("name", ["goji", "grape", "seeds"])
def test_a_shipped_profile_survives_saving(name, tmp_path):
    load_profile(name).save(tmp_path / "copy.yaml")
    assert load_profile(tmp_path / "copy.yaml") == load_profile(name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: a\nsize:\n  undersize_below: 0.5\n", "line 3, size.undersize_below: unknown key"),
        ("name: a\nlimits:\n  broken_share: 5\n", "line 3, limits.broken_share: .*less than or equal to 1"),
        ("limits:\n  stale_share: 0.05\n", "line 2, limits.stale_share: unknown column; use one of undersized_share"),
        (
            "grades:\n- name: A\n- name: B\n  when:\n    holes: {max: 1}\n",
            "line 5, grades.1.when.holes: unknown column",
        ),
        ("name: a\nname: b\n", "line 2, name: given twice"),
        ("format_version: 2\nnovelty: 1\n", "newer"),
        ("size: [\n", "not valid YAML"),
        ("", "holds no settings"),
    ],
)
def test_an_error_names_the_line_and_the_key(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_profile(tmp_path / "p.yaml")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"count": 9, "length_median_mm": 12}, "A"),
        ({"count": 9, "length_median_mm": 9.9}, "B"),
        ({"count": 1, "length_median_mm": None}, "B"),  # The count alone rules A out.
        ({"count": 9, "length_median_mm": None}, None),
    ],
)
def test_the_first_grade_that_holds_is_given_and_none_is_guessed(columns, expected):
    grades, doubts = [Grade(name="A", when={"count": {"min": 5}, "length_median_mm": {"min": 10}}), Grade(name="B")], []
    assert grade(columns, grades, doubts) == expected
    assert bool(doubts) == (expected is None)
