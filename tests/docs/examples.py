"""Runs the fenced blocks of a page as a reader would: in order, in one shell and one folder.

- A block whose paragraph ends with a file's name, as in "Save it as `shop.py`:", is written to that file.
- Any other `sh` or `python` block is run, and must succeed.
- A `text` block right after one of those shows lines that it prints, in order. `...` stands for any text in a line.
"""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SHOP_PORT, REDIS_PORT, PROXY_PORT = 8765, 6380, 1080

_FILE_NAME = re.compile(r"`([\w/-]+\.\w+)`:\s*$")
_SERVE = "celeriac demo --serve"


@dataclass
class Example:
    line: int
    language: str
    code: str
    file: str | None = None
    shown: list[str] = field(default_factory=list)


def examples_in(markdown):
    examples, end = [], 0
    for fence in FENCE.finditer(markdown):
        (language, code), before = fence.groups(), markdown[end : fence.start()]
        line, end = markdown.count("\n", 0, fence.start()) + 1, fence.end()
        if name := _FILE_NAME.search(before):
            examples.append(Example(line, language, code, file=name[1]))
        elif language in ("sh", "python"):
            examples.append(Example(line, language, code))
        elif language == "text" and examples and not examples[-1].file and not before.strip():
            examples[-1].shown = code.splitlines()
        else:
            raise ValueError(f"the block at line {line} is no named file, command, program or output")
    return examples


def unprinted(shown, output):
    """The first of the `shown` lines that `output` does not go on to have, or None."""
    printed = (" ".join(line.split()) for line in output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
        if not any(re.fullmatch(pattern, each) for each in printed):
            return line
    return None


def _commands(example, ports):
    if example.file:
        return f"printf %s {shlex.quote(example.code)} > {example.file}"
    if example.language == "python":
        return f"printf %s {shlex.quote(example.code)} > example.py; python example.py"
    code = example.code.replace(_SERVE, f"{_SERVE} --port {ports[SHOP_PORT]}")
    # A reader takes longer over the next block than a server takes to start.
    started = [port for port in ports.values() if f"--port {port}" in code]
    return code + "".join(f"until (: </dev/tcp/127.0.0.1/{port}) 2>&-; do sleep 0.1; done\n" for port in started)


def run_page(page, shell, ports):
    """`ports` maps those that the page names to free ones."""
    markdown = re.sub("|".join(rf"\b{port}\b" for port in ports), lambda m: str(ports[int(m[0])]), page.read_text())
    examples = examples_in(markdown)
    if not any(_SERVE in example.code for example in examples):
        examples.insert(0, Example(0, "sh", f"{_SERVE} &\n"))
    steps = [f"{{\n{_commands(example, ports)}\n}} > line-{example.line}.out 2>&1" for example in examples]
    shell.write("page.sh", "\n".join(["trap 'kill -9 $(jobs -rp) || true' EXIT", "set -e", *steps, "touch ended"]))
    shell.env["PYTHONUNBUFFERED"] = "1"
    shell.start("page.sh", command="bash").popen.wait()

    outputs = [shell.folder / f"line-{example.line}.out" for example in examples]
    for example, output, following in zip(examples, outputs, [*outputs[1:], shell.folder / "ended"], strict=True):
        where, printed = f"{page.name}, line {example.line}", output.read_text()
        assert following.exists(), f"{where} failed:\n{printed}"
        missing = unprinted(example.shown, printed)
        assert missing is None, f"{where} shows {missing!r}, but printed:\n{printed}"
