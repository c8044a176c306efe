import bz2
import gzip
import io
import lzma
import sys
from pathlib import Path

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairsteer.errors import InputError
from fairsteer.textfile import open_text, read_text

TEXT = "domains:\n  física: {share: 34}  # “Müller”, €5\n"


def zstd(data):
    return pyarrow.compress(data, "zstd", asbytes=True)


def streamed(path):
    with open_text(path) as text:
        return text.read()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "file"

    def save(data):
        path.write_bytes(data)
        return path

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress, zstd])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_same_text_however_it_was_saved(saved, pack, encoding, line_end):
    path = saved(pack(TEXT.replace("\n", line_end).encode(encoding)))
    assert streamed(path) == read_text(path, 1000) == TEXT


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
def test_valid_utf8_is_never_taken_for_something_else(saved, text):
    assert read_text(saved(f"x: {text}".encode()), 10_000) == f"x: {text}"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", range(4))
def test_character_across_the_end_of_the_sample(saved, encoding, shift):
    text = "x" * shift + "é|\U0001f600\n" * 20_001
    assert streamed(saved(text.encode(encoding))) == text


def test_latin1_bytes_that_windows_does_not_define(saved):
    assert streamed(saved(b"caf\xe9 \x81\n")) == "café \x81\n"


def test_latin1_late_in_a_big_file(saved):
    text = "é|fit\n" * 30_000
    assert streamed(saved(text.encode() + b"a\xffb\nlast\n")) == text + "aÿb\nlast\n"


def test_standard_input_is_read_and_left_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TEXT.encode()))))
    assert streamed(Path("-")) == TEXT
    assert not sys.stdin.closed


def test_limit_counts_unpacked_bytes(saved):
    path = saved(gzip.compress(b"x" * 5000))
    assert len(read_text(path, 5000)) == 5000
    with pytest.raises(InputError, match="limit of 4,999 bytes"):
        read_text(path, 4999)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
@pytest.mark.parametrize("lines", [10, 50_000])
def test_archive_cut_short(saved, pack, lines):
    with pytest.raises(InputError, match="file: damaged or cut short"):
        streamed(saved(pack(b"some text\n" * lines)[:-6]))


def test_what_is_no_text_file(saved, tmp_path):
    for path, message in [
        (tmp_path / "absent", "absent: no such file"),
        (tmp_path, "is a folder"),
        (tmp_path / ("x" * 300), "cannot be opened"),
        (saved(b"\x7fELF\x02\x01\x01\0\0\0" + bytes(range(256))), "binary"),
    ]:
        with pytest.raises(InputError, match=message):
            streamed(path)


def test_permission_denied(saved, monkeypatch):
    path = saved(b"x")

    def refuse(*_):
        raise PermissionError  # file modes would not stop root, who runs the tests in CI

    monkeypatch.setattr(Path, "open", refuse)
    with pytest.raises(InputError, match="permission denied"):
        read_text(path, 10)


def test_callers_own_errors_pass_through(saved):
    with pytest.raises(BrokenPipeError), open_text(saved(b"x")):
        raise BrokenPipeError
