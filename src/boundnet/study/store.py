"""The study directory, which stores each trial as it finishes.

In format 1, `study.json` holds the format's name and version and, under "tables", the description of each
experiment (see `description.py`). `trials.jsonl` holds one line of JSON for each finished trial (see
`results.py`). A line without a newline is truncated and is ignored, and a trial's last line replaces its
earlier ones. A later release may add a format, but must still read this one.
"""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout

from boundnet import __version__
from boundnet.files.atomic import StrPath, atomic_write
from boundnet.study.description import find_changes
from boundnet.study.results import TrialKey, TrialRecord, get_trial_key, tabulate_records

FORMAT_NAME = "boundnet-study"
HEADER_FILE = "study.json"
_FORMAT_VERSION = 1
_TRIALS_FILE = "trials.jsonl"
_LOCK_FILE = ".study.lock"

type RecordsByKey = dict[TrialKey, TrialRecord]


def load_results(directory: StrPath) -> pd.DataFrame:
    """Read the results of a stored study, whether it is finished, interrupted or still running.

    Parameters
    ----------
    directory : path
        The `store` of `compare`, or the output directory of a command.

    Returns
    -------
    pandas.DataFrame
        The results table that `compare` returns, for the trials that have finished.
    """
    descriptions = _read_descriptions(Path(directory))
    return tabulate_records(_read_records(Path(directory), descriptions)[0].values(), descriptions)


@contextlib.contextmanager
def open_store(
    directory: Path, descriptions: dict[str, Any]
) -> Iterator[tuple[RecordsByKey, Callable[[TrialRecord], None]]]:
    """Create or resume a study as its only writer. Yield its records, and a function that appends one.

    `descriptions` maps each dataset's name to the result of `describe_experiment`.
    """
    if directory.exists() and not directory.is_dir():
        raise NotADirectoryError(f"{directory} is a file. A study needs a directory.")
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / _LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(f"Another study is running in {directory}. Wait for it to finish.") from None
    with lock:
        if not ((directory / HEADER_FILE).exists() or (directory / _TRIALS_FILE).exists()):
            header = {"format": FORMAT_NAME, "version": _FORMAT_VERSION, "boundnet": __version__}
            with atomic_write(directory / HEADER_FILE) as file:
                file.write(json.dumps(header | {"tables": descriptions}, indent=1).encode())
        elif changes := list(islice(find_changes(_read_descriptions(directory), descriptions), 3)):
            raise ValueError(
                f"{directory} holds a study with other parameters or data ({'; '.join(changes)}). "
                "Restore them to resume it, or choose another directory."
            )
        records, byte_count = _read_records(directory, descriptions)
        with open(directory / _TRIALS_FILE, "ab") as trials_file:
            trials_file.truncate(byte_count)

            def append_record(record: TrialRecord) -> None:
                trials_file.write(json.dumps(record, separators=(",", ":")).encode() + b"\n")
                trials_file.flush()
                os.fsync(trials_file.fileno())

            yield records, append_record


def _read_descriptions(directory: Path) -> dict[str, Any]:
    """Validate the header file, and return its descriptions of experiments by dataset name."""
    header = None
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, ValueError):
        header = json.loads((directory / HEADER_FILE).read_bytes())
    if not isinstance(header, dict) or header.get("format") != FORMAT_NAME:
        raise ValueError(
            f"{directory} holds no boundnet study: its {HEADER_FILE} is missing, corrupt or from "
            f"another program. "
            "Choose another directory."
        )
    if header.get("version") != _FORMAT_VERSION:
        raise ValueError(
            f"{directory} holds a study in format {header.get('version')}, and this release reads format "
            f"{_FORMAT_VERSION}. Upgrade boundnet."
        )
    return header["tables"]


def _read_records(directory: Path, descriptions: dict[str, Any]) -> tuple[RecordsByKey, int]:
    """Return the valid records, and the number of bytes up to the file's last newline.

    A corrupt line, as a power failure can leave, is skipped, so its trial counts as not yet run.
    """
    content = (directory / _TRIALS_FILE).read_bytes() if (directory / _TRIALS_FILE).exists() else b""
    byte_count = content.rfind(b"\n") + 1
    records = {}
    for line in content[:byte_count].splitlines():
        with contextlib.suppress(ValueError, KeyError, TypeError):
            record = json.loads(line)
            name, method, repeat = get_trial_key(record)
            if 0 <= repeat < descriptions[name]["repeats"][method] and {"pooled", "fits"} <= record.keys():
                records[name, method, repeat] = record
    return records, byte_count
