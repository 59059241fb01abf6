from tests.support.archives import add_layers, file, tar
from tests.support.probing import folder_commands, site_in
from workers.drivers.reference.namespaces.driver import key_of
from workers.images.store import DEFAULT_LINK
from workers.probes.assignments import RemoveLeftovers
from workers.probes.backend.bench import BackendSpec, Bench
from workers.probes.events import BackendChecked, Swept
from workers.probes.timing.halt import Halt


def store_user(folder):
    options = folder_commands(folder / "sandboxes")
    options["start"] += " {image}"
    return BackendSpec("mine", "command", options, site_in(folder))


def test_the_sweep_after_a_killed_update_frees_the_library_and_eagers_disk(tmp_path, empty_library):
    site, told = site_in(tmp_path), []
    image = add_layers(empty_library, tar(file("base")))
    changed = empty_library.with_changed_top_layer(image, "token")
    kept, stale = (site.folder / "layers" / key_of(each.layers[0]) for each in (image, changed))
    for unpacked in (kept, stale):
        unpacked.mkdir(parents=True)
    RemoveLeftovers([BackendSpec("eager", "eager", {}, site)]).perform(told.append, Halt())
    assert told == [Swept({})]
    assert (kept.exists(), stale.exists()) == (True, False)
    assert [empty_library.blob_path(each.digest).exists() for each in (image, changed)] == [True, False]


def test_a_run_ends_by_removing_the_blobs_that_it_left(tmp_path, empty_library):
    image = add_layers(empty_library, tar(file("base")))
    with Bench(DEFAULT_LINK, lambda event: None, Halt()) as bench:
        bench.set_up([store_user(tmp_path)], [image.name])
        assert bench.store.alive
        changed = empty_library.with_changed_top_layer(image, "token")
    assert [empty_library.blob_path(each.digest).exists() for each in (image, changed)] == [True, False]


def test_an_unknown_image_is_not_said_to_be_built(tmp_path):
    told = []
    with Bench(DEFAULT_LINK, told.append, Halt()) as bench:
        bench.set_up([store_user(tmp_path)], ["absent"])
    assert [type(event) for event in told] == [BackendChecked, Swept]
    assert "no image is called 'absent'" in told[0].problem
