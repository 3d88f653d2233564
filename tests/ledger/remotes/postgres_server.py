"""A real PostgreSQL server on loopback. Import both fixtures into a conftest: `postgres_server` and `postgres_url`."""

import atexit
import functools
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest


def find_programs():
    folders = sorted(
        Path("/usr/lib/postgresql").glob("*/bin"), key=lambda folder: float(folder.parent.name), reverse=True
    )
    if on_path := shutil.which("initdb"):
        folders.append(Path(on_path).resolve().parent)
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


class PostgresServer:
    """The superuser `owner` needs no password. Every other role does."""

    def __init__(self, programs, *, durable=False):
        self.programs = programs
        # Not under pytest's own folder, which is closed to the user that the server runs as.
        self.folder = Path(tempfile.mkdtemp(prefix="handoff-postgres-"))
        self.user = {}
        if os.geteuid() == 0:
            import pwd

            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._run("initdb", "--username=owner", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        (self.folder / "data/pg_hba.conf").write_text(
            "host all owner 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
        )
        with open(self.folder / "data/postgresql.conf", "a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1'\nport = {self.port}\nunix_socket_directories = ''\n")
            settings.write(f"fsync = {'on' if durable else 'off'}\n")
        self.start()

    def url(self, database, user="owner"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of an empty database."""
        import psycopg

        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", str(self.folder / "log"))

    def stop(self):
        """As in a crash: no goodbye to clients, and recovery at the next start."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def restart(self):
        self.stop()
        self.start()

    def remove(self):
        if (self.folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _run(self, program, *arguments):
        command = [self.programs / program, "--pgdata", self.folder / "data", *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env={"LC_ALL": "C"}, capture_output=True, text=True, **self.user
        )
        assert done.returncode == 0, done.stdout + done.stderr


@functools.cache
def _shared_server(programs):
    """One for the process, however many conftests import the fixture."""
    server = PostgresServer(programs)
    atexit.register(server.remove)
    return server


@pytest.fixture(scope="session")
def postgres_server():
    pytest.importorskip("psycopg", reason="psycopg is not installed (the extra `postgres`)")
    programs = find_programs()
    if not programs:
        pytest.skip("PostgreSQL is not installed; scripts/test installs it on Debian")
    return _shared_server(programs)


@pytest.fixture
def postgres_url(postgres_server, monkeypatch):
    """An empty database, as its owner."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)
    return postgres_server.new_database()
