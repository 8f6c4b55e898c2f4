import csv
import io
import sqlite3
from dataclasses import replace

import cv2
import numpy as np
import pytest
from starlette.testclient import TestClient

from tests.drawing import RedThings, disc_grid, ellipse, paint
from tests.serving import Served, send_through_a_kill
from wgmg_yolo.core.errors import UsageError
from wgmg_yolo.core.images import jpeg_bytes
from wgmg_yolo.core.instances import Instances
from wgmg_yolo.station import api, database, line, shelf
from wgmg_yolo.station.server import Station
from wgmg_yolo.station.teaching import divide_photos

DISCS, CENTRES = disc_grid((300, 400), 5, 4, 40)
PHOTO = jpeg_bytes(paint(DISCS), 95)
FIRST, SECOND = CENTRES[:2].astype(int).tolist()


class Hasty(RedThings):
    """Misses the first disc, and says that it has doubts."""

    names = ("normal", "stale")

    def segment(self, image):
        found = super().segment(image)
        return replace(
            found, objects=found.objects[~(np.abs(found.objects.box_centres - FIRST) < 9).all(1)], doubts=["unsure"]
        )


def client_of(folder, host="127.0.0.1"):
    station = Station(folder, host, 8765)
    client = TestClient(api.make_app(station), base_url="http://127.0.0.1:8765")
    client.station = station
    return client


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.setattr(shelf, "load_segmenter", lambda *_, **__: Hasty())
    with client_of(tmp_path) as client:
        yield client


def upload(client, photo=PHOTO, expect=202, **params):
    response = client.post("/api/photos", params={"wait": True} | params, content=photo)
    assert response.status_code == expect, response.text
    return response.json()


def correct(client, photo, kind, expect=200, **rest):
    response = client.post(f"/api/photos/{photo['id']}/corrections", json={"kind": kind, **rest})
    assert response.status_code == expect, response.text
    return response.json()


def table(client, name, **params):
    return list(
        csv.DictReader(io.StringIO(client.get(f"/api/export/{name}", params=params).content.decode("utf-8-sig")))
    )


@pytest.mark.usefixtures("sam")
def test_each_correction_is_followed_and_can_be_undone_and_the_machines_result_stays(client):
    photo = upload(client, lot="L1", name="=cmd<b>.jpg", mass_g=10)
    assert (photo["count"], photo["status"], photo["verdict"]["count"]) == (19, "check", None)
    assert correct(client, photo, "add", point=FIRST)["count"] == 20
    areas = client.get("/api/photos/1/objects").json()["traits"]["area_px"]
    assert areas[-1] == pytest.approx(DISCS.areas[0], rel=0.08)
    correct(client, photo, "add", 409, point=FIRST)
    assert correct(client, photo, "label", point=SECOND, label="stale")["columns"]["stale_share"] == 0.05
    correct(client, photo, "label", 400, point=SECOND, label="mouldy")
    confirmed = correct(client, photo, "confirm")
    assert (confirmed["status"], confirmed["verdict"]["thousand_weight_g"]) == ("ok", 500)
    assert correct(client, photo, "remove", point=FIRST)["columns"]["stale_share"] == pytest.approx(1 / 19, abs=1e-4)
    correct(client, photo, "remove", 400, point=FIRST)
    assert client.delete("/api/photos/1/corrections/last").json() == confirmed

    (row,) = table(client, "images.csv")
    assert (row["image"], row["count"], row["machine_count"]) == ("'=cmd<b>.jpg", "20", "19")
    assert [one["label"] for one in table(client, "objects.csv", lot="L1")].count("stale") == 1
    report = client.get("/api/export/report.html", params={"lot": "L1"}).text
    assert ("<b>20</b> objects" in report, "cmd<b>" in report) == (True, False)
    assert client.get("/api/trends").json()[0]["stale_share"] == 0.05
    assert len(client.get("/api/photos/1/objects", params={"machine": True}).json()["rings"]) == 19
    assert not list(client.station.exports.iterdir())


def test_a_split_parts_two_touching_discs_where_they_meet(client):
    pair = Instances.from_patches((300, 400), [ellipse(200, 200, 60), ellipse(246, 200, 40)])
    photo = upload(client, jpeg_bytes(paint(pair), 95))
    assert (photo["count"], correct(client, photo, "split", point=[200, 200], other=[246, 200])["count"]) == (1, 2)
    assert client.get("/api/photos/1/objects").json()["traits"]["area_px"] == pytest.approx(pair.areas, rel=0.04)


def test_a_retake_replaces_its_photo_unless_it_cannot_be_read(client):
    first = upload(client, lot="Æble 1", sample="s", mass_g=5)
    assert upload(client, PHOTO[:900], retake_of=first["id"])["status"] == "error"
    assert [one["id"] for one in client.get("/api/photos").json()] == [first["id"]]
    upload(client, retake_of=first["id"])
    last = upload(client, retake_of=first["id"])
    (standing,) = client.get("/api/photos", params={"text": "æBLE"}).json()
    assert (standing["id"], standing["lot"], standing["mass_g"]) == (last["id"], "Æble 1", 5)
    assert client.get("/api/photos", params={"text": "%"}).json() == []
    assert [lot["photos"] for lot in client.get("/api/lots").json()] == [1]


