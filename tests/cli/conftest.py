import json

import pytest

from boundnet.cli import main, outputs


@pytest.fixture(autouse=True)
def record_directory(tmp_path_factory, monkeypatch):
    """Keep the records of each test's outputs out of the user's cache directory."""
    directory = tmp_path_factory.mktemp("records")
    monkeypatch.setattr(outputs, "_get_record_directory", lambda: directory)
    return directory


@pytest.fixture
def run_command(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command in `tmp_path` and returns its JSON, with stderr as "text"."""
    monkeypatch.chdir(tmp_path)

    def reject_constant(constant):
        raise AssertionError(f"{constant} is not valid JSON.")

    def run_with_json(command, *arguments, expected_status=0):
        status = main([*command.split(), *arguments, "--json"])
        output, text = capsys.readouterr()
        assert status == expected_status, text
        return json.loads(output or "{}", parse_constant=reject_constant) | {"text": text}

    return run_with_json
