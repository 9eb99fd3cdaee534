import datetime
import decimal
import json
from pathlib import Path

import dask.dataframe
import datasets
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from conftest import ROOT, command_line
from dask.distributed import Client, LocalCluster

import divlab

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
TINY = str(ROOT / "embed/tests/data/static/plain")
ROWS = [
    {"text": "Use it as a doorstop.", "worth": 1, "tags": ["a"]},
    {"text": "Use it as a doorstop!", "worth": 5, "tags": []},
    {"text": "", "worth": 9, "tags": ["b"]},
    {"text": "Grind it into red pigment.", "worth": 2, "tags": ["c", "d"]},
]


def answers(count):
    lines = (ROOT / "results/smollm3/answers.jsonl").read_text(encoding="utf-8").splitlines()
    return pandas.DataFrame([json.loads(line) for line in lines[:count]])[["text", "condition"]]


def test_rows_come_back_whole_and_of_the_type_that_was_given():
    def kept(rows):
        return divlab.select(rows, distinct=True, prefer="worth", embedder=SMALL).rows

    expected = [ROWS[1], ROWS[3]]
    assert kept(ROWS) == kept(iter(ROWS)) == expected
    frame = pandas.DataFrame(ROWS, index=[9, 9, 7, 3])
    pandas.testing.assert_frame_equal(kept(frame), frame.iloc[[1, 3]])
    assert kept(polars.DataFrame(ROWS)).equals(polars.DataFrame(expected))
    shuffled = datasets.Dataset.from_list(ROWS).select([3, 2, 1, 0]).with_format("numpy")
    assert kept(shuffled).to_list() == expected[::-1]
    assert divlab.score_sets(shuffled, embedder=SMALL, skip_empty=True)[0]["n"] == 3


def test_a_series_keeps_its_prompts_and_a_record_array_its_fields():
    prompts = pandas.Index(["Is it red?", "Is it big?", "Is it red?"], name="prompt")
    series = pandas.Series(["Yes"] * 3, prompts, name="said")
    for rows, text in [(series, None), (series.to_frame().to_records(), "said")]:
        assert divlab.select(rows, text, distinct=True, embedder=SMALL).indices == [0, 1]
    with pytest.raises(TypeError, match="collect"):
        divlab.select(polars.LazyFrame(ROWS), distinct=True)


def test_lists_that_dask_has_made_texts_of_are_refused():
    frame = dask.dataframe.from_pandas(pandas.DataFrame({"text": [["cat", "dog"], ["hen", "pig"]]}), npartitions=2)
    with pytest.raises(divlab.InputError, match="lists"):
        divlab.score_sets(frame, embedder=TINY)


def test_a_selection_says_what_it_dropped_and_takes_texts_to_avoid():
    texts = [row["text"] for row in ROWS]
    found = divlab.select(texts, distinct=True, avoid=["Grind it into a red pigment."], embedder=SMALL)
    assert (found.rows, found.indices) == (texts[:1], [0])
    reasons = [(row["record"], row["reason"], row["like_record"]) for row in found.dropped]
    assert reasons == [(1, "duplicate", 0), (2, "empty or failed", None), (3, "avoided", 0)]
    assert repr(found).startswith("Kept 1 of 4 rows.")
    with pytest.raises(divlab.InputError, match="n="):
        divlab.select(texts)


