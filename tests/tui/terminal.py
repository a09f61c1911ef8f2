"""Runs the real command on a pseudo-terminal."""

import contextlib
import os
import pty
import select
import subprocess
import termios

from scripts.bootstrap.project import ROOT
from scripts.launch import COMMAND


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self.descriptor, self.output = process, descriptor, b""

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def read(self, patience):
        if ready := select.select([self.descriptor], [], [], patience)[0]:
            self.output += os.read(self.descriptor, 1 << 16)
        return bool(ready)

    def sees(self, text):
        """Reads up to and including this text."""
        while text.encode() not in self.output:
            assert self.read(300), self.output[-2000:]
        self.output = self.output.partition(text.encode())[2]

    def exit_status(self):
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while self.process.poll() is None:
                self.read(0.1)
        return self.process.wait(300)


@contextlib.contextmanager
def chat_command(home, *options, size=(80, 24), **variables):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, size[::-1])
    env = os.environ | {"THINKSTRICT_HOME": str(home), "TERM": "xterm-256color", "PYTHONUTF8": "1"} | variables
    env |= {"COLUMNS": str(size[0]), "LINES": str(size[1])}
    command = [*COMMAND, "chat", *map(str, options)]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=ROOT, env=env) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
