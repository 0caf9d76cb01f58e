"""A PostgreSQL server of our own, and a PgBouncer for it, on Unix sockets in temporary folders."""

import glob
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

# Debian keeps the server's programs off the PATH.
PLACES = [os.environ["PATH"], *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
INITDB = shutil.which("initdb", path=os.pathsep.join(PLACES))
PGBOUNCER = shutil.which("pgbouncer", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
POOL = """
[databases]
* = host={server} user=brazo
[pgbouncer]
unix_socket_dir = {folder}
listen_port = 5432
auth_type = any
pool_mode = transaction
default_pool_size = {size}
server_round_robin = 1
"""


class Server:
    def __init__(self, folder):
        self.folder, self.user = folder, "postgres" if os.geteuid() == 0 else None  # never as root
        if self.user:
            shutil.chown(folder, self.user)
        self.run("initdb", "--no-sync", "--auth=trust", "--username=brazo", "--encoding=UTF8")
        self.start()

    def run(self, program, *arguments):
        command = [
            Path(INITDB).resolve().with_name(program),
            "-D",
            f"{self.folder}/data",
            *arguments,
        ]
        subprocess.run(
            command, check=True, user=self.user, cwd=self.folder, stdout=subprocess.DEVNULL
        )

    def start(self):
        options = f"-k {self.folder} -c listen_addresses=''"
        # After a crash it syncs every database's files, which can take a busy machine minutes.
        self.run(
            "pg_ctl", "start", "--wait", "--timeout=300", f"--log={self.folder}/log", "-o", options
        )

    def crash(self):
        """With no checkpoint, so that the next start has to recover from the log."""
        self.run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, name):
        return f"postgresql://brazo@/{name}?host={self.folder}"

    def new_database(self):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := 'd' + uuid.uuid4().hex)}")
        return self.url(name)


@contextmanager
def postgresql():
    with tempfile.TemporaryDirectory() as folder:
        server = Server(folder)
        try:
            yield server
        finally:
            server.crash()


@contextmanager
def pgbouncer(server, size):
    """In transaction mode. Yields a function that gives the pooled form of a database's URL."""
    with tempfile.TemporaryDirectory() as folder:
        if server.user:
            shutil.chown(folder, server.user)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(POOL.format(server=server.folder, folder=folder, size=size))
        with subprocess.Popen([PGBOUNCER, "--quiet", settings], user=server.user) as process:
            try:
                while not Path(folder, ".s.PGSQL.5432").exists():
                    assert process.poll() is None, "PgBouncer did not start"
                    time.sleep(0.01)
                yield lambda url: url.replace(server.folder, folder)
            finally:
                process.kill()
