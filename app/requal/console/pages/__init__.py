"""Each page reads from one snapshot where it can, and hands what it found to its template."""
