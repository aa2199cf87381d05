"""Changes a model's compiled schema once, so that tolerating a later server costs an answer nothing."""

from typing import Annotated, Any

from pydantic import GetCoreSchemaHandler, WithJsonSchema
from pydantic_core import CoreSchema

_INNER_SCHEMAS = {"schema", "items_schema", "keys_schema", "values_schema"}


def make_tolerant(schema: CoreSchema, handler: GetCoreSchemaHandler) -> None:
    model = _inside(handler.resolve_ref_schema(schema), "model")
    fields = _inside(model, "model-fields")
    for field in fields["fields"].values():
        field["schema"] = _with_open_literals(field["schema"], handler)
    # Only the serializer reads these two. It would otherwise drop the fields that a reader has kept.
    model["extra_behavior"] = "allow"
    fields["serialization"] = {**fields, "extra_behavior": "allow"}


def _inside(schema: Any, kind: str) -> Any:
    """Past the validators that wrap it."""
    return schema if schema["type"] == kind else _inside(schema["schema"], kind)


def _with_open_literals(schema: Any, handler: GetCoreSchemaHandler) -> Any:
    if schema["type"] == "literal" and isinstance(schema["expected"][0], str):
        known = WithJsonSchema({"type": "string", "enum": schema["expected"]})
        return handler.generate_schema(Annotated[str, known])
    if schema["type"] == "model":  # which has seen to its own
        return schema
    return schema | {key: _with_open_literals(schema[key], handler) for key in schema.keys() & _INNER_SCHEMAS}
