"""The data directory: the embedded database, its secret key, the first tokens and the server's URL."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from requal.contract import locations
from requal.server.errors import SetupError
from requal.server.files import exclusive
from requal.server.postgres.cluster import Cluster


@dataclass(frozen=True)
class DataDirectory:
    path: Path

    @classmethod
    def at(cls, chosen: Path | None) -> Self:
        return cls((chosen or locations.data_dir()).expanduser().absolute())

    @property
    def cluster(self) -> Cluster:
        return Cluster(self.path / "postgres")

    @property
    def admin_token(self) -> Path:
        return self.path / locations.ADMIN_TOKEN_FILE

    @property
    def worker_token(self) -> Path:
        return self.path / locations.WORKER_TOKEN_FILE

    @property
    def secret_key(self) -> Path:
        return self.path / "secret-key"

    @property
    def url(self) -> Path:
        return self.path / locations.URL_FILE

    def create(self) -> None:
        """A new directory is private. One that exists keeps its mode, since it may not be ours alone."""
        try:
            self.cluster.check_owner()
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"Cannot use {self.path} as the data directory: {error.strerror}. "
                "Choose another with --data-dir."
            ) from None

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.create()
        refusal = f"Another Requal process is using {self.path}. Stop it, or choose another --data-dir."
        with exclusive(self.path / "server.lock", refusal):
            yield
