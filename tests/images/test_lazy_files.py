import errno
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.sandboxes import skip_unless_available
from workers.host.requirements import require_fuse
from workers.images.lazy_files import LazyFiles
from workers.images.store import Store
from workers.images.store_client import CHUNK_BYTES, Blob, StoreClient

CONTENT = random.Random(1).randbytes(8 * CHUNK_BYTES + 123)


@pytest.fixture
def blob(empty_library):
    return Blob(empty_library.blobs.add_bytes(CONTENT), len(CONTENT))


@pytest.fixture
def files(own_store, tmp_path):
    skip_unless_available(require_fuse)
    with closing(LazyFiles(own_store.address, tmp_path)) as files:
        yield files


def read(path, offset):
    with path.open("rb", buffering=0) as file:
        file.seek(offset)
        return file.read(100)


def test_another_program_reads_the_whole_blob(files, blob):
    assert subprocess.check_output(["cat", files.path(*blob)]) == CONTENT


def test_a_chunk_is_fetched_when_touched_and_again_only_after_the_cache_is_dropped(files, blob, own_store):
    offset = 3 * CHUNK_BYTES + 5
    assert files.path(*blob).stat().st_size == len(CONTENT)
    assert own_store.bytes_served() == 0
    for _ in range(2):
        assert read(files.path(*blob), offset) == CONTENT[offset : offset + 100]
        assert own_store.bytes_served() == CHUNK_BYTES
    files.drop_cache()
    read(files.path(*blob), offset)
    assert own_store.bytes_served() == 2 * CHUNK_BYTES


def test_reading_ahead_fetches_what_follows_once_and_stops_at_the_end(blob, own_store, tmp_path):
    skip_unless_available(require_fuse)
    from workers.images.lazy_server import LazyBlob  # importing it loads libfuse

    lazy = LazyBlob(StoreClient(own_store.address), blob, CHUNK_BYTES, tmp_path)
    with ThreadPoolExecutor() as background:
        for offset in (5, 5, 7 * CHUNK_BYTES, len(CONTENT) - 1):
            lazy.fetch_after(offset, 2 * CHUNK_BYTES, background)
    assert own_store.bytes_served() == 2 * CHUNK_BYTES + 123
    assert lazy.read(CHUNK_BYTES, 2 * CHUNK_BYTES) == CONTENT[CHUNK_BYTES : 3 * CHUNK_BYTES]
    assert own_store.bytes_served() == 2 * CHUNK_BYTES + 123


def test_connecting_ahead_fetches_nothing(blob, own_store):
    client = StoreClient(own_store.address)
    client.connect()
    assert own_store.bytes_served() == 0
    assert client.read(blob.digest) == CONTENT


def test_overlapping_readers_share_each_fetch(blob, own_store, tmp_path):
    skip_unless_available(require_fuse)
    from workers.images.lazy_server import LazyBlob  # importing it loads libfuse

    lazy = LazyBlob(StoreClient(own_store.address), blob, CHUNK_BYTES, tmp_path)
    offsets = list(range(0, len(CONTENT), 50_000))
    random.Random(2).shuffle(offsets)
    with ThreadPoolExecutor(16) as pool:
        parts = list(pool.map(lambda offset: lazy.read(offset, 600_000), offsets))
    assert parts == [CONTENT[offset : offset + 600_000] for offset in offsets]
    assert own_store.bytes_served() == len(CONTENT)


def test_a_dead_store_gives_an_error_but_fetched_chunks_still_read(empty_library, blob, tmp_path):
    skip_unless_available(require_fuse)
    with Store(empty_library.folder) as store:
        files = LazyFiles(store.address, tmp_path)
        read(files.path(*blob), 0)
    with closing(files):
        assert read(files.path(*blob), 200_000) == CONTENT[200_000:200_100]
        with pytest.raises(OSError) as failure:
            read(files.path(*blob), 5 * CHUNK_BYTES)
    assert failure.value.errno == errno.EIO


def test_a_blob_that_the_store_lacks_gives_an_error_and_never_zeros(files):
    with pytest.raises(OSError) as failure:
        read(files.path(f"sha256:{'0' * 64}", 1000), 0)
    assert failure.value.errno == errno.EIO
