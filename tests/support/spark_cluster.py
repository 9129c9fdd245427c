"""A Spark master and one worker, each a process of its own, on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support.browser import free_port

_HOST = "127.0.0.1"
_SETTINGS = f"""
spark.driver.host {_HOST}
spark.driver.bindAddress {_HOST}
spark.ui.enabled false
spark.master.rest.enabled false
spark.executor.memory 512m
spark.sql.shuffle.partitions 2
"""


@contextmanager
def spark_cluster(folder):
    """Yields the master's address, and the environment for a driver."""
    import pyspark

    spark_home, port = Path(pyspark.__file__).parent, free_port()
    (folder / "spark-defaults.conf").write_text(_SETTINGS)
    environment = os.environ | {
        "SPARK_HOME": str(spark_home),
        "SPARK_CONF_DIR": str(folder),
        "SPARK_LOCAL_IP": _HOST,
        "SPARK_LOCAL_HOSTNAME": _HOST,
        "PYSPARK_PYTHON": sys.executable,
    }
    master = f"spark://{_HOST}:{port}"

    def start(name, *flags):
        log = stack.enter_context((folder / f"{name}.log").open("w"))
        command = [spark_home / "bin" / "spark-class", f"org.apache.spark.deploy.{name}"]
        command += ["--host", _HOST, "--webui-port", free_port(), *flags]
        process = subprocess.Popen(list(map(str, command)), env=environment, stdout=log, stderr=log)
        stack.callback(process.wait)
        stack.callback(process.terminate)

    with ExitStack() as stack:
        start("master.Master", "--port", port)
        _wait_for(port)
        start(
            "worker.Worker", "--cores", 1, "--memory", "1g", "--work-dir", folder / "work", master
        )
        yield master, environment


def _wait_for(port):
    for _ in range(600):
        with suppress(OSError), socket.create_connection((_HOST, port)):
            return
        time.sleep(0.1)
    raise TimeoutError("the master did not start")
