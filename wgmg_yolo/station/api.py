"""The HTTP interface. Its schema is at `/openapi.json`."""

import asyncio
import contextlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio
import fastapi
from fastapi import FastAPI, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.background import BackgroundTask
from starlette.requests import ClientDisconnect

from wgmg_yolo import __version__
from wgmg_yolo.core.errors import PhotoError, WgmgError
from wgmg_yolo.core.images import jpeg_bytes, rescale
from wgmg_yolo.station import requests
from wgmg_yolo.station.guard import UPLOAD_PATH, Guard
from wgmg_yolo.station.history import summary
from wgmg_yolo.station.requests import MOST_UPLOAD_BYTES, Refusal, Search
from wgmg_yolo.station.server import Station, qr_picture

_WAIT_SECONDS = 60
_SHOWN_SIDE = 4096  # px: what every tablet can draw
_PHOTO_BODY = {
    "requestBody": {"required": True, "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}}}
}

Number = Annotated[int, fastapi.Path(ge=1, lt=2**63)]
Wanted = Annotated[Search, Query()]
Json = dict[str, Any]


def make_app(station: Station) -> FastAPI:
    line, editor, history, shelf = station.line, station.editor, station.history, station.shelf
    waiting: dict[int, list[asyncio.Event]] = defaultdict(list)

    def wake(number: int) -> None:
        for event in waiting.get(number, ()):
            event.set()

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()
        line.on_result = lambda number: loop.call_soon_threadsafe(wake, number)
        station.start()
        yield
        await run_in_threadpool(station.stop)

    # The interactive docs pages would load scripts from the internet.
    app = FastAPI(title="WGMG-YOLO station", version=__version__, lifespan=lifespan, docs_url=None, redoc_url=None)
    app.add_middleware(Guard, host=station.host, token=station.token)
    for kind in (Refusal, WgmgError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)

    def detail(number: int) -> Json:
        photo = line.photo(number)
        ahead = line.queued(number - 1) if photo["status"] == "queued" else 0
        return summary(photo) | {
            "ahead": ahead,
            "corrections": editor.corrections(number),
            "verdict": history.verdict(photo),
        }

    @app.get("/api/photos/{number}")
    async def read_photo(number: Number, wait: bool = False) -> Json:
        """With `wait`, answers when the result is there, or after a minute."""
        event = asyncio.Event()
        waiting[number].append(event)
        try:
            if wait and (await run_in_threadpool(line.photo, number))["status"] == "queued":
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(event.wait(), _WAIT_SECONDS)
        finally:
            waiting[number].remove(event)
            if not waiting[number]:
                del waiting[number]
        return await run_in_threadpool(detail, number)

    @app.post(UPLOAD_PATH, status_code=202, openapi_extra=_PHOTO_BODY)
    async def add_photo(request: Request, upload: Annotated[requests.Upload, Query()]) -> Json:
        """The body is the photo's file, of up to 100 MiB. A full queue answers 429."""
        received, size = line.new_file(), 0
        try:
            async with await anyio.open_file(received, "wb") as file:
                async for chunk in request.stream():
                    if (size := size + len(chunk)) > MOST_UPLOAD_BYTES:
                        raise Refusal(413, f"the photo is over the limit of {MOST_UPLOAD_BYTES} bytes")
                    await file.write(chunk)
            number = await run_in_threadpool(line.accept, upload, received)
        finally:
            received.unlink(missing_ok=True)
        return await read_photo(number, upload.wait)

    @app.get("/api/photos")
    def search_photos(wanted: Wanted) -> list[Json]:
        """The newest 100 that match."""
        return list(map(summary, history.search(wanted)))

    @app.get("/api/photos/{number}/image", response_class=Response)
    def read_image(number: Number) -> Response:
        """Upright, as JPEG, with at most 4096 px a side."""
        image = editor.image(number)
        return Response(
            jpeg_bytes(rescale(image, min(1.0, _SHOWN_SIDE / max(image.shape))), 90), media_type="image/jpeg"
        )

    @app.get("/api/photos/{number}/objects")
    def read_objects(number: Number, machine: bool = False) -> JSONResponse:
        """Outlines and measurements. With `machine`, as they were before any correction."""
        return JSONResponse(editor.drawing(number, machine))

    @app.get("/api/photos/{number}/outline")
    def outline(number: Number, x: Annotated[int, Query(ge=0)], y: Annotated[int, Query(ge=0)]) -> Json:
        """What SAM sees at a point that has no object yet. Nothing is changed."""
        return {"rings": editor.outline(number, (x, y))}

    @app.post("/api/photos/{number}/corrections")
    def correct(number: Number, correction: requests.Correction) -> Json:
        editor.correct(number, correction)
        return detail(number)

    @app.delete("/api/photos/{number}/corrections/last")
    def undo(number: Number) -> Json:
        editor.undo(number)
        return detail(number)

    @app.get("/api/lots")
    def read_lots(text: str = "") -> list[Json]:
        """The newest 200 whose name holds the text."""
        return history.lots(text)

    @app.get("/api/trends")
    def read_trends(wanted: Wanted) -> list[Json]:
        return history.trends(wanted)

    def exported(name: str, wanted: Search, number: int | None) -> FileResponse:
        folder = Path(tempfile.mkdtemp(dir=station.exports))
        try:
            path = history.export(name, wanted, line.photo(number) if number else None, folder)
        except Exception:
            shutil.rmtree(folder)
            raise
        return FileResponse(path, filename=name, background=BackgroundTask(shutil.rmtree, folder))

    @app.get("/api/export/{name}", response_class=FileResponse)
    def export(name: Literal["images.csv", "objects.csv", "lots.csv", "report.html"], wanted: Wanted) -> FileResponse:
        """For all photos that match, after their corrections."""
        return exported(name, wanted, None)

    @app.get("/api/photos/{number}/export/{name}", response_class=FileResponse)
    def export_photo(number: Number, name: Literal["objects.csv", "report.html"]) -> FileResponse:
        return exported(name, Search(), number)

    @app.get("/api/choices")
    def read_choices() -> Json:
        """The names that a request may use. `history` has each profile's models, the current one last."""
        names = {kind: list(shelf.files(kind)) for kind in ("profile", "model", "grader", "defects")}
        return names | {
            "history": {name: shelf.history(name) for name in names["profile"]},
            "shared": bool(station.token),
        }

    @app.put("/api/choices")
    def choose_model(choice: requests.ModelChoice) -> Json:
        shelf.choose(choice.profile, choice.model)
        return read_choices()

    @app.post("/api/teach", status_code=202)
    def teach(request: requests.Teaching) -> Json:
        """The new model is compared with the current one, but not switched to."""
        return {"id": station.jobs.add(request)}

    @app.post("/api/calibrate", status_code=202)
    def calibrate(request: requests.Calibration) -> Json:
        return {"id": station.jobs.add(request)}

    @app.get("/api/jobs")
    def read_jobs() -> list[Json]:
        return station.jobs.recent()

    @app.get("/api/qr.jpg", response_class=Response)
    def read_qr() -> Response:
        """The station's address and token, for a phone."""
        if not station.token:
            raise Refusal(404, "this station answers only on its own machine; start it with --host to share it")
        return Response(
            jpeg_bytes(qr_picture(station.address, 8), 95),
            media_type="image/jpeg",
            headers={"cache-control": "no-store"},
        )

    app.mount("/", StaticFiles(directory=Path(__file__).with_name("page"), html=True))
    return app


def _explain(_: Request, error: Exception) -> Response:
    statuses = {PhotoError: 415, WgmgError: 400, ClientDisconnect: 400, OSError: 507}
    status = (
        error.status
        if isinstance(error, Refusal)
        else next(s for kind, s in statuses.items() if isinstance(error, kind))
    )
    message = f"the station's disk failed: {error.strerror}" if isinstance(error, OSError) else str(error)
    return JSONResponse({"detail": message}, status, {"retry-after": "2"} if status == 429 else None)
