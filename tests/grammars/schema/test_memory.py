import gc
import json
import weakref

from grammars.schema.references import References


def test_a_schemas_references_are_freed_once_it_is_compiled():
    schema = {"$defs": {"a": {"$anchor": "a"}}, "$ref": "#a"}
    references = References(schema, json.dumps(schema))
    references.follow("$ref", "#a", references.resolver, "#")
    watched = weakref.ref(references)
    del references
    gc.collect()
    assert watched() is None
