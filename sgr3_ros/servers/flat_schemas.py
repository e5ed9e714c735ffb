"""Tool schemas that strict clients accept: no references, unions, tuples or recursion.

The server still checks arguments against the full types.
"""

from __future__ import annotations

from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.types import Tool
from pydantic import BaseModel

Schema = dict[str, Any]
_KEPT = ("type", "description", "enum", "required", "minimum", "maximum", "maxItems")
_LARGEST = 2**31
"""Some clients read a bound as a 32-bit number."""


class FlatServer(MCPServer):
    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            tool.input_schema = _flat(tool.input_schema, tool.input_schema.get("$defs", {}))
        return tools


def _flat(schema: Schema, named: Schema) -> Schema:
    """A union stands for its first member."""
    if "$ref" in schema or "anyOf" in schema:
        meant = named[_name(schema)] if "$ref" in schema else schema["anyOf"][0]
        return _flat(meant | {k: v for k, v in schema.items() if k not in ("$ref", "anyOf")}, named)
    flat = {key: schema[key] for key in _KEPT if key in schema}
    if flat.get("maximum", 0) >= _LARGEST:
        del flat["maximum"]
    if schema.get("default") not in (None, "", []):
        flat["description"] = f"{flat.get('description', '')} (default {schema['default']})".strip()
    if "items" in schema:
        flat["items"] = _flat(schema["items"], named)
    if "properties" in schema:
        flat["properties"] = {k: _flat(v, named) for k, v in schema["properties"].items()}
    return flat


def outline(model: type[BaseModel]) -> str:
    """A recursive model in words, a line for each of its parts."""
    schema = model.model_json_schema()
    lines = []
    for name, part in ({model.__name__: schema} | schema.get("$defs", {})).items():
        fields = (
            f"{key}: {_kind(field)}" + f" ({field.get('description')})" * ("description" in field)
            for key, field in part.get("properties", {}).items()
        )
        lines.append(f"{name} {{{', '.join(fields)}}} {part.get('description', '')}".strip())
    return "\n".join(lines)


def _kind(schema: Schema) -> str:
    if "$ref" in schema:
        return _name(schema)
    if "anyOf" in schema:
        return "|".join(_kind(member) for member in schema["anyOf"] if member != {"type": "null"})
    if "enum" in schema:
        return "|".join(f'"{word}"' for word in schema["enum"])
    if schema["type"] == "array":
        return f"[{', '.join(map(_kind, schema.get('prefixItems') or [schema['items']]))}]"
    return str(schema.get("format", schema["type"]))


def _name(schema: Schema) -> str:
    return str(schema["$ref"]).rpartition("/")[2]
