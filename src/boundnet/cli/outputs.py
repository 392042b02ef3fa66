"""The rule for outputs: a command replaces only its own unmodified earlier output, unless `--overwrite`.

CSV has no field for provenance, and no format shows that it was edited. So each completed output leaves a
record of its origin and checksum in the user's cache directory. A file with no record, such as one from
another machine or an earlier release, is recognized by its content.
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from boundnet.files.atomic import check_output, observe_writes


@dataclass(frozen=True)
class OutputFormat:
    """One type of output.

    Attributes
    ----------
    name : str
        The noun for messages and records.
    matches_content : callable
        Whether the file at a path has the content of such an output.
    is_editable : bool
        Whether a user can modify such a file. If not, `matches_content` alone decides.
    """

    name: str
    matches_content: Callable[[Path], bool]
    is_editable: bool = True


@dataclass(frozen=True)
class _CommandRun:
    """The running command, and the origin to record for each resolved output path that it has claimed."""

    command: str
    origins: dict[Path, str] = field(default_factory=dict)


_current_run: ContextVar[_CommandRun] = ContextVar("current_run")


@contextmanager
def track_outputs(command: str) -> Iterator[None]:
    """Record each output that `command` claims and then writes in this block."""
    run = _CommandRun(command)

    def record_output(path: Path) -> None:
        if path in run.origins:
            _write_record(path, run.origins[path])

    with _current_run.set(run), observe_writes(record_output):
        yield


def claim_outputs(
    inputs: Sequence[Path | None],
    outputs: Iterable[tuple[Path | None, OutputFormat]],
    overwrite: bool,
    *,
    creates_directory: bool = False,
) -> None:
    """Check that the running command may write `outputs`. Call it before the work starts.

    Parameters
    ----------
    inputs : sequence of Path or None
        The files that the command reads; "-" is standard input. None is ignored, in `outputs` too.
    outputs : iterable of (Path or None, OutputFormat)
    overwrite : bool
        Permit replacing any file except an input or another output.
    creates_directory : bool
        Whether the command creates a missing parent directory itself.

    Raises
    ------
    ValueError
        If an output is also an input or another output.
    OSError
        If an output cannot be written; FileExistsError if it needs `overwrite`.
    """
    run = _current_run.get(_CommandRun("boundnet"))
    used_paths = [Path("/dev/stdin") if path == Path("-") else path for path in inputs]
    for path, output_format in outputs:
        if path is None:
            continue
        if path.parent.is_dir() or not creates_directory:
            check_output(path, *used_paths)
        used_paths.append(path)
        origin = f"{output_format.name} from {run.command}"
        if not overwrite and (reason := _find_conflict(path, output_format, origin)):
            raise FileExistsError(
                f"{path} exists and {reason}. Choose another path, or give --overwrite to replace it."
            )
        if output_format.is_editable:
            run.origins[path.resolve()] = origin


def _find_conflict(path: Path, output_format: OutputFormat, origin: str) -> str | None:
    """Return the reason why the file at `path` must not be replaced, or None."""
    if not path.exists() or path.stat().st_size == 0:  # An empty file, as from mktemp, has no data to lose.
        return None
    record = _read_record(path) if output_format.is_editable else None
    if record is None:
        return None if output_format.matches_content(path) else f"is not recognized as a {origin}"
    recorded_origin, checksum = record
    if checksum != _compute_checksum(path):
        return "has been modified since boundnet wrote it"
    return None if recorded_origin == origin else f"is a {recorded_origin}, not a {origin}"


def _get_record_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "boundnet" / "outputs"


def _get_record_path(path: Path) -> Path:
    return _get_record_directory() / hashlib.sha256(bytes(path.resolve())).hexdigest()


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_record(path: Path) -> tuple[str, str] | None:
    """Return the origin and the checksum of the last output written to `path`, if they were recorded."""
    try:
        origin, checksum = _get_record_path(path).read_text("utf-8").splitlines()
    except OSError, RuntimeError, ValueError:  # RuntimeError: there is no home directory.
        return None
    return origin, checksum


def _write_record(path: Path, origin: str) -> None:
    with suppress(OSError, RuntimeError):  # Without a record, the output is recognized by its content.
        record_path = _get_record_path(path)
        record_path.parent.mkdir(parents=True, exist_ok=True)
        record_path.write_text(f"{origin}\n{_compute_checksum(path)}\n", "utf-8")
