"""Describes the routes' bodies, which FastAPI cannot see as they bypass pydantic."""

from typing import Any

import msgspec
from fastapi import FastAPI

from app.readers import MEDIA_TYPES

REFERENCE = "#/components/schemas/{name}"
JSON = "application/json"
NPY = "application/x-npy"
SNAPSHOT = "application/octet-stream"
TEXT = {"schema": {"type": "string"}}
BINARY = {"schema": {"type": "string", "format": "binary"}}
LONGEST_KEY = 255

Row = list[float | None] | dict[str, float | str | None]
_ROWS = msgspec.json.schema(list[Row])
_JSON_BATCH = {
    "schema": {
        "anyOf": [
            {"type": "object", "properties": {"points": _ROWS}, "required": ["points"]},
            _ROWS,
        ]
    },
    "example": {"points": [[1, 2], [3, 4]]},
}


_MODELS: set[type] = set()


def as_json(model: type) -> dict[str, Any]:
    """Refer to a model, and note that the document must define it."""
    _MODELS.add(model)
    return {JSON: {"schema": {"$ref": REFERENCE.format(name=model.__name__)}}}


def takes(content: dict[str, Any], required: bool = True) -> dict[str, Any]:
    return {"requestBody": {"required": required, "content": content}}


BATCH_BODY = takes({kind: _JSON_BATCH if kind == JSON else BINARY for kind in MEDIA_TYPES})
SNAPSHOT_BODY = takes({SNAPSHOT: BINARY})
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Makes a retry safe: the request counts once, and gets its first reply.",
    "schema": {"type": "string", "minLength": 1, "maxLength": LONGEST_KEY},
}
KEYED = {"parameters": [_KEY]}


def complete_document(app: FastAPI) -> None:
    """Add the JSON schemas and the token to the document, when it is first asked for."""
    generate = app.openapi

    def document() -> dict[str, Any]:
        if app.openapi_schema is None:
            models = sorted(_MODELS, key=lambda model: model.__name__)
            generate().update(
                servers=[{"url": "."}],  # beside this document, behind any proxy's prefix
                security=[{"token": []}, {}],
                components={
                    "schemas": msgspec.json.schema_components(models, ref_template=REFERENCE)[1],
                    "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                },
            )
        return generate()

    app.openapi = document  # type: ignore[method-assign]
