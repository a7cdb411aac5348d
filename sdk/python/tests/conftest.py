import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from inventoryd import Client, pb


@pytest.fixture
def dead_address() -> Iterator[str]:
    """An address that refuses connections."""
    with socket.socket() as claim:
        claim.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{claim.getsockname()[1]}"


@pytest.fixture(scope="session")
def address(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A real server's address."""
    program = tmp_path_factory.mktemp("server") / "inventoryd"
    build = ["go", "build", "-buildvcs=false", "-o", str(program), "./server/cmd/inventoryd"]
    subprocess.run(build, cwd=Path(__file__).parents[3], check=True)
    with socket.create_server(("127.0.0.1", 0)) as claim:
        free = f"127.0.0.1:{claim.getsockname()[1]}"
    with subprocess.Popen([program, "--in-memory", "--listen", free], env={}) as server:
        try:
            with Client(free) as client:
                client.api.list_catalogs(pb.ListCatalogsRequest())  # Its retries wait for the start.
            yield free
        finally:
            server.kill()


@pytest.fixture
def client(address: str) -> Iterator[Client]:
    with Client(address) as client:
        yield client
