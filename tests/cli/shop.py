"""The schema and the scripted model that the commands' tests share."""

import json
import os
import subprocess

from scripts.bootstrap.project import ROOT
from scripts.launch import COMMAND
from tests.scripted import Continues

ITEM = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}


def repeats_the_question(words, tokens, slot):
    """Answers with the question's last line, as an ITEM if it was shown a schema."""
    prompt = b"".join(words.pieces[token] for token in tokens).partition(b"<|im_start|>assistant")[0].decode()
    said = prompt.removesuffix("<|im_end|>\n").partition("\n\nWrite only the option")[0].rpartition("\n")[2]
    answer = json.dumps({"item": said}, ensure_ascii=False) if "JSON" in prompt else said
    answer = json.dumps(said) if "one of these JSON strings" in prompt else answer
    return Continues(f"<think>\nHm.\n</think>\n\n{answer}", answer)(words, tokens, slot)


def start(*arguments, **streams):
    """The command as a process of its own."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([*COMMAND, *map(str, arguments)], env=os.environ | {"PYTHONPATH": str(ROOT)}, **streams)


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]
