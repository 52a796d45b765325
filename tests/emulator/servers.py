"""Runs ministack and the ECS model on free loopback ports, and says what they listen on."""

import ipaddress
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.installation.definitions import ROOT

HOST = "127.0.0.1"
WORKAROUNDS = Path(__file__).with_name("workarounds.py")


@contextmanager
def serving(folder):
    """Yield the variables that lead a client to the servers, and each server's process group by its port."""
    with socket.create_server((HOST, 0)) as one, socket.create_server((HOST, 0)) as other:
        port, ecs_port = one.getsockname()[1], other.getsockname()[1]
    certificate, key = _make_certificate(folder)  # The bucket's policy refuses plain HTTP.
    subprocess.run(["python3.13", "-m", "venv", "--without-pip", folder / "runtime"], check=True)
    os.mkfifo(folder / "events")
    (folder / "tmp").mkdir()
    # Or SAM would ask PyPI for a newer version of itself.
    (folder / "metadata.json").write_text(json.dumps({"lastVersionCheck": time.time()}))
    variables = {name: value for name, value in os.environ.items() if name.startswith("AWS_")} | {
        "AWS_ACCESS_KEY_ID": "test",  # ministack's root user.
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": "us-east-1",
        "AWS_CA_BUNDLE": certificate,
        "AWS_ENDPOINT_URL": f"https://{HOST}:{port}",
        "AWS_ENDPOINT_URL_ECS": f"http://{HOST}:{ecs_port}",
        "AWS_ENDPOINT_URL_APPLICATION_AUTO_SCALING": f"http://{HOST}:{ecs_port}",
        "__SAM_CLI_APP_DIR": str(folder),
        "no_proxy": f"{HOST},{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}",
    }
    # Functions inherit these, and nothing else of this machine's.
    settings = variables | {
        # By default it listens on every interface, also for IoT and SFTP.
        "BIND_HOST": HOST,
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "GATEWAY_PORT": str(port),
        "MINISTACK_HOST": HOST,
        "MINISTACK_ACCOUNT_ID": "123456789012",
        "AUTH": "true",
        "USE_SSL": "1",
        "MINISTACK_SSL_CERT": certificate,
        "MINISTACK_SSL_KEY": key,
        "SSL_CERT_FILE": certificate,
        "TMPDIR": str(folder / "tmp"),
    }
    ministack = [ROOT / ".venv-emulator/bin/python", WORKAROUNDS, "ministack", "events", folder / "runtime/bin/python"]
    ecs = [sys.executable, WORKAROUNDS, "ecs", "events", str(ecs_port)]
    with ExitStack() as stack:
        servers = {
            port: stack.enter_context(_running(ministack, settings, folder / "ministack.log")),
            ecs_port: stack.enter_context(_running(ecs, os.environ, folder / "ecs.log")),
        }
        for server in servers.values():
            while not listening(server.pid):
                assert server.poll() is None, f"A server has ended. Its log is in {folder}."
                time.sleep(0.2)
        yield variables, {each: server.pid for each, server in servers.items()}


def listening(group):
    """Return the (address, port) of each TCP listener and UDP socket that a process of the group holds."""
    held = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # It has ended, or is another user's.
            for descriptor in (process / "fd").iterdir() if os.getpgid(int(process.name)) == group else ():
                with suppress(OSError):
                    held.add(str(descriptor.readlink()))
    found = set()
    for table in (*Path("/proc/net").glob("tcp*"), *Path("/proc/net").glob("udp*")):
        for row in map(str.split, table.read_text().splitlines()[1:]):
            if f"socket:[{row[9]}]" in held and (row[3] == "0A" or table.name.startswith("udp")):
                address, port = row[1].split(":")
                words = (struct.pack("=I", int(address[at : at + 8], 16)) for at in range(0, len(address), 8))
                found.add((str(ipaddress.ip_address(b"".join(words))), int(port, 16)))
    return found


@contextmanager
def _running(command, environment, log):
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=log.parent, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield server
    finally:
        # With its functions. A polite stop would wait 30 s for their connections.
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _make_certificate(folder):
    certificate, key = str(folder / "tls.crt"), str(folder / "tls.key")
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", "-subj", f"/CN={HOST}"]
    command += ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "keyUsage=digitalSignature,keyCertSign"]
    subprocess.run([*command, "-out", certificate, "-keyout", key], check=True, capture_output=True)
    return certificate, key
