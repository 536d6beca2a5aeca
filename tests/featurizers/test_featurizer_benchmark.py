import json
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "benchmarks" / "results" / "featurizers.json"


def test_the_benchmark_resumes_and_prints_the_tables_in_the_docs(tmp_path):
    results = shutil.copy(RESULTS, tmp_path)
    folders = ("--results", results, "--work", tmp_path / "work", "--shared", tmp_path / "absent")
    command = [sys.executable, "-X", "utf8", ROOT / "benchmarks" / "featurizers.py", *folders]
    tables = subprocess.check_output(command, encoding="utf-8").strip().split("\n\n")
    docs = (ROOT / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    assert len(tables) == 2 and all(table in docs for table in tables)
    assert json.loads(Path(results).read_text()) == json.loads(RESULTS.read_text())
