"""Many traces from Python, and their events as DuckDB reads them."""

import shutil

import duckdb
import etlens
import numpy as np
import pytest
from harness import MODELS, ROOT, etlens_json
from harness import etlens as command
from lab import TICKS, copy_real_lab, write_lab_with_outlier, write_trace
from manual import code_blocks


def query(sql):
    """DuckDB must not look for extensions on the network."""
    return duckdb.connect(config={"autoinstall_known_extensions": False}).sql(sql).fetchall()


def test_inspect_groups_as_the_command_does(tmp_path):
    write_lab_with_outlier(tmp_path)
    result = etlens.inspect(tmp_path, group_by="device")
    printed = etlens_json("inspect", tmp_path, "--group-by", "device")
    assert [vars(group) for group in result.groups] == printed["groups"]
    assert [each.name for each in result.outliers] == ["softmax.out"]
    assert result.ok and "Outliers" in str(result)
    (tmp_path / "bad.etdp").write_bytes(b"")
    with pytest.warns(RuntimeWarning, match="bad.etdp"):
        assert not etlens.inspect(tmp_path, group_by=["device"]).ok
    with pytest.warns(RuntimeWarning, match="bad.etdp"):
        assert "softmax.out" in etlens.report(tmp_path, group_by="device").html


def test_arrow_has_the_rows_of_the_csv(tmp_path):
    lab = tmp_path / "lab"
    for device in "a", "b":
        shutil.copytree(MODELS / "transformer/xnnpack", lab / f"device={device}")
    (tmp_path / "events.csv").write_text(command("inspect", lab, "--events", "--format=csv").stdout)
    table = etlens.events(lab).read_all()
    rows = query(f"SELECT * FROM read_csv('{tmp_path}/events.csv', header = true)")
    assert rows == [tuple(row.values()) for row in table.to_pylist()] != []


def test_rows_with_a_layer_add_up_to_the_profile():
    case = MODELS / "transformer/xnnpack"
    rows = [
        row
        for row in etlens.events(case / "run.etdp", case / "model.etrecord").read_all().to_pylist()
        if row["layer"]
    ]
    (profile,) = etlens.inspect(case / "run.etdp", case / "model.etrecord").profiles
    whole = sum(row["avg"] for row in profile["rows"] if "the rest" not in row["name"])
    assert sum(row["duration"] for row in rows) == pytest.approx(whole * profile["calls"])


def test_duckdb_reads_the_partitioned_table(tmp_path):
    written = write_lab_with_outlier(tmp_path / "lab")
    write_trace(tmp_path / "lab/own.etdp", [TICKS], labels={"device": "../rack 1/a=b"})
    write_trace(tmp_path / "lab/unlabelled.etdp", [TICKS])
    table = tmp_path / "events"
    assert etlens.write_events(tmp_path / "lab", output=table, group_by="device", unit="ns") == []
    assert len(list(table.glob("device=*/*.parquet"))) == 11
    found = query(f"""
        SELECT device, median(duration)
        FROM read_parquet('{table}/**/*.parquet', hive_partitioning = true)
        WHERE layer = 'softmax.out' GROUP BY device""")
    medians = {device: np.median(ticks[:, 3]) for device, ticks in written.items()}
    assert dict(found) == medians | {"../rack 1/a=b": TICKS[3], None: TICKS[3]}


def test_the_query_in_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copy_real_lab(tmp_path / "lab")
    page = ROOT / "docs/inspect.md"
    (script,), (sql,) = code_blocks(page, "python"), code_blocks(page, "sql")
    exec(script, {})
    rows = query(sql)
    (profile,) = etlens.inspect(MODELS / "transformer", skip=1).profiles
    slowest = max(profile["rows"], key=lambda row: row["p90"])
    assert {row[0] for row in rows[:2]} == {"galaxy", "pixel8"}
    assert rows[0][-2:] == pytest.approx((slowest["p50"], slowest["p90"]))


def test_a_table_appears_whole_or_not_at_all(tmp_path):
    lab, table = copy_real_lab(tmp_path / "lab"), tmp_path / "events"
    for options, cause in (
        ({"group_by": "devise"}, "Did you mean device"),
        ({"skip": 99}, "Skip fewer"),
    ):
        with pytest.raises(etlens.Error, match=cause):
            etlens.write_events(lab, output=table, **options)
    with pytest.raises(etlens.Error, match="exists already"):
        etlens.write_events(lab, output=lab)
    with pytest.raises(etlens.Error, match="cannot write it"):
        etlens.write_events(lab, output=table / "inner")
    assert [path.name for path in tmp_path.iterdir()] == ["lab"]
    (lab / "bad.etdp").write_bytes(b"")
    with pytest.warns(RuntimeWarning, match="bad.etdp"):
        (skipped,) = etlens.write_events(lab, output=table)
    assert skipped.file == str(lab / "bad.etdp")
    assert query(f"SELECT count(DISTINCT trace) FROM '{table}/*.parquet'") == [(2,)]
