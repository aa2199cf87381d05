"""Offline checks of records, ours and other systems'. Nothing here needs a server."""
