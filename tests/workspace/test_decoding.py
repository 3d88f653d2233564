import subprocess
import sys

import pytest

from handoff_ledger.decoding import decode, is_binary

SHORT = ["", "a", "é", "€", "£5", "ok ✓", "```sql", "目的：", "🎉🎉", "\x1b[32mok\x1b[0m é", "# coding: cp1252 é"]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_exactly_however_short_or_odd(codec):
    assert [decode(text.encode(codec)) for text in SHORT] == [(text, None) for text in SHORT]


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["Next: go\n", "## Next\ncafé\n", "# 引き継ぎ\n## 次回\n- 修正する\n"])
def test_utf16_needs_no_byte_order_mark(text, codec):
    assert decode(text.encode(codec)) == (text, None)


@pytest.mark.parametrize("text", ["é", "€", "¿Qué?", "½ ± 2°", "naïve – “so”"])
def test_windows_1252_is_read_with_a_warning(text):
    assert decode(text.encode("cp1252")) == (text, "The file is not UTF-8 and was read as Windows-1252.")


def test_bytes_that_fit_no_encoding_are_read_as_damaged_utf8():
    text, warning = decode("# 引き継ぎ\n次".encode()[:-1])
    assert text == "# 引き継ぎ\n\ufffd" and "not valid UTF-8" in warning


def test_utf8_with_a_stray_windows_1252_byte_is_never_misread_in_silence():
    text, warning = decode("café – open ".encode() + b"\xe9")
    assert text == "café – open \ufffd" and "not valid UTF-8" in warning


@pytest.mark.parametrize("data", [bytes(range(256)), bytes(100), b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\0"])
def test_a_binary_file_is_not_taken_for_utf16(data):
    assert is_binary(decode(data).text)


def test_stdin_takes_utf16_and_refuses_what_it_could_misread(root, claude):
    def claim(data):
        command = [sys.executable, "-m", "handoff_ledger", "--as", "claude", "claim", "-"]
        return subprocess.run(command, input=data, cwd=root, capture_output=True)

    recorded = claim("café ✓\r\n".encode("utf-16")).stdout.decode().strip()
    assert claude.show(recorded)["text"] == "café ✓"
    assert b"not UTF-8" in claim("café".encode("cp1252")).stderr
