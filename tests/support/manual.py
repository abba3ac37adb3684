"""Runner for the manual's examples. Execute this file to regenerate their output blocks.

`python` and `sh` blocks run in order, in one directory. A following `output` block holds the
expected output, in which a line `...` matches any lines. `console` blocks are not run, because they
need other files or packages.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_EXAMPLE = re.compile(
    r"^```(python|sh)\n(.*?)^```\n(?:\n```output\n(.*?)^```\n)?", re.MULTILINE | re.DOTALL
)
_SEPARATOR = "--- next example ---"
_RUNNERS = {
    "sh": (["bash", "-ec"], f"echo '{_SEPARATOR}'\n"),
    "python": ([sys.executable, "-c"], f"print('{_SEPARATOR}')\n"),
}


@dataclass(frozen=True)
class Example:
    language: str
    code: str
    output: str | None
    output_span: tuple[int, int]

    def matches_output(self, actual_output):
        if self.output is None:
            return True
        parts = re.split(r"^\.\.\.\n", _normalize_output(self.output), flags=re.MULTILINE)
        return bool(
            re.fullmatch("(?:.*\n)*?".join(map(re.escape, parts)), _normalize_output(actual_output))
        )


def _normalize_output(text):
    """Strip trailing spaces from `text`, and mask durations, which vary between runs."""
    return re.sub(r"[\d.]+ s\b", "some s", re.sub(r"[ \r]+$", "", text, flags=re.MULTILINE))


def parse_examples(page):
    return [
        Example(*match.groups(), match.span(3)) for match in _EXAMPLE.finditer(page.read_text())
    ]


def run_examples(page, directory):
    """Run the examples of `page` in `directory`, and yield each with its standard output."""
    shutil.copytree(ROOT / "examples", Path(directory, "examples"))
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, (command, separator) in _RUNNERS.items():
        examples = [example for example in parse_examples(page) if example.language == language]
        if not examples:
            continue
        script = separator.join(example.code for example in examples)
        # The README's commands start with an installation, which is skipped here.
        script = re.sub(r"pip install \S+ && (python -m pytest.*)?", "", script)
        process = subprocess.run(
            [*command, script],
            cwd=directory,
            env=os.environ | {"PATH": search_path},
            capture_output=True,
        )
        assert process.returncode == 0, process.stderr.decode()
        yield from zip(examples, process.stdout.decode().split(f"{_SEPARATOR}\n"), strict=True)


def rewrite_outputs(page):
    """Update the stale output blocks of `page`. A block that ends in `...` keeps its length."""
    with tempfile.TemporaryDirectory() as directory:
        stale = [
            pair for pair in run_examples(page, directory) if not pair[0].matches_output(pair[1])
        ]
    text = page.read_text()
    for example, actual_output in sorted(stale, key=lambda pair: pair[0].output_span, reverse=True):
        lines, expected_lines = (
            [line.rstrip() for line in actual_output.splitlines()],
            example.output.splitlines(),
        )
        if expected_lines[-1:] == ["..."]:
            lines = [*lines[: len(expected_lines) - 1], "..."]
        start, end = example.output_span
        text = text[:start] + "".join(f"{line}\n" for line in lines) + text[end:]
    page.write_text(text)


if __name__ == "__main__":
    for page_path in map(Path, sys.argv[1:] or PAGES):
        rewrite_outputs(page_path)
