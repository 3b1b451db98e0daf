"""The service's settings, from STEADYMEAN_* variables."""

import ipaddress
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Self

from pydantic import ByteSize, Field, PositiveInt, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

MIB = 2**20
PORT = 8000
STATE_BYTES, STATE_BYTES_PER_COLUMN = 4 * MIB, 3 * 1024  # the most that an estimator holds
WIDEST = 300_000  # a wider stream's snapshot could pass SQLite's limit of 10^9 bytes a value

Size = Annotated[ByteSize, Field(gt=0)]


@lru_cache(maxsize=16)  # asked three times a request
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Settings(BaseSettings):
    """docs/operating.md explains each one."""

    model_config = SettingsConfigDict(
        env_prefix="STEADYMEAN_", env_ignore_empty=True, hide_input_in_errors=True, frozen=True
    )

    host: str = "127.0.0.1"
    port: int = Field(default=PORT, ge=0, le=65535)
    data_dir: Path = Path("steadymean-data")
    token: SecretStr | None = None
    allowed_hosts: Annotated[frozenset[str], NoDecode] = frozenset()

    max_body: Size = ByteSize(64 * MIB)
    max_dim: int = Field(default=250_000, ge=1, le=WIDEST)
    max_streams: PositiveInt = 100_000
    max_name_length: int = Field(default=128, ge=1, le=1024)
    max_in_flight: PositiveInt = 256
    max_connections: PositiveInt = 900  # within the usual limit of 1,024 open files
    client_timeout: float = Field(default=30, gt=0, allow_inf_nan=False)
    memory_budget: Size = ByteSize(512 * MIB)
    keys_kept: PositiveInt = 100_000

    @property
    def max_cells(self) -> int:
        """As many numbers as a body holds in float32, so that no format unpacks to far more."""
        return self.max_body // 4

    @property
    def max_snapshot(self) -> int:
        """Whatever this server can hand out, it must take back."""
        return max(self.max_body, STATE_BYTES + STATE_BYTES_PER_COLUMN * self.max_dim)

    @field_validator("port", mode="before")
    @classmethod
    def _not_a_link(cls, port: object) -> object:
        """Kubernetes sets STEADYMEAN_PORT=tcp://... for a Service of that name, for its clients."""
        return PORT if isinstance(port, str) and port.startswith("tcp://") else port

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("token")
    @classmethod
    def _fits_a_header(cls, token: SecretStr | None) -> SecretStr | None:
        if token is None:
            return None
        text = token.get_secret_value().strip()  # a token read from a file ends in a newline
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("must be printable ASCII")
        return SecretStr(text)

    @model_validator(mode="after")
    def _token_beyond_loopback(self) -> Self:
        if self.token is None and not is_loopback(self.host):
            raise ValueError(
                f"{self.host!r} is not a loopback address, so set STEADYMEAN_TOKEN to a secret"
            )
        return self
