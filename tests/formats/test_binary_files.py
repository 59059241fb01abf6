"""A file that is not text is called what it is, on the command line and by the API."""

import bz2
import gzip
import lzma
import zlib

import pytest
from django.core.management import call_command

from measurements.errors import InputError
from measurements.models import Run
from tests.support.archives import tar_of, zip_of
from tests.support.csv_files import read, samples_in
from tests.support.submitting import with_token
from workers.images.archive import zstd

CSV = b"backend,metric,duration_ms\na,startup,1.5\n"
# Where Python cannot write a kind, the start of such a file stands for it.
FILES = {
    "compressed with gzip; decompress it first": gzip.compress(CSV),
    "compressed with bzip2": bz2.compress(CSV, 1),
    "compressed with xz": lzma.compress(CSV),
    "compressed with LZMA": lzma.compress(CSV, lzma.FORMAT_ALONE),
    "compressed with zstd": zstd.compress(CSV),
    "compressed with zlib": zlib.compress(CSV),
    "compressed with LZ4": bytes.fromhex("04224d186440a7"),
    "a zip archive; extract the file from it first": zip_of({"samples.csv": CSV}),
    "a tar archive": tar_of({"samples.csv": CSV}),
    "a 7z archive": bytes.fromhex("377abcaf271c0004"),
    "a RAR archive": bytes.fromhex("526172211a070100"),
    "an Excel workbook .*; save the sheet as": zip_of({"[Content_Types].xml": b"", "xl/workbook.xml": b""}),
    "an OpenDocument spreadsheet": zip_of({"mimetype": b"application/vnd.oasis.opendocument.spreadsheet"}),
    "a Parquet file; export its table as CSV": b"PAR1\x15\x04\x15\x10",
}


@pytest.mark.parametrize("kind", FILES)
def test_the_kind_of_file_and_what_to_do_are_named(kind):
    with pytest.raises(InputError, match=f"^this is {kind}"):
        read(FILES[kind])


@pytest.mark.parametrize("content", [b"\x1b\x28\0\xf8", b"\x1b\x28\xf8"])
def test_a_file_with_no_signature_may_be_compressed_too(content):
    with pytest.raises(InputError, match="decompress it if it is compressed"):
        read(content)


@pytest.mark.parametrize("title", [b"PK timings", b"BZh9", b"PAR1", b"x" * 257 + b"ustar"])
def test_text_that_starts_like_a_signature_is_read(title):
    assert samples_in(title + b"\n" + CSV) == samples_in(CSV)


def test_the_command_names_the_kind(db, tmp_path):
    (tmp_path / "samples.csv.gz").write_bytes(gzip.compress(CSV))

    with pytest.raises(
        InputError, match=r"samples\.csv\.gz: this is compressed with gzip; decompress it first$"
    ):
        call_command("import", tmp_path / "samples.csv.gz")


def test_the_api_names_the_kind(db):
    body = gzip.compress(read(CSV)[0].model_dump_json().encode())

    reply = with_token().post(
        "/api/v1/uploads", body, "application/json", headers={"Content-Encoding": "gzip"}
    )

    assert (reply.status_code, reply.json()["detail"]) == (
        422,
        "this is compressed with gzip; decompress it first",
    )
    assert not Run.objects.exists()
