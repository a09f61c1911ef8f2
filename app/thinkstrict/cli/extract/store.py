"""Keeps one line for each file. New lines are appended as they come, and the file is put in order when a run ends."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from thinkstrict.cli.batch.line import as_line
from thinkstrict.cli.batch.output import Output, replacing
from thinkstrict.cli.batch.tally import Tally
from thinkstrict.cli.extract.folders import digest
from thinkstrict.cli.terminal import say
from thinkstrict.documents import exact
from thinkstrict.documents.document import DocumentError
from thinkstrict.documents.reading import kind_of, read_bytes

Content = tuple[str | None, str | None]  # a file's digest, and the kind that it is read as


class _Stored(NamedTuple):
    offset: int
    content: Content
    has_reply: bool  # a file that never reached the model is tried again


class Store:
    def __init__(self, output: Output, job: str) -> None:
        self._output, self._job = output, job

    def resume(self, files: dict[str, str], tally: Tally) -> Iterator[tuple[int, str, Path]]:
        """Counts the files whose content has an answer, under any name. Returns the rest, with their numbers."""
        answered = {each.content: each.offset for _, each in self._lines() if each.has_reply}
        stored, done = dict(self._lines()), set()
        for name, path in files.items() if answered else ():
            try:
                content = (digest(read_bytes(Path(path))), kind_of(name))
            except DocumentError:
                continue
            if content in answered:
                is_own = name in stored and stored[name].content == content and stored[name].has_reply
                with self._open() as lines:
                    line = _line_at(lines, stored[name].offset if is_own else answered[content])
                if not is_own:
                    self._output.write(as_line(exact.dumps(_renamed(line, name))))
                tally.add("error" in line, line["thinkstrict"])
                done.add(name)
        return ((number, name, Path(files[name])) for number, name in enumerate(files, 1) if name not in done)

    def tidy(self, files: dict[str, str]) -> None:
        """Sorts the lines and keeps each file's last. That of a file which is gone stays, unless the file was moved."""
        if not (self._output.is_resumable and self._output.path):
            return
        stored = dict(self._lines())
        present = {each.content for name, each in stored.items() if name in files}
        names = sorted(name for name, each in stored.items() if name in files or _is_kept(each, present))
        if earlier := sum(name not in files for name in names):
            say(f"note: {earlier:,} of the rows are of files from earlier runs, which were not given now")
        with replacing(self._output.path) as draft, self._open() as lines, draft.open("w", encoding="utf-8") as out:
            for number, name in enumerate(names, 1):
                out.write(as_line(exact.dumps(_line_at(lines, stored[name].offset) | {"row": number})))

    def _open(self) -> IO[bytes]:
        assert self._output.path
        return self._output.path.open("rb")

    def _lines(self) -> Iterator[tuple[str, _Stored]]:
        def check(fields: Any) -> str | None:
            is_own = isinstance(fields["input"], dict) and fields["input"].keys() == {"file", "sha256"}
            return None if is_own else "this is a line of batch, and not of extract"

        for offset, fields in self._output.stored(self._job, check):
            name = fields["input"]["file"]
            yield name, _Stored(offset, (fields["input"]["sha256"], kind_of(name)), bool(fields["thinkstrict"]))


def _is_kept(stored: _Stored, present: set[Content]) -> bool:
    return stored.has_reply and stored.content not in present


def _line_at(lines: IO[bytes], offset: int) -> Any:
    lines.seek(offset)
    return exact.loads(lines.readline())


def _renamed(line: Any, name: str) -> Any:
    evidence = (each["evidence"] for each in line["thinkstrict"].get("fields", {}).values())
    for each in (line["input"], *filter(None, evidence)):
        each["file"] = name
    return line
