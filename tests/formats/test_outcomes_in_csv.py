"""A success stays a success and a failure a failure, however the file's author spelled them."""

import csv
import io

import pandas
import pytest

from measurements.errors import InputError
from measurements.models import Series
from measurements.samples import Case, Sample, Status
from tests.support.csv_files import exported, read, rows_of, samples_in, store
from tests.support.factories import CONDITIONS, make_run, store_series

NO_ERROR = ["NA", "None", "null", "nan", "False", "0", "-", "NULL", "#N/A", "<NA>", "FALSE", "0.0", " none "]
GAPS = ["NA", "NaN", "nan", "None", "null", "NULL", "#N/A", "<NA>", "N/A", "\\N", "-"]
OK, FAILED, TIMEOUT = Status


def table(columns, *rows):
    """Each row follows a backend and a metric."""
    return "\n".join([f"backend,metric,{columns}", *(f"a,startup,{row}" for row in rows)])


def outcomes(content):
    return [(each.status, each.duration_ms, each.error) for each in samples_in(content)]


@pytest.mark.parametrize("column", ["error", "error_message", "warm_up_error"])
@pytest.mark.parametrize("word", NO_ERROR)
def test_a_word_for_no_error_is_no_error(column, word):
    assert samples_in(table(f"duration_ms,{column}", f"412,{word}")) == [
        Sample(0, "startup", duration_ms=412)
    ]


def test_a_stated_failure_keeps_any_cause():
    content = table("duration_ms,error,status", "1,None,ok", "NA,None,failed", "412,5,timeout", "2,NA,NA")

    assert outcomes(content) == [(OK, 1, ""), (FAILED, None, "None"), (TIMEOUT, None, "5"), (OK, 2, "")]


@pytest.mark.parametrize("word", GAPS)
def test_a_word_for_a_gap_is_a_gap_in_any_column(word):
    columns = "scenario,concurrency,variant,round,started_at,lost_ms,reward,exit_code,trial_image,host,cores"
    columns += ",run_date,credit,family,remote,treatments,not_supported,status"

    def with_gaps(gap):
        return table(
            f"duration_ms,error,{columns}", *(row + f",{gap}" * 18 for row in ("1.5,", f"{gap},boom"))
        )

    assert read(with_gaps(word)) == read(with_gaps(""))


def test_a_name_is_not_a_gap():
    [document] = read("backend,metric,duration_ms,variant\nnull,exec,1,none\n")

    assert [(each.name, each.series[0].variant) for each in document.participants] == [("null", "none")]


@pytest.mark.parametrize(
    ("column", "good", "bad", "outcome"),
    [
        ("success", "True", "False", (FAILED, None, "")),
        ("Succeeded?", "1.0", "0.0", (FAILED, None, "")),
        ("isOk", "yes", "no", (FAILED, None, "")),
        ("passed", "WAHR", "FALSCH", (FAILED, None, "")),
        ("failed", "0", "1", (FAILED, None, "")),
        ("failed", "", "failed", (FAILED, None, "")),
        ("has_error", "", "TRUE", (FAILED, None, "")),
        ("timed_out", "f", "t", (TIMEOUT, None, "")),
        ("timeout", "0", "1", (TIMEOUT, None, "")),
        ("result", "PASS", "FAIL", (FAILED, None, "")),
        ("outcome", "success", "timed out", (TIMEOUT, None, "")),
        ("exception", "None", "KeyError", (FAILED, None, "KeyError")),
        ("error", "0", "500", (FAILED, None, "500")),
        ("exit_code", "0", "1", (FAILED, None, "exit status 1")),
        ("returncode", "NA", "-9.0", (FAILED, None, "exit status -9")),
        ("status_code", "201", "503", (FAILED, None, "status code 503")),
    ],
)
def test_another_column_may_say_that_a_trial_failed(column, good, bad, outcome):
    content = table(f"duration_ms,{column}", f"1.5,{good}", f"2.5,{bad}")

    assert outcomes(content) == [(OK, 1.5, ""), outcome]
    assert outcomes(f"{content}\n{content}") == [(OK, 1.5, ""), outcome] * 2
    assert samples_in(content)[1].lost_ms == 2.5


def test_columns_that_agree_are_read_together():
    rows = ["1,True,False,", "NA,False,True,slow", "3,False,False,None", "4,NA,NA,boom"]

    assert outcomes(table("duration_ms,success,timed_out,error", *rows)) == [
        (OK, 1, ""),
        (TIMEOUT, None, "slow"),
        (FAILED, None, "None"),
        (FAILED, None, "boom"),
    ]


@pytest.mark.parametrize(
    ("column", "values"),
    [("timeout", ["30", "1"]), ("pass", ["1", "2"]), ("result", ["42", "hello"]), ("success", ["", "NA"])],
)
def test_a_column_that_means_something_else_is_ignored(column, values):
    assert outcomes(table(f"duration_ms,{column}", *(f"1,{value}" for value in values))) == [(OK, 1, "")] * 2


