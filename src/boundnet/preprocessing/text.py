"""Free text: hashed counts of words and word pairs, and their TF-IDF vectors."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from boundnet._common.arrays import FloatArray

BUCKET_COUNT = 2**22
_MIN_DISTINCT_COUNT = 33
_MIN_DISTINCT_FRACTION = 0.1
_MIN_MEAN_WORD_COUNT = 3.5
_SAMPLE_SIZE = 1000


class TextMatrix(np.ndarray):
    """A matrix whose text columns hold row indices into `term_counts`, a sparse array for each such column.

    Indexing and `copy` keep the counts, so rows can be selected and values permuted as in any other matrix.
    """

    term_counts: Mapping[int, Any]

    @classmethod
    def attach(cls, matrix: NDArray[Any], term_counts: Mapping[int, Any]) -> Self:
        view = matrix.view(cls)
        view.term_counts = term_counts
        return view

    def __array_finalize__(self, source: Any) -> None:
        self.term_counts = getattr(source, "term_counts", {})

    def get_term_counts(self, column: int, documents: FloatArray) -> Any:
        """Return the counts for values of `column`, of shape (values, BUCKET_COUNT). NaN is an empty text."""
        return self.term_counts[column][np.nan_to_num(np.asarray(documents), nan=-1).astype(np.intp)]


def concatenate_matrices(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Return the rows of `first` followed by those of `second`, with their text."""
    matrix = np.concatenate([np.asarray(first), np.asarray(second)])
    if not (isinstance(first, TextMatrix) and isinstance(second, TextMatrix)):
        return matrix
    from scipy.sparse import vstack

    for column, counts in first.term_counts.items():
        matrix[len(first) :, column] += counts.shape[0]
    merged = {i: vstack([counts, second.term_counts[i]], "csr") for i, counts in first.term_counts.items()}
    return TextMatrix.attach(matrix, merged)


def is_free_text(distinct_texts: Sequence[str], row_count: int) -> bool:
    """Return whether a string column holds sentences that seldom repeat, rather than categories."""
    if len(distinct_texts) < max(_MIN_DISTINCT_COUNT, _MIN_DISTINCT_FRACTION * row_count):
        return False
    sample = distinct_texts[:: len(distinct_texts) // _SAMPLE_SIZE + 1]
    return bool(np.mean([len(text.split()) for text in sample]) >= _MIN_MEAN_WORD_COUNT)


def count_terms(texts: Sequence[str]) -> Any:
    """Return the sparse counts of `texts` and of a last, empty text.

    Model files depend on these parameters.
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    vectorizer = HashingVectorizer(
        n_features=BUCKET_COUNT,
        token_pattern=r"\w+|[^\w\s]",
        ngram_range=(1, 2),
        alternate_sign=False,
        norm=None,
    )
    return vectorizer.transform([*texts, ""])


def compute_tf_idf(counts: Any, buckets: NDArray[np.int64], idf: FloatArray) -> Any:
    """Return the sublinear, L2-normalized TF-IDF vectors over the vocabulary `buckets`."""
    from scipy.sparse import csr_array

    columns = np.minimum(buckets.searchsorted(counts.indices), buckets.size - 1)
    values = (1 + np.log(counts.data)) * idf[columns] * (buckets[columns] == counts.indices)
    rows = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    values /= np.sqrt(np.maximum(np.bincount(rows, values * values), 1e-300))[rows]
    vectors = csr_array((values, columns, counts.indptr.copy()), (counts.shape[0], buckets.size))
    vectors.eliminate_zeros()
    return vectors


def score_documents(
    counts: Any, buckets: NDArray[np.int64], idf: FloatArray, coefficients: FloatArray
) -> FloatArray:
    """Return the linear scores of the TF-IDF vectors of `counts`, of shape (documents, outputs)."""
    return compute_tf_idf(counts, buckets, idf) @ coefficients
