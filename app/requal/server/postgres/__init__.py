"""The parts of the embedded database. `requal.server.embedded` puts them together."""
