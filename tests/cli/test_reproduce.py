import json

import pandas as pd
import pytest

from boundnet.cli import main
from boundnet.report import study_paper
from boundnet.study.paper import data, protocol
from tests.study.synthetic import make_synthetic_dataset


def test_reproduce_does_not_replace_unrelated_files(tmp_path, capsys):
    (tmp_path / "index.html").write_text("mine")
    assert main(["reproduce", "--out", str(tmp_path)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "index.html").read_text() == "mine"


@pytest.fixture(autouse=True)
def disable_downloads(monkeypatch):
    def raise_network_error(**_):
        raise OSError("no network")

    monkeypatch.setattr(data, "fetch_openml", raise_network_error)


def test_reproduce_without_network_suggests_data_dir(tmp_path, capsys):
    assert main(["reproduce", "--out", str(tmp_path / "study")]) == 1
    assert "--data-dir" in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


def test_reproduce_writes_the_table_the_figures_and_the_verdicts(tmp_path, capsys, monkeypatch):
    problems = [
        problem._replace(hidden_layer_sizes=(2,), fold_count=2, error_goal=0.1) for problem in data.PROBLEMS
    ]
    monkeypatch.setattr(data, "PROBLEMS", problems)
    monkeypatch.setattr(protocol, "MAX_EPOCHS", 15)
    claim_groups = {heading: group[:3] + group[-1:] for heading, group in study_paper.CLAIM_GROUPS.items()}
    monkeypatch.setattr(study_paper, "CLAIM_GROUPS", claim_groups)
    for problem in problems[1:]:
        make_synthetic_dataset(problem).to_csv(tmp_path / problem.file_name, index=False)
    out = tmp_path / "study"
    options = ["--quick", "--variants", "1", "--jobs", "1", "--json"]
    arguments = ["reproduce", "--out", str(out), "--data-dir", str(tmp_path), *options]
    assert main(arguments) == 0

    captured = capsys.readouterr()
    printed = json.loads(captured.out)
    page = (out / "index.html").read_text()
    for text in (page, captured.err):
        assert "standardising was tried afterwards" in text
        assert "no verdict on it" in text
    first_claim = printed["claims"][0]
    assert {"claim", "verdict", "verdict_new_data", "for", "against", "undecided"} < first_claim.keys()
    assert list(first_claim["scalings"]) == ["minmax", "standard"]
    results = pd.read_csv(out / "results.csv")
    assert results.groupby("method")["repeat"].nunique().to_dict() == protocol.get_simulation_counts(3, 1)
    assert "failed" not in set(results["stop"])
    stems = [f"{number}{suffix}" for number in range(1, 7) for suffix in ("", "-standardised")] + ["2015"]
    assert {path.name for path in out.glob("*.png")} == {f"figure-{stem}.png" for stem in stems}
    all_claims = [claim for group in claim_groups.values() for claim in group]
    assert [claim["claim"] for claim in printed["claims"]] == [claim.text for claim in all_claims]
    for verdict in ("holds", "depends on the reading", "does not hold", "cannot be told apart"):
        assert page.count(f">{verdict}</b>") == sum(
            claim["verdict"] == verdict for claim in printed["claims"]
        )
    assert "This is a preview" in page
    assert "this copy of Yeast" in page

    # Each output is recorded, so that a rerun detects a modification before it starts.
    for path in (out / "results.csv", out / "index.html", *out.glob("*.png")):
        content = path.read_bytes()
        path.write_bytes(content + b"\n")
        assert main(arguments) == 1
        assert f"{path.name} exists and has been modified" in capsys.readouterr().err
        path.write_bytes(content)
