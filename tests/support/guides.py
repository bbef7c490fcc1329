"""The examples in the guides, so that tests run what users read."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / 'docs'


def blocks(guide, language):
    """The text of each fenced block of `language` in `docs/<guide>`, in order."""
    text = (DOCS / guide).read_text(encoding='utf-8')
    found = re.findall(rf'^```{language}\n(.*?)^```$', text, re.DOTALL | re.MULTILINE)
    assert found, f'{guide} has no {language} block'
    return found


def commands(guide, start='python -m mmringmo'):
    """The arguments after `start` of each line in the guide's bash blocks that begins with it."""
    lines = '\n'.join(blocks(guide, 'bash')).replace('\\\n', ' ').splitlines()
    found = [
        shlex.split(line.removeprefix(start), comments=True)
        for line in lines
        if line.startswith(f'{start} ')
    ]
    assert found, f'{guide} has no command that starts with {start!r}'
    return found


def run_python(guide, **names):
    """Run the guide's Python blocks in one namespace, in the current folder, and return it."""
    for number, block in enumerate(blocks(guide, 'python'), 1):
        exec(compile(block, f'{guide}, block {number}', 'exec'), names)
    return names
