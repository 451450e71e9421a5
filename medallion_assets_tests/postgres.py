"""A throwaway PostgreSQL server. Import the `postgres` fixture, and mark the test `database`."""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

PASSWORD = "correct-horse-battery"


class Database:
    def __init__(self, url):
        self.url = url
        """Both SQLAlchemy and libpq take it."""

    def execute(self, sql, values=None):
        """Commits, and returns the rows if there are any."""
        import psycopg

        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(sql, values)
            return cursor.fetchall() if cursor.description else None


class Server:
    def __init__(self, port):
        self.port = port
        self.user, self.password = "medallion_user", PASSWORD
        self._admin = Database(self.url("postgres"))

    def url(self, database):
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self):
        name = f"test_{uuid.uuid4().hex[:12]}"
        self._admin.execute(f"create database {name}")
        return Database(self.url(name))

    def allow_connections(self, database, allowed):
        """Takes one database down, or brings it back."""
        self._admin.execute(f"alter database {database.url.rpartition('/')[2]} allow_connections {allowed}")


def _programs():
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True), shutil.which("initdb")]
    if not found[0]:
        pytest.skip("PostgreSQL's initdb is not installed")
    return Path(found[0]).parent


@pytest.fixture(scope="session")
def postgres():
    pytest.importorskip("psycopg")
    programs = _programs()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        server = Server(probe.getsockname()[1])
    # The server refuses to run as root, and another user cannot enter pytest's own temporary folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="medallion-postgres-") as folder:
        Path(folder, "password").write_text(server.password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)

        def run(program, *arguments):
            done = subprocess.run(
                [programs / program, "-D", "data", *arguments], cwd=folder, user=user, capture_output=True, text=True
            )
            assert done.returncode == 0, done.stdout + done.stderr

        run("initdb", "-U", server.user, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale", "-N")
        settings = f"-p {server.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "-w", "-l", "log", "-o", settings, "start")
        try:
            yield server
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")
