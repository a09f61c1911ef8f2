"""The reading processes that this test process has started."""

import contextlib

import psutil

from scripts.benchmarks.harness.files import as_pdf
from tests.servers import eventually
from thinkstrict.documents import isolated
from thinkstrict.documents.reading import PDF


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def readers():
    living = [each for each in psutil.Process().children() if not has_ended(each)]
    return [each for each in living if "thinkstrict.documents.reading_process" in each.cmdline()]


def only_reader():
    """The one that takes the next file. If there are two, both are killed, which the next file must survive."""
    if len(others := readers()) > 1:
        for each in others:
            each.kill()
        eventually(lambda: all(map(has_ended, others)))
    isolated.read(as_pdf("Ada"), PDF)
    (reader,) = readers()
    return reader


@contextlib.contextmanager
def suspended_reader():
    """Meanwhile, the next file that is read is as slow as can be."""
    (reader := only_reader()).suspend()
    try:
        yield reader
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            reader.resume()
