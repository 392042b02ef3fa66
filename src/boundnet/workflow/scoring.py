"""Score a saved model on a labeled file, and count the rows that it was trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from boundnet.evaluation.assessment import Assessment, assess, summarize_targets
from boundnet.evaluation.row_sketch import Overlap, count_trained_rows, hash_features
from boundnet.files.atomic import StrPath
from boundnet.workflow.loaded_model import LoadedModel, ModelInput


@dataclass(frozen=True)
class FileScores:
    """The assessments of a model on a file, by target name. The other fields concern the first target.

    `overlap` is None if the model file does not record the training rows. `new_row_score`, the primary
    metric on the other rows, is None unless those are known and exist.
    """

    assessments: dict[str, Assessment]
    X: Any
    notes: list[str]
    overlap: Overlap | None
    new_row_score: float | None

    @property
    def first_assessment(self) -> Assessment:
        """The assessment of the first target."""
        return next(iter(self.assessments.values()))

    def to_dict(self) -> dict[str, Any]:
        """Return the result as `--json` holds it."""
        target_names = list(self.assessments)
        return {
            "target": target_names[0] if len(target_names) == 1 else target_names,
            "rows": len(self.X),
            "rows_trained_on": self.overlap and self.overlap.row_count,
            "score_on_new_rows": self.new_row_score,
            **summarize_targets(self.assessments),
            "notes": [*self.notes, *self.first_assessment.notes],
        }


def score_file(
    loaded: LoadedModel, path: StrPath, target: str | None = None, **read_options: Any
) -> FileScores:
    """Score `loaded` on the column `target` of the file at `path`; by default on all the model's targets."""
    trained_names = loaded.model.target_names or ()
    names = trained_names if target is None and len(trained_names) > 1 else [target]
    test_sets = [loaded.read_test_set(path, name, read_options) for name in names]
    assessments = {
        str(y.name): assess(loaded.estimator, inputs.X, y, output=loaded.get_output_index(name))
        for name, (inputs, y) in zip(names, test_sets, strict=True)
    }
    notes = list(dict.fromkeys(note for inputs, _ in test_sets for note in inputs.notes))
    inputs = test_sets[0][0]
    assessment = next(iter(assessments.values()))
    overlap = _find_overlap(loaded.metadata, inputs, assessment)
    new_row_score = None
    if overlap is not None and overlap.is_trained is not None and not overlap.is_trained.all():
        new_row_score = assessment.score_subset(~overlap.is_trained)
    return FileScores(assessments, inputs.X, notes, overlap, new_row_score)


def _find_overlap(metadata: dict[str, Any], inputs: ModelInput, assessment: Assessment) -> Overlap | None:
    if metadata and metadata.get("fingerprint") == hash_features(inputs.X):
        return Overlap(len(inputs.X), np.ones(len(inputs.X), bool))
    if not metadata.get("row_sketch"):
        return None
    first_target = None if assessment.output else assessment.y_true
    return count_trained_rows(metadata["row_sketch"], inputs.matrix, first_target)
