"""The batch command."""

from typing import Annotated

import typer

from thinkstrict.cli import options
from thinkstrict.cli.asking import Asking, with_shared_options


@with_shared_options
def batch(
    asking: Asking,
    file: Annotated[str, typer.Argument(help="JSON Lines, CSV or .xlsx, or - for standard input.")],
    prompt: Annotated[str, typer.Option(help="Filled from each row, as in 'Classify: {text}'.", metavar="TEXT")],
    output: options.Output = None,
    parallel: options.Parallel = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Answer each row of a file, as lines of JSON or as a table."""
    from thinkstrict.cli.batch.job import Job
    from thinkstrict.cli.batch.output import open_output, resume
    from thinkstrict.cli.batch.source import open_source
    from thinkstrict.cli.batch.tally import Tally
    from thinkstrict.cli.batch.template import Template

    target, question = asking.read()
    with open_source(file, encoding, Template(prompt)) as source, open_output(output) as out:
        job, rows, tally = Job(prompt, question, target, parallel), source.rows(), Tally(source.count)
        resume(out, job.id, rows, tally)
        try:
            job.run(lambda asker: asker.outcomes(rows), out, tally)
        finally:
            out.write_table(question)
    tally.conclude()
