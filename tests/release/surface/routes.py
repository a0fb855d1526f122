"""The HTTP routes, from /openapi.json, without the names and prose that no client depends on."""

import re

_LIMITS = {
    "at_most": ("maximum", "exclusiveMaximum", "maxLength", "maxItems"),
    "at_least": ("minimum", "exclusiveMinimum", "minLength", "minItems"),
}


def read_routes(openapi):
    schemas = openapi["components"]["schemas"]
    return {
        f"{method.upper()} {re.sub('{[^}]*}', '{}', path)}": _route(route, schemas)
        for path, methods in openapi["paths"].items()
        for method, route in methods.items()
    }


def _route(route, schemas):
    parameters = {
        f"{one['in']} {one['name']}": one
        for one in route.get("parameters", [])
        if one["in"] != "path"
    }
    body = route.get("requestBody", {})
    described = {
        "parameters": {name: _input(one["schema"], schemas) for name, one in parameters.items()},
        "demands": [
            name for name, one in (parameters | {"body": body}).items() if one.get("required")
        ],
        "statuses": {"choices": list(route["responses"])},
        "answer": next(
            _output(_schema_of(answer), schemas)
            for status, answer in route["responses"].items()
            if status.startswith("2")
        ),
    }
    return described | ({"body": _input(_schema_of(body), schemas)} if body else {})


def _schema_of(message):
    return message.get("content", {}).get("application/json", {}).get("schema", {})


def _alternatives(schema, schemas):
    schema = {} if schema is True else schema
    if "$ref" in schema:
        return _alternatives(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    return [one for inner in schema.get("anyOf", []) for one in _alternatives(inner, schemas)] or [
        schema
    ]


def _input(schema, schemas):
    alternatives = _alternatives(schema, schemas)
    main = alternatives[0]
    # An enumeration's values, else the types.
    choices = [choice for one in alternatives for choice in one.get("enum", [one.get("type")])]
    described = {"choices": choices, "default": schema.get("default")}
    for name, keywords in _LIMITS.items():
        described[name] = next((main[word] for word in keywords if word in main), None)
    if "properties" in main:
        described["fields"] = {n: _input(one, schemas) for n, one in main["properties"].items()}
        described["demands"] = main.get("required", [])
    return described


def _output(schema, schemas):
    main = _alternatives(schema, schemas)[0]
    if "properties" in main:
        return {name: _output(one, schemas) for name, one in main["properties"].items()}
    if inner := main.get("items") or main.get("additionalProperties"):
        return {"[]": _output(inner, schemas)}
    return {"choices": main["enum"]} if "enum" in main else main.get("type")
