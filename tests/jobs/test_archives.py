import gzip
import io
import shutil
import tarfile
import zipfile

import pytest

from measurements.errors import InputError
from measurements.jobs import archives
from tests.support.logs import read, write_spans, write_trial


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_reads_as_its_folder_does(tmp_path, kind):
    write_trial(tmp_path / "job", "a")
    write_trial(tmp_path / "job", "b").write_text("{")
    archive = (tmp_path / shutil.make_archive(tmp_path / "packed", kind, tmp_path, "job")).rename(
        tmp_path / "log"
    )
    rollouts, [skipped] = read(archive)
    assert rollouts == read(tmp_path / "job")[0]
    assert skipped.startswith(f"{archive}/job/b/result.json: ")


def test_one_compressed_file(tmp_path):
    plain = write_spans(tmp_path / "log.csv", "a,exec,0,1")
    (packed := tmp_path / "log.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert read(packed) == read(plain)


def pack(path, entries):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in entries.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name, content in entries.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return path


@pytest.mark.parametrize("suffix", [".zip", ".tgz"])
@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{tmp_path}/escaped"])
def test_an_entry_outside_the_folder_refuses_the_whole_archive(tmp_path, suffix, name):
    good = write_spans(tmp_path / "log.csv", "a,exec,0,1")
    archive = pack(
        tmp_path / f"log{suffix}", {"log.csv": good.read_bytes(), name.format(tmp_path=tmp_path): b"x"}
    )
    with pytest.raises(InputError, match="outside its folder"):
        read(good, archive)
    assert not (tmp_path / "escaped").exists()


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    (tmp_path / "job").mkdir()
    (tmp_path / "job/link.csv").symlink_to(write_spans(tmp_path / "outside.csv", "a,exec,0,1"))
    with pytest.raises(InputError, match="does not know this format"):
        read(tmp_path / shutil.make_archive(tmp_path / "job", "tar", tmp_path / "job"))


@pytest.mark.parametrize("name", ["log.zip", "log.tgz", "log.gz", "eval.zip"])
def test_an_archive_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1_000_000)
    monkeypatch.setattr("measurements.jobs.readers.inspect._MOST_TIMES_LARGER", archives.MOST_TIMES_LARGER)
    zeros, path = bytes(3_000_000), tmp_path / name
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(zeros))
    else:
        pack(path, {"header.json" if name == "eval.zip" else "a": zeros})
    with pytest.raises(InputError, match="unpacks to more than 1 MB"):
        read(path)


def test_too_many_entries_and_a_cut_archive_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MOST_ENTRIES", 2)
    with pytest.raises(InputError, match="limit of 2 entries"):
        read(pack(tmp_path / "many.zip", dict.fromkeys("abc", b"")))
    cut = pack(tmp_path / "cut.tgz", {"a": bytes(range(256)) * 400})
    cut.write_bytes(cut.read_bytes()[:-200])
    with pytest.raises(InputError, match="cannot be unpacked"):
        read(cut)
