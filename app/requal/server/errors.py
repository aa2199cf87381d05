"""The failure that a person running the server can put right."""


class SetupError(Exception):
    """Its message is one line that names the cause and the way out, and holds no secret."""
