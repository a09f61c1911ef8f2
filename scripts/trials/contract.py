"""Runs schemathesis on the server's own OpenAPI document. Arguments, such as --max-examples 500, are passed to it.

python -m scripts.trials.contract
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.trials.subject import subject

_CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
_OPTIONS = ["--checks", _CHECKS, "--phases", "fuzzing", "--seed", "1", "--max-examples", "100"]
# Caps replies at two tokens. Without max_tokens, each of up to 64 choices could run until the context is full.
_HOOKS = """
import schemathesis

@schemathesis.hook
def before_call(context, case, kwargs):
    fields = case.body.get("input", case.body) if isinstance(case.body, dict) else None
    if isinstance(fields, dict):
        for name in ("max_tokens", "max_completion_tokens", "max_output_tokens"):
            value = fields.get(name)
            if (value is None and name == "max_tokens") or (type(value) is int and (value == -1 or value > 2)):
                fields[name] = 2
        if isinstance(fields.get("options"), dict):
            fields["options"].pop("num_predict", None)
"""


def main() -> int:
    with subject("--ctx", "1024") as server, tempfile.TemporaryDirectory() as folder:
        Path(folder, "hooks.py").write_text(_HOOKS)
        Path(folder, "schemathesis.toml").write_text('hooks = "hooks"\nrequest-timeout = 300\n')
        command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{server.url}/openapi.json"]
        ended = subprocess.run([*command, *_OPTIONS, "--suppress-health-check", "all", *sys.argv[1:]], cwd=folder)
        _, crashed, trace = server.log().partition("Traceback")
    print(crashed + trace[-5000:], end="")
    return ended.returncode or int(bool(crashed))


if __name__ == "__main__":
    sys.exit(main())
