"""Files of format version 2, which every release must read. Never regenerate them."""

import json

import numpy as np
import pandas as pd
import pytest

from boundnet import load
from boundnet.files.model_file.record import index_transforms
from boundnet.files.model_file.transforms import TRANSFORM_FORMATS
from tests.files.synthetic import VERSION2_DIRECTORY, VERSION2_PATHS, predict_outputs

pytestmark = pytest.mark.filterwarnings("ignore::boundnet.UnseenCategoryWarning")


@pytest.mark.parametrize("path", VERSION2_PATHS, ids=lambda path: path.stem)
def test_version2_file_gives_the_recorded_predictions(path):
    recorded = json.loads((VERSION2_DIRECTORY / "expected.json").read_text())
    X = pd.DataFrame(recorded["rows"])
    X["time"] = pd.to_datetime(X["time"], unit="s")
    np.testing.assert_allclose(predict_outputs(load(path), X), recorded[path.stem], rtol=1e-10)


def test_version2_files_cover_every_derived_transform():
    transforms = [transform for path in VERSION2_PATHS for transform in index_transforms(load(path).model_)]
    expected = {entry.record_format.record_class for entry in TRANSFORM_FORMATS.values()}
    assert set(map(type, transforms)) == expected
