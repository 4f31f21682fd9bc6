"""Parses a runbook's commands, runs those that only read, and wants a check and an undo for the rest."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

KINDS = ["read", "change", "check", "undo"]
SHELLS = {"sh", "bash", "shell", "zsh", "console"}
PART = re.compile(r"(?ms)^ *(```+|~~~+)([^\n]*)\n(.*?)^ *\1|^#+ [^\n]*")
HERE_DOCUMENT = re.compile(r"(?ms)<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?^\s*\1$")
# Quoted text, which stays, and then what only looks like a command.
NO_COMMAND = re.compile(
    r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|(?<!\S)#[^\n]*|\bcase\b[\s\S]*?\besac\b"""
    r"|\$?\(\(.*?\)\)|(?<==)\([^)]*\)|(?<=\bsudo) +-[ug] +\S+"
)
SUBSTITUTION = re.compile(r"\$\((?!\()([^()]*)\)")
# After these, a command is still to come.
LEADERS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "time"}
LEADERS |= {"sudo", "env", "exec", "nohup", "xargs"}
INTERPRETERS = {"sh", "bash", "python", "python3", "node", "source", "."}
DOES_NOTHING = {"true", ":", "echo", "printf"}
ALTERS = re.compile(
    r"(?im)(^|[;&|]|\bsudo)\s*(rm|mv|dd|kill|pkill|reboot|shutdown|truncate|chmod|chown)\s"
    r"|\b(kubectl|helm|systemctl|service|docker|terraform|git)\b[^\n|;]*\s"
    r"(delete|apply|restart|stop|scale|drain|cordon|rm|destroy|push|uninstall|undo)(\s|$)"
    r"|^(?![^\n]*\bgrep\b)[^\n]*\b(drop table|delete from|flushall)\b"
    r"|-X *(POST|PUT|PATCH|DELETE)\b"
)
READ_SECONDS = 60
NOT_FOUND = 127


class Block(NamedTuple):
    file: str
    line: int
    # The line of the heading that it stands under.
    step: int
    marks: list[str]
    code: str

    def fault(self, issue: str) -> dict[str, object]:
        return {"file": self.file, "line": self.line, "issue": issue}


def blocks_in(file: str) -> Iterator[Block]:
    text = Path(file).read_text(errors="replace") if Path(file).is_file() else ""
    step = 0
    for part in PART.finditer(text):
        line, words = (
            text.count("\n", 0, part.start()) + 1,
            (part[2] or "").lower().split(),
        )
        if not part[1]:
            step = line
        elif (words and words[0] in SHELLS) or (
            words in ([], ["sql"]) and ALTERS.search(part[3])
        ):
            yield Block(file, line, step, words[1:], part[3])


def commands(code: str) -> Iterator[list[str]]:
    """Each simple command, from its program on."""
    code = HERE_DOCUMENT.sub(r"\2", code.replace("\\\n", " "))
    code = NO_COMMAND.sub(lambda found: found[1] or "", code)
    # Within single quotes, as in an awk program, nothing is substituted.
    code = re.sub(r"'[^'\n]*'", lambda found: found[0].replace("$(", "("), code)
    while inner := SUBSTITUTION.search(code):
        yield from commands(inner[1])
        code = f"{code[: inner.start()]}$_{code[inner.end() :]}"
    lexer = shlex.shlex(code, posix=True, punctuation_chars="();|&\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    words: list[str] = []
    for word in [*lexer, ";"]:
        if word and not word.strip("();|&\n"):
            if words:
                yield words
            words = []
        elif words or not (word in LEADERS or re.match(r"\w+=|-|\d+$|[<>]", word)):
            words.append(word)


def bash(*args: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        ["bash", *args],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=READ_SECONDS,
        check=False,
    )


def files() -> dict[Path, tuple[int, int]]:
    found = (path for path in Path().rglob("*") if path.is_file())
    kept = (path for path in found if not {".git", "__pycache__"} & set(path.parts))
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in kept}


