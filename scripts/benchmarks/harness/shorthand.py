"""Short ways to write a schema."""

from typing import Any

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
INTEGER: Schema = {"type": "integer"}
NUMBER: Schema = {"type": "number"}
YES_NO: Schema = {"type": "boolean"}


def record(**fields: Schema) -> Schema:
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


def several(item: Schema) -> Schema:
    return {"type": "array", "items": item, "maxItems": 8}


def one_of(*options: str) -> Schema:
    return {"type": "string", "enum": list(options)}
