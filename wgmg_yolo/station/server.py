"""The station's parts put together, and served."""

from __future__ import annotations

import secrets
import shutil
import socket
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from platformdirs import user_data_path

from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.engine.network import choose_device
from wgmg_yolo.report.folder import output_folder
from wgmg_yolo.station.database import Database
from wgmg_yolo.station.editor import Editor
from wgmg_yolo.station.guard import is_loopback
from wgmg_yolo.station.history import History
from wgmg_yolo.station.jobs import DATABASE, Jobs
from wgmg_yolo.station.line import Line
from wgmg_yolo.station.shelf import Shelf


class Station:
    def __init__(self, root: Path, host: str = "127.0.0.1", port: int = 0, device: str = "cpu") -> None:
        self.root, self.host, self.exports = root, host, root / "exports"
        self.token = None if is_loopback(host) else _token(root / "token")
        self.address = f"http://{_reachable(host)}:{port}/" + f"?token={self.token}" * bool(self.token)
        shutil.rmtree(self.exports, ignore_errors=True)
        self.exports.mkdir()
        self.database = Database(root / DATABASE)
        self.shelf = Shelf(root, self.database, device)
        self.line = Line(root, self.database, self.shelf)
        self.editor = Editor(self.database, self.shelf, self.line)
        self.history, self.jobs = History(self.database, self.line.folder), Jobs(root, self.database, self.shelf)

    def start(self) -> None:
        self.line.start()
        self.jobs.start()

    def stop(self) -> None:
        self.jobs.stop()
        self.line.stop()
        self.database.close()


def serve(
    data: Path | None, host: str, port: int, added: Sequence[Path], device: str, announce: Callable[[Station], None]
) -> None:
    """Until Ctrl-C. `added` are model and profile files to put on the station's shelf."""
    import uvicorn

    from wgmg_yolo.station.api import make_app

    with output_folder(data or user_data_path("wgmg-station", appauthor=False), "station") as root:
        try:
            listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
        except OSError as error:
            raise UsageError(f"cannot listen on {host}, port {port}: {error.strerror}; try another --port") from error
        listener.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )  # or each answer's body waits 40 ms behind its head
        station = Station(root, host, listener.getsockname()[1], choose_device(device))
        station.shelf.add(added)
        settings = uvicorn.Config(
            make_app(station), log_level="warning", proxy_headers=False, ws="none", timeout_graceful_shutdown=3
        )
        announce(station)
        uvicorn.Server(settings).run([listener])


def qr_picture(text: str, dot: int) -> np.ndarray:
    """Grey, with a margin, and `dot` px to a module."""
    return np.pad(cv2.QRCodeEncoder.create().encode(text), 2, constant_values=255).repeat(dot, 0).repeat(dot, 1)


def _token(path: Path) -> str:
    """Kept, so that phones stay signed in after a restart."""
    path.touch(mode=0o600)
    if not path.read_text().strip():
        path.write_text(secrets.token_urlsafe(24))
    return path.read_text().strip()


def _reachable(host: str) -> str:
    """An address by which another device can reach a station that listens on `host`."""
    if host not in {"0.0.0.0", "::", ""}:
        return f"[{host}]" if ":" in host else host
    import psutil

    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    found = [one.address for name in up for one in psutil.net_if_addrs().get(name, ()) if one.family == socket.AF_INET]
    usable = [address for address in found if not address.startswith(("127.", "169.254."))]
    return min(
        usable, key=lambda address: address.startswith("172."), default=socket.gethostname()
    )  # Containers take 172.
