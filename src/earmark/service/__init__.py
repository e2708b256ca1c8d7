"""The HTTP API and the web page: a thin layer over the library. Needs the `serve` extra."""

from earmark.extras import require_extra

require_extra(
    "serve", "fastapi", "fastapi_offline", "prometheus_client", "python_multipart", "uvicorn"
)
