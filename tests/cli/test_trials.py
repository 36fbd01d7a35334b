import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
DESIGN = EXAMPLES / "two_doses.toml"


def test_trial_prints_the_fixed_keys_for_the_files_scenarios(run):
    code, out, _ = run("trial", DESIGN, "--runs", 200, "--seed", 1, "--json")
    rows = json.loads(out)["scenarios"]
    assert (code, [row["scenario"] for row in rows]) == (0, ["no_effect", "low_works"])
    keys = {"mean_size", "superiority", "equivalence", "futility", "undecided", "false_claim"}
    assert rows[0].keys() >= keys | {f"{key}_se" for key in keys}
    assert "equal shares" in run("trial", DESIGN, "--runs", 20)[1]


def test_allocate_starts_a_trial_from_an_empty_file(run, write, tmp_path):
    arguments = "--design", DESIGN, "--assign", 30, "--seed", 1, "--out", tmp_path / "list.csv"
    code, out, _ = run("allocate", write("patient,arm,outcome\n"), *arguments)
    assert (code, "The next look is at 300 outcomes" in out) == (0, True)
    result = json.loads(run("allocate", tmp_path / "list.csv", "--design", DESIGN, "--json")[1])
    assert [arm["share"] for arm in result["arms"]] == pytest.approx([0.4142, 0.2929, 0.2929], 1e-3)
    assert sum(arm["pending"] for arm in result["arms"]) == 30


def test_an_interim_look_says_when_the_design_has_no_threshold(run):
    def is_noted(patients, design):
        return "has no [stopping]" in run("allocate", EXAMPLES / patients, "--design", design)[1]

    assert is_noted("ecmo.csv", EXAMPLES / "ecmo.toml")
    assert not is_noted("patients.csv", DESIGN)


def test_analyze_prints_the_fixed_keys_and_a_report(run, tmp_path):
    page = tmp_path / "page.html"
    arguments = "--design", EXAMPLES / "ecmo.toml", "--json", "--report", page
    (row,) = json.loads(run("analyze", EXAMPLES / "ecmo.csv", *arguments)[1])["comparisons"]
    assert row.keys() >= {"arm", "effect", "low", "high", "method"}
    assert "0.051" in page.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["trial", "absent.toml"], "Cannot read absent.toml"),
        (["trial", EXAMPLES / "ecmo.csv"], "is not a TOML file"),
        (["trial", DESIGN, "--runs", 10**9], "runs must be"),
        (["trial", DESIGN, "--calibrate", 5], "like 0.05"),
        (["trial", DESIGN, "--report", DESIGN], "would replace"),
        (["allocate", EXAMPLES / "headlines.csv", "--assign", 3], "--assign needs --design"),
        (["analyze", EXAMPLES / "ecmo.csv"], "Name the control"),
    ],
)
def test_a_mistake_ends_with_one_message(run, arguments, message):
    code, out, error = run(*arguments)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error
