"""Real PostgreSQL and Chroma servers on loopback, which a test may stop and start again."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil
import psycopg

STARTS_WITHIN = 90


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def postgres_program(name):
    """From PATH (conda-forge), or from Debian's folder for the newest version."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(debian, key=lambda path: float(path.parts[-3]), default=None)
    if not (initdb := shutil.which("initdb") or newest):
        raise RuntimeError("PostgreSQL is missing: install Debian's or conda-forge's `postgresql`.")
    return Path(initdb).resolve().with_name(name)


class Server:
    """A process with its own folder and port, both of which outlast a restart."""

    stop_signal = signal.SIGINT

    def __init__(self):
        # Not under pytest's folder, which only its owner may enter.
        self.folder = Path(tempfile.mkdtemp(prefix=f"memorist-{type(self).__name__.lower()}-"))
        self.data, self.log = self.folder / "data", self.folder / "log"
        self.port = free_port()
        self._process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        """Return once it answers. Does nothing if it is running."""
        if self._process:
            return
        with self.log.open("ab") as log:
            self._process = self._launch(stdout=log, stderr=log, cwd=self.folder)
        deadline = time.monotonic() + STARTS_WITHIN
        while not self._answers():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{type(self).__name__} did not start:\n{self.log.read_text()}")
            time.sleep(0.05)

    def stop(self, *, crash=False):
        """With `crash`, kill it and its children with no chance to tidy up."""
        if not self._process:
            return
        process, self._process = self._process, None
        family = []
        with suppress(psutil.NoSuchProcess):
            family = psutil.Process(process.pid).children(recursive=True)
        if not crash:
            process.send_signal(self.stop_signal)
            with suppress(subprocess.TimeoutExpired):
                process.wait(20)
        for member in (process, *family):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        psutil.wait_procs(family, timeout=3)

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()


class Postgres(Server):
    def __init__(self):
        super().__init__()
        self._account = {}
        if os.geteuid() == 0:
            # PostgreSQL refuses to run as root.
            nobody = pwd.getpwnam("nobody")
            self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)

    def url(self, database="postgres"):
        return f"postgresql://memorist@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        """The URL of an empty database. `options` go to CREATE DATABASE."""
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def execute(self, statement, url=None):
        with psycopg.connect(url or self.url(), autocommit=True, connect_timeout=5) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def _launch(self, **arguments):
        arguments |= self._account
        if not self.data.exists():
            # It sorts by language, as most servers do, where SQLite sorts by code point.
            options = "-U memorist -A trust -E UTF8 --no-sync --locale=C --locale-provider=icu"
            command = [postgres_program("initdb"), *options.split(), "--icu-locale=en", self.data]
            subprocess.run(command, check=True, **arguments)
        # Without fsync a commit survives a killed server, though not a power cut.
        options = f"-h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        command = [postgres_program("postgres"), "-D", self.data, *options.split()]
        return subprocess.Popen(command, **arguments)

    def _answers(self):
        with suppress(psycopg.OperationalError):
            return bool(self.execute("SELECT 1"))
        return False


class Chroma(Server):
    stop_signal = signal.SIGTERM

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def empty(self):
        """Start again as a server that has lost its disk."""
        self.stop()
        shutil.rmtree(self.data)
        self.start()

    def _launch(self, **arguments):
        program = Path(sys.executable).with_name("chroma")
        options = f"run --host 127.0.0.1 --port {self.port} --path".split()
        return subprocess.Popen([program, *options, self.data], **arguments)

    def _answers(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/v2/heartbeat", trust_env=False).is_success
        return False
