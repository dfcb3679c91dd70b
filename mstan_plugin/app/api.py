"""The web application: the routes, the page, and errors as one sentence each."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect

from .. import __version__
from ..errors import InputError, WriteError
from .guard import Guard
from .routes import labels, library, media, search
from .service import Service

# Python takes these from the registry on Windows, where any program can change them. A browser then refuses the files.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def build_app(service: Service, token: str) -> FastAPI:
    # FastAPI's own pages of documentation load scripts from the web.
    app = FastAPI(title="mstan", version=__version__, docs_url=None, redoc_url=None)
    app.state.service = service
    app.add_middleware(Guard, token=token)
    for routes in (search, library, media, labels):
        app.include_router(routes.router, prefix="/api")
    for ending, media_type in _MEDIA_TYPES.items():
        mimetypes.add_type(media_type, ending)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    def failure(status: int, message: object) -> Response:
        return JSONResponse({"detail": service.plain(message)}, status)

    @app.exception_handler(InputError)
    def bad_input(request: Request, error: InputError) -> Response:
        return failure(507 if isinstance(error, WriteError) else 400, error)

    @app.exception_handler(RequestValidationError)
    def bad_request(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return failure(422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}.")

    @app.exception_handler(OSError)
    def bad_file(request: Request, error: OSError) -> Response:
        return failure(500, f"{error.filename or 'A file'}: {error.strerror}. Check the file and its permissions.")

    @app.exception_handler(ClientDisconnect)
    def gone(request: Request, error: ClientDisconnect) -> Response:
        return failure(400, "The request was cut short. Send it again.")

    return app
