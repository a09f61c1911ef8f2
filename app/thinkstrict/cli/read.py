"""The read command."""

from pathlib import Path
from typing import Annotated

import typer

from thinkstrict.cli.errors import CommandError
from thinkstrict.cli.terminal import quiet_ending, say, show


def read(
    file: Annotated[str, typer.Argument(help="A document, a scan or a photo.", show_default=False)],
    encoding: Annotated[str, typer.Option(help="Of a text file, such as cp1252 or utf-16.", metavar="NAME")] = "utf-8",
) -> None:
    """Print the text that the model is given for a file. Notes go to stderr."""
    with quiet_ending():
        from thinkstrict.documents import isolated
        from thinkstrict.documents.attaching import Attached
        from thinkstrict.documents.document import DocumentError
        from thinkstrict.documents.reading import TEXT, codec, kind_of, read_bytes

        try:
            document = isolated.read(read_bytes(Path(file)), kind_of(file) or TEXT, codec(encoding))
        except DocumentError as error:
            advice = ", or give --encoding" if str(error).endswith("UTF-8") else ""
            raise CommandError(f"{file} {error}{advice}") from None
        if not (attached := Attached(document)).is_transcribed:
            raise CommandError(f"{file} {attached.lack_of_text}")
        show(document.text.removesuffix("\n") + "\n")
        for each in document.unread:
            say(f"not read: {each}")
        for note in document.notes:
            say(f"note: {note}")
