"""The manual's pages, and the shell commands in them and in the comments of the examples."""

import os
import re
import shlex
import subprocess
from dataclasses import dataclass

import yaml

from .process import CHECKOUT, NO_METADATA

PAGES = sorted([CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("examples/**/*.md")])
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
NOT_SHELL = ("", "yaml", "json", "python")
SUBSTITUTION = re.compile(r"\$\(([^()]*)\)")
ASSIGNMENT = re.compile(r"\w+=")
HERE_DOCUMENT = re.compile(r"<<'(\w+)'\n.*?^\1$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Line:
    """What a reader would paste at once. `before` holds the earlier lines of its block."""

    place: str
    text: str
    before: tuple = ()

    def commands(self):
        return commands_in(self.text)

    def programs(self):
        return {words[0] for words in map(without_assignments, self.commands()) if words}


def commands_in(text):
    """The words of each simple command, without redirections."""
    found = [words for inner in SUBSTITUTION.findall(text) for words in commands_in(inner)] + [[]]
    plain = SUBSTITUTION.sub("OUTPUT", HERE_DOCUMENT.sub("", text)).replace("\\\n", " ")
    words = shlex.shlex(plain, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    for word in words:
        if word in ("<", ">", ">>"):
            next(words)
        elif word in ("|", "&&", "||", ";"):
            found.append([])
        else:
            found[-1].append(word)
    return [words for words in found if words]


def without_assignments(words):
    return without_assignments(words[1:]) if words and ASSIGNMENT.match(words[0]) else words


def lines_of_script(place, script):
    whole = re.compile(rf"^(?:.*(?:\\|&&|\|)\n)*[^\n]*?(?:(?s:{HERE_DOCUMENT.pattern})|$)", re.MULTILINE)
    texts = [found[0] for found in whole.finditer(script) if commands_in(found[0])]
    return [Line(place, text, tuple(texts[:number])) for number, text in enumerate(texts)]


def _place(path, text, found):
    line = text.count("\n", 0, found.start()) + 1
    return f"{path.relative_to(CHECKOUT)}:{line}"


def _lines_of_page(page):
    text = page.read_text()
    for found in FENCED.finditer(text):
        language, body = found.groups()
        if language == "console" or body.startswith("$ "):
            yield from lines_of_script(_place(page, text, found), "\n".join(re.findall(r"^\$ (.*)", body, re.M)))
        elif language not in NOT_SHELL:
            yield from lines_of_script(_place(page, text, found), body)


def _lines_of_header(path):
    """A command is set off by its indentation, in the comment or docstring at the top."""
    text = path.read_text()
    header = re.match(r'(?:#.*\n)+|"""(?s:.*?)"""|', text)[0]
    for found in re.finditer(r"^(?:#   |    )(\S.*)", header, re.MULTILINE):
        yield Line(_place(path, text, found), found[1])


def _distinct(lines):
    first = {}
    for line in lines:
        first.setdefault(line.text, line)
    return list(first.values())


def block_lines():
    headed = [*CHECKOUT.glob("examples/**/*.yaml"), *CHECKOUT.glob("examples/**/*.py")]
    headed.append(CHECKOUT / "deploy/image/Dockerfile")
    of_pages = [line for page in PAGES for line in _lines_of_page(page)]
    return _distinct(of_pages + [line for path in sorted(headed) for line in _lines_of_header(path)])


def prose(page):
    """Its text, with empty lines in place of its blocks."""
    return FENCED.sub(lambda found: "\n" * found[0].count("\n"), page.read_text())


def code_spans():
    return _distinct(
        Line(_place(page, found.string, found), found[1].replace("\n", " "))
        for page in PAGES
        for found in re.finditer(r"`([^`]+)`", prose(page))
    )


class Shell:
    """A reader's bash, with an empty home, whose only cluster is the test's."""

    def __init__(self, folder, kube, *, path=(), **variables):
        self.home, self.folder = folder / "home", folder / "work"
        self.home.mkdir()
        self.folder.mkdir()
        config = yaml.safe_load(kube.kubeconfig.read_text())
        config["contexts"][0]["context"]["namespace"] = kube.namespace
        (self.home / "kubeconfig").touch(0o600)
        (self.home / "kubeconfig").write_text(yaml.safe_dump(config))
        self.env = variables | {
            **NO_METADATA,
            "PATH": ":".join([*map(str, path), os.environ["PATH"]]),
            "HOME": str(self.home),
            "KUBECONFIG": str(self.home / "kubeconfig"),
            "KUBECACHEDIR": str(kube.kubeconfig.parent / "kubectl-cache"),
            "LC_ALL": "C.UTF-8",
        }

    def run(self, *lines):
        __tracebackhide__ = True
        # -e alone overlooks a failure before &&.
        script = "\n".join(f"{line}\n(($? == 0))" for line in lines)
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, "\n".join([*lines, done.stdout, done.stderr])
        return done.stdout