def test_a_frame_gets_the_rows_and_the_report_of_the_command_line():
    frame = answers(300)
    frame.to_csv("t.csv", index=False)
    [summary] = command_line("select", "t.csv", "--n", "20", "--embedder", TINY, "--verbatim", "--out", "kept.csv")
    found = divlab.select(frame, n=20, embedder=TINY)
    assert list(found.rows["text"]) == list(pandas.read_csv("kept.csv")["text"])
    assert found.summary[0]["vendi_after"] == float(summary["vendi_after"])
    with pytest.warns(divlab.ResultWarning):
        divlab.score_sets(frame, embedder=TINY, out="audit")
    assert "<h2>Themes</h2>" in Path("audit/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (pyarrow.int8(), -3),
        (pyarrow.uint64(), 2**64 - 1),
        (pyarrow.float16(), 0.5),
        (pyarrow.float32(), 0.1),
        (pyarrow.decimal128(7, 2), decimal.Decimal("1.10")),
        (pyarrow.binary(), b"\xff"),
        (pyarrow.binary(2), b"ab"),
        (pyarrow.large_string(), "a"),
        (pyarrow.dictionary(pyarrow.int8(), pyarrow.string()), "a"),
        (pyarrow.date32(), datetime.date(2020, 2, 29)),
        (pyarrow.date64(), datetime.date(2020, 2, 29)),
        (pyarrow.time32("s"), datetime.time(1, 2, 3)),
        (pyarrow.timestamp("ns", "Asia/Tokyo"), 1),
        (pyarrow.duration("s"), 90),
        (pyarrow.list_(pyarrow.float32(), 2), [1, 2]),
        (pyarrow.list_(pyarrow.struct({"role": pyarrow.string(), "n": pyarrow.int32()})), [{"role": "a", "n": None}]),
        (pyarrow.map_(pyarrow.string(), pyarrow.int64()), [("a", 1)]),
        (pyarrow.null(), None),
    ],
    ids=str,
)
def test_pyarrow_reads_the_kept_rows_of_a_parquet_file_as_they_were(kind, value):
    table = pyarrow.table({"text": ["cat", "cat", "dog"], "x": pyarrow.array([value] * 3, kind)})
    pyarrow.parquet.write_table(table.replace_schema_metadata({"huggingface": "{}"}), "t.parquet", row_group_size=2)
    assert divlab.select("t.parquet", distinct=True, embedder=TINY, out="kept.parquet").indices == [0, 2]
    whole, kept = map(pyarrow.parquet.read_table, ["t.parquet", "kept.parquet"])
    assert kept.schema.equals(whole.schema, check_metadata=True)
    assert kept.to_pylist() == whole.take([0, 2]).to_pylist()


def test_what_pandas_keeps_outside_the_rows_is_never_lost():
    frame = pandas.DataFrame({"text": ["cat", "cat", "dog"]}, pandas.RangeIndex(101, 104, name="id"))
    graded = frame.reset_index().assign(grade=pandas.Categorical(["b", "a", "b"], ["b", "a"], ordered=True))
    for rows, phrase in [(frame, "index=True"), (graded, "lose their order")]:
        rows.to_parquet("t.parquet")
        with pytest.raises(divlab.InputError, match=phrase):
            divlab.select("t.parquet", distinct=True, embedder=TINY, out="kept.parquet")
    frame.to_parquet("t.parquet", index=True)
    divlab.select("t.parquet", distinct=True, embedder=TINY, out="kept.parquet")
    assert list(pandas.read_parquet("kept.parquet").index) == [101, 103]


@pytest.mark.filterwarnings("ignore::divlab.ResultWarning")
def test_a_dask_cluster_gives_the_exact_score_of_each_set():
    frame = answers(900)
    # By itself, the last partition would go to another embedder.
    mixed = pandas.DataFrame({"text": [*frame["text"][:99], "ใช้เป็นที่กั้นประตู"]})
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster):
        parts = dask.dataframe.from_pandas(frame, npartitions=11)
        for group in [(), "condition"]:
            found, expected = (divlab.score_sets(rows, group=group, embedder=TINY) for rows in (parts, frame))
            assert [row["vendi"] for row in found] == pytest.approx([row["vendi"] for row in expected], abs=2e-6)
            assert [row["n"] for row in found] == [row["n"] for row in expected]

        [found] = divlab.score_sets(dask.dataframe.from_pandas(mixed, chunksize=99), precision="int8")
        [expected] = divlab.score_sets(mixed, precision="int8")
        assert (found["vendi"], found["embedder"]) == (pytest.approx(expected["vendi"], abs=2e-6), expected["embedder"])

        with_gap = dask.dataframe.from_pandas(pandas.DataFrame({"text": ["cat", None, " ", "dog"]}), npartitions=4)
        with pytest.raises(divlab.InputError, match="skip_empty"):
            divlab.score_sets(with_gap, embedder=TINY)
        assert divlab.score_sets(with_gap, embedder=TINY, skip_empty=True)[0]["n"] == 2