def test_wrong_uploads_are_refused_and_leave_nothing(client, monkeypatch):
    upload(client, lot="L", sample="s", mass_g=5, key="k")
    assert upload(client, key="k")["id"] == 1
    for status, photo, params in (
        (415, b"PK\x03\x04 a checkpoint", {}),
        (400, PHOTO, {"model": "../station.sqlite"}),
        (400, PHOTO, {"profile": __file__}),
        (400, PHOTO, {"mm_per_px": 1, "coin_mm": 20}),
        (422, PHOTO, {"mass_g": "nan"}),
        (404, PHOTO, {"retake_of": 9}),
        (409, PHOTO, {"lot": "L", "profile": "seeds"}),
        (409, PHOTO, {"lot": "L", "sample": "s", "mass_g": 6}),
    ):
        upload(client, photo, status, **params)
    monkeypatch.setattr(api, "MOST_UPLOAD_BYTES", 1000)
    upload(client, iter([PHOTO]), 413)
    assert client.post("/api/teach", content=b" " * 70_000).status_code == 413
    assert len(list(client.station.line.folder.iterdir())) == 1


def test_a_full_queue_answers_429_and_a_photo_that_keeps_killing_the_station_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr(line, "MOST_QUEUED", 2)
    monkeypatch.setattr(shelf, "load_segmenter", lambda *_, **__: Hasty())
    idle = client_of(tmp_path)  # Its worker is not started.
    for expected in (202, 202, 429):
        upload(idle, expect=expected, wait=False)
    idle.station.database("UPDATE photos SET attempts = 3 WHERE id = 1")
    with client_of(tmp_path) as restarted:
        assert restarted.get("/api/photos/2", params={"wait": True}).json()["count"] == 19
        assert "stopped 3 times" in restarted.get("/api/photos/1").json()["note"]


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "evil.example:8765"},
        {"origin": "http://evil.example"},
        {"origin": "null"},
        {"origin": "http://127.0.0.1:9"},
        {"sec-fetch-site": "cross-site"},
    ],
)
def test_other_sites_are_refused(client, headers):
    assert client.post("/api/photos", content=PHOTO, headers=headers).status_code == 403
    assert client.get("/api/photos", headers=headers).status_code == 403
    assert "/api/photos" in client.get("/openapi.json", headers={"origin": "http://127.0.0.1:8765"}).json()["paths"]


def test_a_shared_station_needs_the_token_of_its_qr_code(tmp_path):
    client = client_of(tmp_path, "station.test")  # Nothing listens: the client calls the app in this process.
    token = client.station.token
    assert [client.get(path).status_code for path in ("/", "/api/photos", "/api/qr.jpg", "/?token=wrong")] == [401] * 4
    code = client.get("/api/qr.jpg", headers={"authorization": f"Bearer {token}"}).content
    address = cv2.QRCodeDetectorAruco().detectAndDecode(cv2.imdecode(np.frombuffer(code, np.uint8), 0))[0]
    assert address == f"http://station.test:8765/?token={token}"
    assert "WGMG station" in client.get(address).text
    assert client.get("http://station.test:8765/api/photos").json() == []
    assert client_of(tmp_path, "station.test").station.token == token


def test_a_held_out_sample_is_never_taught_later(client):
    assert "corrected or confirmed" in client.post("/api/teach", json={}).json()["detail"]
    photos = [upload(client, sample=sample) for sample in "abbcd"]
    for photo in photos[:3]:
        correct(client, photo, "confirm")
    assert [[one["id"] for one in side] for side in divide_photos(client.station.database, "default")] == [[1], [2, 3]]
    correct(client, photos[3], "confirm")
    correct(client, upload(client, retake_of=2), "confirm")
    assert [[one["id"] for one in side] for side in divide_photos(client.station.database, "default")] == [
        [1, 4],
        [3, 6],
    ]


def test_migrations_keep_the_data_and_a_newer_schema_is_refused(tmp_path, monkeypatch):
    path, released = tmp_path / "station.sqlite", list(database.MIGRATIONS)
    database.Database(path)("INSERT INTO choices (profile, model) VALUES ('goji', 'a.pt')")
    monkeypatch.setattr(database, "MIGRATIONS", [*released, "DROP TABLE choices; no such statement"])
    with pytest.raises(sqlite3.OperationalError):
        database.Database(path)
    monkeypatch.setattr(database, "MIGRATIONS", [*released, "ALTER TABLE choices ADD note TEXT DEFAULT 'new'"])
    assert database.Database(path)("SELECT model, note FROM choices") == [{"model": "a.pt", "note": "new"}]
    monkeypatch.setattr(database, "MIGRATIONS", released)
    with pytest.raises(UsageError, match="newer"):
        database.Database(path)


def test_8_clients_and_a_kill_give_every_accepted_photo_exactly_one_result(disc_model, tmp_path):
    photo = jpeg_bytes(paint(disc_grid((160, 160), 4, 4, 18)[0]), 95)
    with Served(tmp_path / "data", "--add", disc_model) as served:
        corrected = upload(served.client, photo, model="last.pt")
        x, y = disc_grid((160, 160), 4, 4, 18)[1][0].astype(int).tolist()
        correct(served.client, corrected, "remove", point=[x, y])
        accepted = send_through_a_kill(served, photo, 200, model="last.pt")
        first, *rest = table(served.client, "images.csv")
    assert first["count"] == "15"
    assert sorted(int(row["id"]) for row in rest) == sorted(accepted)
    assert sorted(row["image"] for row in rest) == sorted(f"{number}.jpg" for number in range(200))
    assert {row["count"] for row in rest} == {"16"}
