"""Text files for the commands, in the encodings that editors and shells write."""

import json
import subprocess

import pytest
from support.daemon import EXECUTABLE, TIMEOUT_S, run_command
from support.messages import has_terms
from support.samples import make_small_trace

ENCODINGS = ["utf-8-sig", "utf-16"]


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "t.json").write_bytes(make_small_trace(kernels=3))
    return tmp_path / "t.json"


def run_query(statement, trace):
    arguments = [EXECUTABLE, "query", "-", trace, "--format", "json"]
    return subprocess.run(arguments, input=statement, capture_output=True, timeout=TIMEOUT_S)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_operator_map_with_windows_encoding(trace, tmp_path, encoding):
    (tmp_path / "map.json").write_text('{\r\n"aten::mm": {"category": "crème"}\r\n}\r\n', encoding)
    result = run_command("report", trace, "--operator-map", tmp_path / "map.json", "--csv", tmp_path / "csv")
    assert result.returncode == 0, result.stderr
    assert any("crème".encode() in sheet.read_bytes() for sheet in (tmp_path / "csv").rglob("*.csv"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_query_with_windows_encoding(trace, encoding):
    result = run_query("-- thé\r\nSELECT 'é', count(*)\r\nFROM kernels;\r\n".encode(encoding), trace)
    assert json.loads(result.stdout)["rows"] == [["é", 3]]


def test_nul_byte_does_not_truncate_a_query(trace):
    result = run_query(b"SELECT count(*) FROM kernels\0 WHERE id = 1", trace)
    assert (result.returncode, result.stdout) == (2, b"")
    assert has_terms(result.stderr, "standard input|stdin, 28, NUL")