def read_faults(block: Block, absent: set[str]) -> Iterator[str]:
    """What is wrong with a block as it is written. Programs that are not installed go to `absent`."""
    if sum(kind in block.marks for kind in KINDS) != 1:
        yield f"mark the block as one of: {', '.join(KINDS)}"
    parsed = bash("-n", "-c", block.code)
    if parsed.returncode:
        yield f"it does not parse: {parsed.stderr.splitlines()[0].split(': ', 2)[-1]}"
        return
    found = list(commands(block.code))
    if all(command[0] in DOES_NOTHING for command in found) and ">" not in block.code:
        yield "it does nothing"
    if {"read", "check"} & set(block.marks) and (altering := ALTERS.search(block.code)):
        yield f"it is meant to only read, and has `{altering[0].strip()}`"
    own = {
        *bash("-c", "compgen -bk").stdout.split(),
        *re.findall(r"(\w+) *\(\)", block.code),
    }
    for program, *args in found:
        script = args[0] if program in INTERPRETERS and args else program
        is_ours = re.fullmatch(r"[\w.][\w.-]*(/[\w.-]+)+|[\w-]+\.(sh|py|js)", script)
        if is_ours and not Path(script).is_file():
            yield f"the repository has no {script}"
        elif is_ours and script == program and not os.access(script, os.X_OK):
            yield f"{script} is not executable"
        elif program not in own and not re.search(r"[$/`]", program):
            absent |= set() if shutil.which(program) else {program}


def run_fault(block: Block) -> str | None:
    before = files()
    try:
        # `head` ends what feeds it, which is no failure.
        pipes = "+o" if re.search(r"\| *(head|grep -q)\b", block.code) else "-o"
        ran = bash("-e", pipes, "pipefail", "-c", block.code)
    except subprocess.TimeoutExpired:
        return f"it does not end within {READ_SECONDS} s"
    if ran.returncode:
        return f"it exits with {ran.returncode}: {(ran.stderr or ran.stdout)[-500:]}"
    touched = sorted({str(path) for path, _ in before.items() ^ files().items()})
    return f"it is meant to only read, and changes {touched[0]}" if touched else None


def main() -> tuple[int, dict[str, object]]:
    changes = Path(os.environ["MINI_ORK_CHANGES_PATH"]).read_text().splitlines()
    has_new = any(change[0] == "A" for change in changes)
    # A page that only gains a link to the runbook may have commands of another sort.
    blocks = [
        block
        for change in changes
        for block in blocks_in(change[2:])
        if change[0] == "A" or not has_new or set(KINDS) & set(block.marks)
    ]
    absent: set[str] = set()
    faults = [block.fault(it) for block in blocks for it in read_faults(block, absent)]
    changing = [block for block in blocks if "change" in block.marks]
    for block in changing:
        beside = [it for it in blocks if (it.file, it.step) == (block.file, block.step)]
        lacks = [
            kind
            for kind in ["check", "undo"]
            if all(kind not in it.marks for it in beside)
        ]
        faults += [
            block.fault(f"this step changes something, and has no {it}") for it in lacks
        ]
    local = [it for it in blocks if "read" in it.marks and "remote" not in it.marks]
    if not local and not faults:
        return 1, {
            "findings": ["there is no runbook with an `sh read` block that runs here"]
        }
    if absent and not faults:
        names = ", ".join(sorted(absent))
        return NOT_FOUND, {
            "summary": f"the runbook uses {names}, which the sandbox does not have",
            "next_step": f"Install {names}, or correct the name, and resume the run.",
        }
    faults = faults or [block.fault(it) for block in local if (it := run_fault(block))]
    if faults:
        return 1, {"findings": faults}
    return 0, {
        "summary": f"of {len(blocks)} blocks, all parse and name commands that exist, {len(local)} "
        f"that only read ran, and {len(changing)} that change something have a check and an undo. "
        "Not run: any change, check, undo or remote step"
    }


if __name__ == "__main__":
    code, answer = main()
    print(json.dumps(answer))
    raise SystemExit(code)
