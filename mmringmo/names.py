"""Matching class names across the spellings that copies of a dataset use."""

import re


def name_key(name: str) -> str:
    """`name` without case, white space, hyphens and underscores: equal keys are one class."""
    return re.sub(r'[\s_-]+', '', name).casefold()
