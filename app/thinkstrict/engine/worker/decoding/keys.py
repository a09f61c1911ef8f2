"""Remembers the keys of the JSON objects that are open, since no grammar can keep a made-up key from repeating."""

import copy


class OpenKeys:
    def __init__(self, text: bytes) -> None:
        self._open: list[list[bytes] | None] = []  # each object's keys, and None for an array
        self._string: bytearray | None = None
        self._escaped = self.at_key = False
        self.read(text)

    def read(self, data: bytes) -> None:
        for byte in data:
            if self._string is None:
                self._read_structure(byte)
            elif byte != ord('"') or self._escaped:
                self._string.append(byte)
                self._escaped = not self._escaped and byte == ord("\\")
            else:
                if self.at_key and (keys := self._open[-1]) is not None:
                    keys.append(bytes(self._string))
                self._string, self.at_key = None, False

    def copy(self) -> "OpenKeys":
        """For reading ahead. It knows where keys are, but not those that have passed."""
        other = copy.copy(self)
        other._open = [None if keys is None else [] for keys in self._open]
        other._string = copy.copy(self._string)
        return other

    def repeats(self) -> list[bytes]:
        """Each text that would finish the key being written as one that its object already has."""
        if self._string is None or not self.at_key:
            return []
        return [key[len(self._string) :] + b'"' for key in self._open[-1] or () if key.startswith(self._string)]

    def _read_structure(self, byte: int) -> None:
        if byte == ord('"'):
            self._string = bytearray()
        elif byte in b"{[":
            self._open.append([] if byte == ord("{") else None)
        elif byte in b"}]":
            del self._open[-1:]
        if byte in b"{[,}]":
            self.at_key = byte in b"{," and bool(self._open) and self._open[-1] is not None
