"""`wgmg station` in a process of its own, on this machine's loopback address."""

import re
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx


class Served:
    def __init__(self, data, *options):
        self.data, self.options, self.port = data, options, 0
        self.start()

    def start(self):
        command = [
            Path(sys.executable).with_name("wgmg"),
            "station",
            "--data",
            self.data,
            "--port",
            str(self.port),
            *self.options,
        ]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.port = int(re.search(r":(\d+)/", self.process.stdout.readline())[1])
        self.url = f"http://127.0.0.1:{self.port}"
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


def send_through_a_kill(served, photo, count, clients=8, on_accepted=lambda done: None, **settings):
    """Each client repeats a request until it is accepted. The server is killed halfway. Returns the photos' ids."""
    accepted = []

    def send(number):
        params = {"name": f"{number}.jpg", "key": uuid.uuid4().hex, **settings}
        for _ in range(1200):
            try:
                response = client.post("/api/photos", params=params, content=photo)
                if response.status_code != 429:
                    accepted.append(response.raise_for_status().json()["id"])
                    return on_accepted(len(accepted))
            except httpx.TransportError:
                pass
            time.sleep(0.1)
        raise TimeoutError

    with httpx.Client(base_url=served.url, timeout=120, trust_env=False) as client, ThreadPoolExecutor(clients) as pool:
        sent = [pool.submit(send, number) for number in range(count)]
        while len(accepted) < count // 2 and not any(one.done() and one.exception() for one in sent):
            time.sleep(0.005)
        served.kill()
        served.start()
        for one in sent:
            one.result()
    while served.client.get(f"/api/photos/{max(accepted)}", params={"wait": True}).json()["status"] == "queued":
        pass
    return accepted
