"""Patterns of targets and actions."""


def matches(name: str, pattern: str) -> bool:
    """Only `*` is special. `fnmatch` would take seconds to compile a workspace's patterns."""
    if "*" not in pattern:
        return name == pattern
    first, *middle, last = pattern.split("*")
    start, end = len(first), len(name) - len(last)
    if start > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        if (found := name.find(part, start, end)) < 0:
            return False
        start = found + len(part)
    return True
