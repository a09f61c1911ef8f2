import sys

from scripts.benchmarks.harness.files import as_mail, as_pdf


def test_the_text_goes_to_stdout_and_what_was_not_read_to_stderr(thinkstrict, folder):
    (folder / "a.eml").write_bytes(as_mail("Hi", attachments={"a.pdf": as_pdf("For Ada"), "b.pdf": b"%PDF-1.7"}))
    ended = thinkstrict("read", "a.eml")
    assert ended.returncode == 0 and "For Ada" in ended.stdout and "damaged" not in ended.stdout
    assert "b.pdf" in ended.stderr and "is damaged" in ended.stderr


def test_a_pipe_gets_the_text_as_it_is_and_a_terminal_gets_no_escape_code(thinkstrict, folder, monkeypatch):
    (folder / "a.txt").write_text("\x1b[2JAda\n")
    assert thinkstrict("read", "a.txt").stdout == "\x1b[2JAda\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert thinkstrict("read", "a.txt").stdout == "\\u001b[2JAda\n"


def test_a_file_that_cannot_be_read_is_one_line_that_says_why(thinkstrict, folder):
    (folder / "a.txt").write_bytes("Café".encode("cp1252"))
    ended = thinkstrict("read", "a.txt")
    assert (ended.returncode, ended.stdout) == (1, "") and ended.stderr.endswith(", or give --encoding\n")
    assert thinkstrict("read", "a.txt", "--encoding", "cp1252").stdout == "Café\n"
    assert thinkstrict("read", "b.pdf").stderr == "thinkstrict: b.pdf can't be read: No such file or directory\n"
