"""Why a task file cannot be read."""


class Unreadable(ValueError):
    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def in_file(self, file: str) -> str:
        name = "Standard input" if file == "-" else file
        return f"{name}{f', line {self.line}' if self.line else ''}: {self}"
