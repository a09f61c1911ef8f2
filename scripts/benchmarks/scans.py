"""Asks thinkstrict and llama-server about the same scanned receipts, and compares their answers and times.

    python -m scripts.benchmarks scans ../shared/data/scans ../shared/data/documents.jsonl.xz RESULTS.jsonl

Both get the same model, projector, prompt and schema, at temperature 0, and take turns. They lay out JSON differently,
which changes a small model's values, so each scan is asked about again under one GBNF. They also spell forced text in
different tokens, so three short questions follow in which none is forced.
An interrupted run resumes from RESULTS.jsonl.
"""

import argparse
import io
import json
import sys
from pathlib import Path

import grammars
from scripts.benchmarks.harness.client import Json, Server, all_running
from scripts.benchmarks.harness.documents import read_sets, scores_of
from scripts.benchmarks.harness.peer import DEFAULTS, OURS, add_peer_option, both_commands
from scripts.benchmarks.harness.results import Results, table
from thinkstrict.documents.message import data_url, user_message
from thinkstrict.images import Image
from thinkstrict.models.catalog import load_catalog
from thinkstrict.models.projectors import projector_of
from thinkstrict.models.store import fetch

_MOST_TOKENS, _SHORT_TOKENS = 160, 16
_SHORT: dict[str, tuple[str, Json]] = {
    "shop": ("What is the name of the shop?", {}),
    "total": ("What is the total?", {"grammar": 'root ::= " "? [0-9]{1,5} [.,] [0-9]{2}'}),
    "date": ("What is the date?", {"grammar": 'root ::= " "? [0-9]{1,4} [/.-] [0-9]{1,2} [/.-] [0-9]{2,4}'}),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scans", type=Path, help="a folder of images, each named by its document's id")
    parser.add_argument("documents", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--model", default="smolvlm-256m", help="a name or a GGUF file")
    parser.add_argument("--png", action="store_true", help="send PNGs, since JPEG decoders differ in their pixels")
    add_peer_option(parser)


def run(options: argparse.Namespace) -> None:
    model = load_catalog().resolve(options.model)
    if not (projector := projector_of(model, path := fetch(model))):
        sys.exit(f"{model.name} has no projector")
    sets = (each for split in ("tune", "test") for each in read_sets(options.documents, split))
    documents = {document["id"]: document for each in sets for document in each}
    results = Results(options.results, {"model": model.name, "png": options.png}, "model or format")
    commands = zip((OURS, DEFAULTS), both_commands(options.peer, path, 1), strict=True)
    with all_running({label: [*command, "--mmproj", str(projector)] for label, command in commands}) as servers:
        for turn, scan in enumerate(sorted(options.scans.iterdir())):
            if all(each["id"] != scan.stem for each in results.all):
                order = list(servers)[:: -1 if turn % 2 else 1]
                image = _image(scan, as_png=options.png)
                results.add([_ask(servers[who], image, documents[scan.stem]) | {"who": who} for who in order])
    _report(results.all, documents)


def _image(scan: Path, *, as_png: bool) -> Image:
    image = Image(scan.read_bytes())
    if not as_png:
        return image
    image.pixels().save(file := io.BytesIO(), "PNG")
    return Image(file.getvalue())


def _ask(server: Server, image: Image, document: Json) -> Json:
    urls = [data_url(image)]
    shape = {"type": "json_schema", "json_schema": {"name": "answer", "schema": document["schema"]}}
    messages = [user_message(document["instruction"], urls, transcribed=False)]
    seconds, reply = server.timed("", messages=messages, response_format=shape, max_tokens=_MOST_TOKENS)
    gbnf = grammars.compile_schema(document["schema"]).gbnf
    again, same = server.timed("", messages=messages, grammar=gbnf, max_tokens=_MOST_TOKENS)
    tokens = reply["timings"]["prompt_n"] + reply["timings"]["cache_n"]
    texts = {"schema": reply["content"], "gbnf": same["content"]}
    for key, (question, fields) in _SHORT.items():
        _, short = server.timed(
            "", messages=[user_message(question, urls, transcribed=False)], max_tokens=_SHORT_TOKENS, **fields
        )
        texts[key] = short["content"].strip()
    return {"id": document["id"], "seconds": seconds, "again": again, "tokens": tokens} | texts


def _valid(answer: str) -> str | None:
    try:
        json.loads(answer)
    except ValueError:
        return None
    return answer


def _agree(one: str, other: str, schema: Json) -> bool:
    if not _valid(one):
        return not _valid(other)
    return all(each.is_right for each in scores_of({"schema": schema, "expected": json.loads(one)}, _valid(other)))


def _report(results: list[Json], documents: dict[str, Json]) -> None:
    by_server = {who: [each for each in results if each["who"] == who] for who in (OURS, DEFAULTS)}
    lines = []
    for who, own in by_server.items():
        valid = sum(bool(_valid(each["schema"])) for each in own)
        right = [score.is_right for each in own for score in scores_of(documents[each["id"]], _valid(each["schema"]))]
        sums = (f"{sum(each[key] for each in own):.1f}" for key in ("seconds", "again"))
        lines.append([who, valid, f"{sum(right)} of {len(right)}", *sums])
    print(table(["", "valid answers", "right fields", "seconds", "asked again, seconds"], lines))
    pairs = list(zip(*by_server.values(), strict=True))
    print(f"\nOf {len(pairs)} scans, thinkstrict was sooner on {sum(a['seconds'] < b['seconds'] for a, b in pairs)}.")
    for key in ("tokens", *_SHORT, "gbnf"):
        print(f"The same {key}: {sum(a[key] == b[key] for a, b in pairs)}.")
    same = sum(_agree(a["schema"], b["schema"], documents[a["id"]]["schema"]) for a, b in pairs)
    print(f"The same schema: {same}.")
