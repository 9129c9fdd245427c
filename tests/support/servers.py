"""A real PostgreSQL, PgBouncer, MySQL, MariaDB and nginx, on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy
import trustme

from tests.support.browser import free_port

PASSWORD = "s3cret-Pa55"
_AS_NOBODY = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
"""No server will run as root."""


def _program(name):
    folders = os.pathsep.join(
        [os.environ.get("ABCORE_SERVERS", ""), os.environ["PATH"], "/usr/sbin"]
    )
    return shutil.which(name, path=folders) or pytest.skip(
        f"no {name} found: put it on PATH, or name its folder in ABCORE_SERVERS"
    )


@contextmanager
def _folder():
    with tempfile.TemporaryDirectory(prefix="abcore-server-") as folder:
        if _AS_NOBODY:
            shutil.chown(folder, "nobody")
        yield Path(folder)


def _run(folder, *command):
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, **_AS_NOBODY)
    assert not done.returncode, done.stderr


@contextmanager
def _serving(folder, url, stop, *command):
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            list(map(str, command)), cwd=folder, stdout=log, stderr=log, **_AS_NOBODY
        )
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    try:
        for _ in range(600):
            try:
                engine.connect().close()
                break
            except sqlalchemy.exc.OperationalError:
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.1)
        yield engine
    finally:
        server.send_signal(stop)
        server.wait()


@contextmanager
def postgresql():
    """Yields an engine that may write. The server's own zone is not UTC."""
    initdb, postgres, port = _program("initdb"), _program("postgres"), free_port()
    with _folder() as folder:
        (folder / "password").write_text(PASSWORD)
        settings = ["-U", "shop", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8"]
        _run(folder, initdb, "-D", "data", "--no-sync", "--no-locale", *settings)
        url = f"postgresql+psycopg://shop:{PASSWORD}@127.0.0.1:{port}/postgres"
        settings = ["-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-c", "TimeZone=Asia/Tokyo"]
        with _serving(folder, url, signal.SIGQUIT, postgres, "-D", "data", *settings) as engine:
            yield engine


_FIRST_OF_MYSQL = f"""CREATE DATABASE shop;
CREATE USER shop IDENTIFIED BY '{PASSWORD}';
GRANT ALL ON *.* TO shop;
"""


def _of_mysql(folder, port):
    where = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
    return [*where, f"--init-file={folder}/first.sql", "--default-time-zone=+09:00"]


@contextmanager
def mysql():
    """As `postgresql`."""
    mysqld, port = _program("mysqld"), free_port()
    with _folder() as folder:
        common = [mysqld, "--no-defaults", f"--datadir={folder}/data", "--skip-log-bin"]
        common += ["--performance-schema=OFF", "--innodb-flush-method=nosync"]
        _run(folder, *common, "--initialize-insecure")
        (folder / "first.sql").write_text(_FIRST_OF_MYSQL)
        url = f"mysql+pymysql://shop:{PASSWORD}@127.0.0.1:{port}/shop"
        settings = [*_of_mysql(folder, port), "--mysqlx=OFF"]
        with _serving(folder, url, signal.SIGKILL, *common, *settings) as engine:
            yield engine


@contextmanager
def mariadb():
    """As `postgresql`."""
    server, install, port = _program("mariadbd"), _program("mariadb-install-db"), free_port()
    with _folder() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-flush-method=nosync"]
        _run(folder, install, *common, "--skip-test-db", "--skip-name-resolve")
        (folder / "first.sql").write_text(_FIRST_OF_MYSQL)
        url = f"mariadb+pymysql://shop:{PASSWORD}@127.0.0.1:{port}/shop"
        settings = _of_mysql(folder, port)
        with _serving(folder, url, signal.SIGKILL, server, *common, *settings) as engine:
            yield engine


def url_of(engine):
    return engine.url.render_as_string(hide_password=False)


@contextmanager
def pgbouncer(server):
    """In transaction mode, with one connection to a PostgreSQL `server` that all clients share."""
    program, port = _program("pgbouncer"), free_port()
    with _folder() as folder:
        (folder / "users").write_text(f'"shop" "{PASSWORD}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={server.url.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 1\n"
        )
        url = server.url.set(port=port)
        with _serving(folder, url, signal.SIGKILL, program, "pgbouncer.ini") as engine:
            yield engine


@contextmanager
def nginx(settings, port):
    """Run it with these settings for HTTP, in which FOLDER has a certificate and its key."""
    program = _program("nginx")
    with _folder() as folder:
        issued = trustme.CA().issue_cert("127.0.0.1")
        issued.cert_chain_pems[0].write_to_path(folder / "pem")
        issued.private_key_pem.write_to_path(folder / "key")
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        own = "".join(f"{kind}_temp_path FOLDER/{kind};" for kind in kinds)
        whole = (
            f"daemon off; pid FOLDER/pid; events {{}} http {{ access_log off; {own} {settings} }}"
        )
        (folder / "nginx.conf").write_text(whole.replace("FOLDER", str(folder)))
        command = [program, "-c", folder / "nginx.conf", "-e", folder / "log"]
        server = subprocess.Popen(command, **_AS_NOBODY)
        try:
            while not _answers(port):
                assert server.poll() is None, (folder / "log").read_text()
                time.sleep(0.1)
            yield f"https://127.0.0.1:{port}"
        finally:
            server.terminate()
            server.wait()


def _answers(port):
    with socket.socket() as probe:
        return not probe.connect_ex(("127.0.0.1", port))
