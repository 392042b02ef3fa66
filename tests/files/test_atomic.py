import errno
import os
import stat
import subprocess
import sys

import pytest

from boundnet.files.atomic import atomic_write, check_output, observe_writes

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


@pytest.fixture
def existing_path(tmp_path):
    path = tmp_path / "model.bin"
    path.write_bytes(b"old")
    return path


def write_atomically(path, error=None):
    with atomic_write(path) as file:
        file.write(b"new")
        if error:
            raise error


def test_file_is_replaced_only_on_exit(existing_path):
    with atomic_write(existing_path) as file:
        file.write(b"new")
        file.flush()
        assert existing_path.read_bytes() == b"old"
    assert existing_path.read_bytes() == b"new"
    assert list(existing_path.parent.iterdir()) == [existing_path]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
def test_exception_keeps_existing_file_and_removes_temporary_file(existing_path, error):
    with pytest.raises(error):
        write_atomically(existing_path, error)
    assert existing_path.read_bytes() == b"old"
    assert list(existing_path.parent.iterdir()) == [existing_path]


def test_process_exit_keeps_existing_file(existing_path):
    script = (
        "import os, sys\nfrom boundnet.files.atomic import atomic_write\n"
        "with atomic_write(sys.argv[1]) as file:\n file.write(b'new'); file.flush(); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", script, existing_path], check=False).returncode == 9
    assert existing_path.read_bytes() == b"old"


def test_full_disk_error_names_cause(existing_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"^Cannot write .*model\.bin: the disk is full"):
        write_atomically(existing_path)
    assert existing_path.read_bytes() == b"old"
    assert list(existing_path.parent.iterdir()) == [existing_path]


def test_missing_directory_and_directory_as_path_raise(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere does not exist"):
        write_atomically(tmp_path / "nowhere" / "model.bin")
    with pytest.raises(IsADirectoryError, match="is a directory"):
        write_atomically(tmp_path)


@posix_only
def test_permissions_are_default_or_preserved(existing_path):
    write_atomically(existing_path.with_name("fresh"))
    assert existing_path.with_name("fresh").stat().st_mode == existing_path.stat().st_mode
    existing_path.chmod(0o600)
    write_atomically(existing_path)
    assert stat.S_IMODE(existing_path.stat().st_mode) == 0o600


@posix_only
def test_symlink_is_followed_and_fifo_is_rejected(existing_path):
    link = existing_path.with_name("latest")
    pipe = existing_path.with_name("pipe")
    link.symlink_to(existing_path)
    write_atomically(link)
    assert link.is_symlink()
    assert existing_path.read_bytes() == b"new"
    os.mkfifo(pipe)
    with pytest.raises(OSError, match="not a regular file"):
        write_atomically(pipe)


@posix_only
def test_output_may_not_be_an_input_under_any_name(existing_path):
    existing_path.with_name("soft").symlink_to(existing_path)
    existing_path.with_name("hard").hardlink_to(existing_path)
    for name in ("model.bin", "soft", "hard", f"../{existing_path.parent.name}/model.bin"):
        with pytest.raises(ValueError, match="would replace"):
            check_output(existing_path.parent / name, None, existing_path)
    with pytest.raises(ValueError, match="would replace"):
        check_output(existing_path.with_name("both"), existing_path.with_name("both"))
    check_output(existing_path.with_name("other"), existing_path)


def test_observe_writes_reports_only_completed_writes_in_its_block(tmp_path):
    written_paths = []
    with observe_writes(written_paths.append):
        with atomic_write(tmp_path / "complete") as file:
            file.write(b"content")
        with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "interrupted"):
            raise KeyboardInterrupt
    with atomic_write(tmp_path / "later") as file:
        file.write(b"content")
    assert written_paths == [tmp_path / "complete"]