def test_a_status_or_an_agents_command_outweighs_an_exit_code():
    content = "backend,metric,duration_ms,status,exit_code\na,exec,1,ok,3\na,step,1,,1\na,verify,1,,2"

    assert outcomes(content) == [(OK, 1, "")] * 3
    with pytest.raises(InputError, match=r"line 5: exit_code 137 may or may not be a failure"):
        read(content + "\na,step,1,,137")


@pytest.mark.parametrize(
    ("columns", "rows", "cause"),
    [
        ("status,success", ["ok,False"], "status 'ok' says .* succeeded, but success 'False' says .* failed"),
        ("status,success", ["failed,1"], "success '1' says .* succeeded, but status 'failed'"),
        ("success,error", ["True,boom"], "success 'True' says .* succeeded, but error 'boom'"),
        ("success", ["maybe"], "success 'maybe' does not say whether the trial succeeded"),
        ("success", ["", "yes"], "success '' does not say"),
        ("result", ["exploded", "ok"], "result 'exploded' does not say"),
        ("result", ["0", "1"], "result '0' does not say"),
        ("cache", ["None"], "unknown cache"),
    ],
)
def test_an_outcome_in_doubt_is_refused(columns, rows, cause):
    with pytest.raises(InputError, match=f"^line 2: .*{cause}"):
        read(table(f"duration_ms,{columns}", *(f"1.5,{row}" for row in rows)))


def test_a_flag_may_not_be_there_twice():
    with pytest.raises(InputError, match="line 1: the column success appears twice"):
        read(table("duration_ms,success,Success", "1,True,False"))


@pytest.mark.parametrize(
    ("columns", "row", "number"),
    [
        ("duration_ms,error", "412,5", "412,5"),
        ("duration_ms,error", "412,5,", "412,5"),
        ("duration_ms,error", "1,000", "1,000"),
        ("duration_ms,error", "1,234.5", "1,234.5"),
        ("duration_ms,error,status", "412,5,ok", "412,5"),
        ("duration_ms,notes", "412,5", "412,5"),
        ("duration_ms", "412,5", "412,5"),
        ("duration_ms,", "412,5", "412,5"),
        ("duration_ms,round,error", "412,5,0,", "412,5"),
        ("duration_ms,reward,error", "412.5,0,5", "0,5"),
    ],
)
def test_a_number_that_its_comma_may_have_split_is_refused(columns, row, number):
    with pytest.raises(InputError, match=f"^line 2: .*'{number}' .*one number.*decimal point"):
        read(table(columns, row))


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (table("duration_ms,error", '"412,5",'), (OK, 412.5, "")),
        (table("duration_ms,attempt", "412,5"), (OK, 412, "")),
        (table("duration_ms,round,,", "412,5,,"), (OK, 412, "")),
        (table("duration_ms,error", ",5"), (FAILED, None, "5")),
        (table("duration_ms,error,success", "412,5,no"), (FAILED, None, "5")),
        (table("duration_ms,error", "412,5").replace(",", ";"), (FAILED, None, "5")),
    ],
)
def test_numbers_side_by_side_are_read_where_there_is_no_doubt(content, outcome):
    assert outcomes(content) == [outcome]


@pytest.mark.parametrize("word", ["NA", "None", "0", "False", "-", "5"])
def test_an_export_comes_back_exactly_whatever_its_words(db, word):
    run = make_run(
        {}, credit=word, origin="imported", conditions=CONDITIONS.model_copy(update={"link": word})
    )
    samples = [
        Sample(0, "startup", FAILED, error=word, lost_ms=412),
        Sample(1, "startup", duration_ms=412, error=word, warm_up_error=word, image=word),
    ]
    store_series(run, "null", Case("steady", label=word), samples)
    content = exported()
    run.delete()

    store(content)

    assert list(Series.objects.get().read_samples()) == samples
    assert exported() == content


def saved_by_pandas(content, gap):
    return pandas.read_csv(io.BytesIO(content)).to_csv(na_rep=gap)


def saved_as_r_does(content, gap):
    """write.csv adds row names, and spells truth in capitals."""
    rows = rows_of(content)
    spelled = {"": gap, "true": "TRUE", "false": "FALSE"}
    writer = csv.writer(saved := io.StringIO())
    writer.writerow(["", *rows[0]])
    writer.writerows(
        [number, *(spelled.get(text, text) for text in row.values())] for number, row in enumerate(rows, 1)
    )
    return saved.getvalue()


@pytest.mark.parametrize(
    ("save", "gap"), [(saved_by_pandas, ""), (saved_by_pandas, "nan"), (saved_as_r_does, "NA")]
)
def test_an_export_that_another_program_saved_reads_like_the_original(db, save, gap):
    run = make_run(["eager"], rounds=1)
    store_series(run, "other", Case("warm"), [Sample(0, "startup", FAILED, error="boom", lost_ms=3)])
    content = exported()

    assert read(save(content, gap)) == read(content)
