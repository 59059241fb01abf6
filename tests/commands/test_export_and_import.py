import subprocess

import pytest
from django.core.management import call_command

from measurements.errors import FieldErrors
from measurements.models import Run
from measurements.samples import Case, Sample, Status
from tests.support.csv_files import exported, rows_of
from tests.support.factories import EVERY_CASE, KNOWN, Fake, make_run, samples_of, store_series
from tests.support.installation import ENVTAX

pytestmark = pytest.mark.django_db


def test_export_writes_every_run_unless_one_is_named(capsysbinary):
    first, second = make_run(["eager"], rounds=1), make_run(["docker"], rounds=1)

    call_command("export")
    everything = capsysbinary.readouterr().out
    call_command("export", "--run", second.short_id, "--summary", "--bom")
    one = capsysbinary.readouterr().out

    assert everything.startswith(b"run,")
    assert {row["run"] for row in rows_of(everything)} == {str(first.id), str(second.id)}
    assert one == b"\xef\xbb\xbf" + exported(summary=True, run=second.id)


def test_a_bad_file_does_not_stop_the_good_ones(tmp_path, capsys):
    bad, absent, good = (tmp_path / name for name in ("bad", "absent", "good"))
    bad.write_text("backend,metric,duration_ms\na,exec,1\na,exec,-1\n")
    good.write_text("backend,metric,duration_ms\na,exec,1\n")

    with pytest.raises(FieldErrors, match=r"bad: line 3: .*absent: No such file") as refused:
        call_command("import", bad, absent, good, good, "--credit", "us")

    assert len(refused.value.by_field) == 2
    run = Run.objects.get(credit="us")
    expected = f"{good}: stored as run {run.id} {good}: already stored as run {run.id}"
    assert capsys.readouterr().out.split() == expected.split()
    assert Run.objects.count() == 1


def test_sqlite_and_postgresql_export_the_same_bytes(installation, deployment):
    flaky = Fake(failure_rate=0.3, error='=µ, "quoted"\r\n\\.')
    run = make_run({"process": KNOWN["process"], "沙箱": flaky}, EVERY_CASE, rounds=3, origin="imported")
    numbers = [0, 1, 1e-7, 0.0001, 0.1 + 0.2, 1 / 3, 123456789012.5, 1e12, 5e-324]
    below_zero = Sample(0, "verify", Status.OK, 1, reward=-0.5, late_ms=-1e-5)
    store_series(run, "numbers", Case("warm"), [*samples_of(numbers), below_zero])
    content, summary = exported(), exported(summary=True)

    def envtax(each, *arguments, **options):
        return subprocess.check_output([ENVTAX, *arguments], env=each.environment, **options)

    for each in (installation, deployment):
        envtax(each, "import", "/dev/stdin", input=content)
        assert envtax(each, "export") == content
        assert envtax(each, "export", "--summary") == summary

    with subprocess.Popen(
        [ENVTAX, "export"], env=deployment.environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as cut_short:
        cut_short.stdout.readline()
        cut_short.stdout.close()
        assert (cut_short.stderr.read(), cut_short.wait()) == (b"", 0)
