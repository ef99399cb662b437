"""Validates the daemon's responses against schema/openapi.yaml."""

import functools
import re
from collections.abc import Iterator
from typing import Any

import yaml

from support.daemon import API, ROOT, Json, Reply

METHODS = ("get", "put", "post", "patch", "delete")
PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
}


@functools.cache
def load_spec() -> Any:
    return yaml.load((ROOT / "schema/openapi.yaml").read_text(), yaml.CSafeLoader)


def resolve_ref(node: Json) -> Json:
    """Follows `$ref` chains. Returns any other node unchanged."""
    while "$ref" in node:
        target = load_spec()
        for key in node["$ref"].split("/")[1:]:
            target = target[key]
        node = target
    return node


@functools.cache
def list_operations() -> dict[tuple[str, str], Json]:
    """The operations, keyed by method and absolute path pattern."""
    found: dict[tuple[str, str], Json] = {}
    for path, item in load_spec()["paths"].items():
        root = item.get("servers", load_spec()["servers"])[0]["url"].rstrip("/")
        found |= {(method.upper(), root + path): item[method] for method in METHODS if method in item}
    return found


def find_operation(method: str, path: str) -> Json | None:
    def matches_path(pattern: str) -> bool:
        segment = ".+" if method == "PUT" else "[^/]+"
        return re.fullmatch(segment.join(map(re.escape, re.split(r"{\w+}", pattern))), path) is not None

    patterns = [pattern for known, pattern in list_operations() if known == method and matches_path(pattern)]
    return (
        list_operations()[method, min(patterns, key=lambda pattern: pattern.count("{"))] if patterns else None
    )


def flatten_schema(schema: Json) -> Json:
    """Merges the members of `allOf` into one schema."""
    flat = dict(resolve_ref(schema))
    for part in map(flatten_schema, flat.pop("allOf", [])):
        properties = part.get("properties", {}) | flat.get("properties", {})
        required = part.get("required", []) + flat.get("required", [])
        flat = part | flat | {"properties": properties, "required": required}
    return flat


def find_object_violations(value: Json, schema: Json, location: str) -> Iterator[str]:
    properties = schema.get("properties", {})
    additional = schema.get("additionalProperties", not properties)
    yield from (f"{location}.{key} is missing" for key in schema.get("required", []) if key not in value)
    for key, member in value.items():
        if key in properties or isinstance(additional, dict):
            yield from find_violations(member, properties.get(key, additional), f"{location}.{key}")
        elif not additional:
            yield f"{location}.{key} is not described"


def find_violations(value: Any, schema: Json, location: str = "response") -> Iterator[str]:
    """Yields each violation of `schema` by `value`. An undeclared field is a violation."""
    schema = flatten_schema(schema)
    if value is None:
        if "type" in schema and not schema.get("nullable"):
            yield f"{location} is null, but not nullable"
    elif "type" in schema and type(value) not in PYTHON_TYPES[schema["type"]]:
        yield f"{location} is {type(value).__name__}, not {schema['type']}"
    elif value not in schema.get("enum", [value]):
        yield f"{location} is {value!r}, which is not in its enum"
    elif isinstance(value, dict):
        yield from find_object_violations(value, schema, location)
    elif isinstance(value, list):
        for item in value:
            yield from find_violations(item, schema.get("items", {}), f"{location}[]")


def check_reply(method: str, url: str, reply: Reply) -> None:
    """Asserts that the status, the media type and every field of an API response are as described."""
    path = url.partition("?")[0]
    if not path.startswith(API) or method == "HEAD" or reply.status == 304:
        return
    if reply.status >= 400:
        response = load_spec()["components"]["responses"]["Error"]
    else:
        operation = find_operation(method, path)
        assert operation is not None, f"{method} {path} is not described"
        response = resolve_ref(operation["responses"][str(reply.status)])
    if "content" not in response:
        assert reply.body == b""
        return
    media_type = reply.headers.get_content_type()
    described = {name.partition(";")[0]: content for name, content in response["content"].items()}
    assert media_type in described, f"{method} {path} responds with {media_type}"
    if media_type == "application/json" and "Content-Encoding" not in reply.headers:
        found = sorted(set(find_violations(reply.json(), described[media_type].get("schema", {}))))
        assert not found, f"{method} {path} violates openapi.yaml: {'; '.join(found)}"
