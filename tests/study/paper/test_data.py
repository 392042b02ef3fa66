"""The real `fetch_openml` runs against a mock of `urlopen`, so no test uses the network."""

import hashlib
import io
import json
from urllib.error import URLError

import numpy as np
import pytest

from boundnet.study.paper.data import PROBLEMS, load_data
from tests.study.synthetic import make_synthetic_dataset

CANCER, ECOLI, PIMA, YEAST = PROBLEMS
API = "https://www.openml.org/api/v1/json/data"


class Response(io.BytesIO):
    def info(self):
        return {}


class MockOpenML:
    """Mocks OpenML's API, with the fields that scikit-learn reads."""

    def __init__(self):
        self.pages = {}
        self.requests = []

    def publish(self, dataset_id, frame):
        categories = ",".join(sorted(set(frame["class"])))
        lines = [
            f"@attribute {name} {f'{{{categories}}}' if name == 'class' else 'numeric'}" for name in frame
        ]
        arff = "\n".join(
            ["@relation table", *lines, "@data", frame.to_csv(header=False, index=False)]
        ).encode()
        url = f"https://openml.invalid/data/v1/download/{dataset_id}/table.arff"
        metadata = {
            "status": "active",
            "format": "ARFF",
            "url": url,
            "md5_checksum": hashlib.md5(arff).hexdigest(),
        }
        features = [
            {"index": str(index), "name": name, "data_type": "nominal" if name == "class" else "numeric"}
            | {"is_target": json.dumps(name == "class"), "is_ignore": "false", "is_row_identifier": "false"}
            | {"number_of_missing_values": "0"}
            for index, name in enumerate(frame)
        ]
        qualities = [{"name": "NumberOfInstances", "value": f"{len(frame)}.0"}]
        for address, content in (
            (f"{API}/{dataset_id}", {"data_set_description": metadata}),
            (f"{API}/features/{dataset_id}", {"data_features": {"feature": features}}),
            (f"{API}/qualities/{dataset_id}", {"data_qualities": {"quality": qualities}}),
        ):
            self.pages[address] = json.dumps(content).encode()
        self.pages[url] = arff
        return url

    def __call__(self, request):
        url = request.full_url.replace("//api.", "//www.")  # Older scikit-learn uses that host.
        self.requests.append(url)
        if url not in self.pages:
            raise URLError("Name or service not known")
        return Response(self.pages[url])


@pytest.fixture(autouse=True)
def openml(monkeypatch, tmp_path):
    server = MockOpenML()
    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", server)
    monkeypatch.setattr("sklearn.datasets._openml.time.sleep", lambda seconds: None)
    return server


@pytest.mark.parametrize(("problem", "dataset_id"), [(ECOLI, 39), (PIMA, 37), (YEAST, 181)])
def test_download_is_cached_and_equals_a_reordered_and_relabeled_file(openml, tmp_path, problem, dataset_id):
    frame = make_synthetic_dataset(problem)
    openml.publish(dataset_id, frame)
    downloaded = load_data(problem)
    assert len(openml.requests) == 4

    openml.pages.clear()
    other = frame[::-1].assign(**{"class": frame["class"].map(lambda label: f"site {9 - int(label[1])}")})
    other.to_csv(tmp_path / problem.file_name, index=False)
    for data in (load_data(problem), load_data(problem, tmp_path)):
        np.testing.assert_array_equal(data.X, downloaded.X)
        np.testing.assert_array_equal(data.y, downloaded.y)
    assert len(openml.requests) == 4
    assert not downloaded.is_reference


def test_network_error_suggests_data_dir():
    with pytest.raises(ConnectionError, match=r"Could not fetch E\. coli.*not known.*data_dir.*ecoli\.csv"):
        load_data(ECOLI)


def test_corrupt_download_raises_and_is_not_cached(openml):
    url = openml.publish(39, make_synthetic_dataset(ECOLI))
    content = openml.pages[url]
    openml.pages[url] = content[:-9]
    with pytest.raises(ConnectionError, match="md5"):
        load_data(ECOLI)
    openml.pages[url] = content
    assert load_data(ECOLI).X.shape == (336, 7)


@pytest.mark.parametrize(
    ("modify", "reason"),
    [
        (lambda frame: frame[1:], "335 rows of 7 features, not 336 of 7"),
        (lambda frame: frame.drop(columns="x0"), "336 rows of 6 features"),
        (lambda frame: frame.replace("c7", "c6"), "its classes have"),
        (lambda frame: frame.assign(x2=frame["x2"].shift()), '"x2" is not all numbers'),
    ],
)
def test_mismatched_dataset_raises(openml, tmp_path, modify, reason):
    frame = modify(make_synthetic_dataset(ECOLI))
    openml.publish(39, frame)
    frame.to_csv(tmp_path / "ecoli.csv", index=False)
    for directory in (None, tmp_path):
        with pytest.raises(ValueError, match=f"not the paper's E. coli dataset.*{reason}"):
            load_data(ECOLI, directory)


def test_data_dir_disables_downloads(openml, tmp_path):
    assert load_data(CANCER, tmp_path).is_reference
    with pytest.raises(FileNotFoundError, match=r"pima\.csv does not exist"):
        load_data(PIMA, tmp_path)
    assert not openml.requests


def test_reference_hashes_match_the_real_datasets(shared_data):
    assert all(load_data(problem, shared_data / "paper").is_reference for problem in PROBLEMS)
