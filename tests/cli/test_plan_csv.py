import csv
import itertools

import pytest
from harness import CORPUS, etlens, etlens_json, refusal

HEADER = "id,lower,upper,size\n"
PLAIN = HEADER + "a,0,3,40\nb,3,9,40\né,0,9,24\n"


@pytest.fixture
def problem(tmp_path):
    def write(content):
        path = tmp_path / "problem.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def rows_in(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def checked_arena(path):
    """The bytes that a written plan takes. No two of its buffers may collide."""
    rows = sorted(
        [int(row[x]) for x in ("lower", "upper", "offset", "size")] for row in rows_in(path)
    )
    live = []
    for lower, upper, offset, size in rows:
        live = [other for other in live if other[0] > lower]
        assert not [1 for _, begin, end in live if begin < offset + size and offset < end]
        live.append((upper, offset, offset + size))
    return max(offset + size for _, _, offset, size in rows)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.rstrip(),
        PLAIN.replace("\n", "\r\n"),
        PLAIN.replace("\n", "\r"),
        PLAIN.encode("utf-8-sig"),
        PLAIN.encode("utf-16"),
        ("\ufeff" + PLAIN).encode("utf-16-be"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", " , "),
        PLAIN.replace("\n", "\n\n,,,\n"),
        PLAIN.replace("40", "40.0"),
        "sep=;\n" + PLAIN.replace(",", ";"),
        'Size,"UPPER", Id ,lower\n"40",3,a,0\n40,9, "b" ,3\n24,9,é,0,\n',
    ],
)
def test_every_spelling_gives_the_same_plan(problem, tmp_path, content):
    out = tmp_path / "out.csv"
    (method,) = etlens_json("plan", problem(content), "-o", out)["methods"]
    assert method["name"] == "problem"
    assert method["arena_bytes_before"] is None
    assert method["arena_bytes"] == method["lower_bound_bytes"] == checked_arena(out) == 64
    assert [row["id"] for row in rows_in(out)] == ["a", "b", "é"]


def test_other_columns_stay_and_offsets_are_replaced(problem, tmp_path):
    start = 'id,Note,offset,lower,upper,size,alignment\n=a,"x, ""y""\n😀"'
    path = problem(f"{start},0,0,2,5,\nb,,96,1,3,5,32\n".encode("utf-16"))
    out = tmp_path / "out.csv"
    (method,) = etlens_json("plan", path, "-o", out)["methods"]
    assert (method["arena_bytes_before"], method["arena_bytes"]) == (101, 10)
    assert out.read_text(encoding="utf-8") == f"{start},5,0,2,5,\nb,,0,1,3,5,32\n"


@pytest.mark.parametrize("kind, separator", [("csv", ","), ("tsv", "\t")])
def test_rows_are_printed_without_formulas(problem, kind, separator):
    output = etlens("plan", problem(HEADER + "=a,-1,3,8\n"), "--format", kind).stdout
    assert output == "id,lower,upper,size,offset\n'=a,-1,3,8,0\n".replace(",", separator)


def test_no_fit_exits_with_1_and_writes_nothing(problem, tmp_path):
    out = tmp_path / "out.csv"
    result = etlens("plan", problem(PLAIN), "--capacity", 63, "-o", out, status=1)
    assert "64 are alive at once" in result.stderr
    assert not out.exists()
    assert "Wrote" in etlens("plan", problem(PLAIN), "--capacity", 64, "-o", out).stdout
    assert checked_arena(out) == 64


def test_the_input_is_not_overwritten(problem):
    path = problem(PLAIN)
    assert "is an input" in refusal("plan", path, "-o", path)


def test_an_empty_lifetime_draws_a_warning(problem):
    assert "line 2: upper equals lower" in etlens("plan", problem(HEADER + "a,1,1,8\n")).stderr


@pytest.mark.parametrize(
    "content, cause",
    [
        ("", "it is empty"),
        (b"\x01\x02\x00\x03" * 8, "it is not text"),
        (PLAIN.encode("utf-16-be"), "UTF-16 with a byte-order mark. Give a .pte, or save the"),
        (PLAIN.encode("utf-32"), "as CSV in UTF-8"),
        ("id".encode("utf-16") + b"\x00", "its UTF-16 cannot be read from byte 6 on"),
        ("i\ud800d".encode("utf-16", "surrogatepass"), "its UTF-16 cannot be read from byte 4 on"),
        ("id,lower,size\n", "line 1: no column is called upper"),
        ("id,lower,upper,size,Size\n", "line 1: 2 columns are called size"),
        (HEADER + "\na,0,1\n", "line 3: size is missing"),
        (HEADER + "a,0,1,1,024\n", "line 2: it has 5 cells"),
        (HEADER + '"a\nb",0,1,8\nc,0,1,1.000\n', 'line 4: size is "1.000"'),
        (HEADER + "a,0,1,-8\n", "line 2: size is -8"),
        (HEADER + "a,5,4,8\n", "line 2: upper is 4"),
        (HEADER + "a,0,1,8\na,0,1,8\n", 'line 3: the id "a" is also on line 2'),
        (HEADER + '"a,0,1,8\n', "line 2: a quote is never closed"),
        (HEADER + f"a,0,1,{2**62}\n", "more than 2^61 bytes"),
        ("id,lower,upper,size,alignment\na,0,1,8,0\n", "line 2: alignment is 0"),
    ],
)
def test_bad_input_is_refused_with_its_place(problem, content, cause):
    line = refusal("plan", problem(content))
    assert "problem.csv" in line and cause in line


def test_hard_problems_fit_in_any_row_order(problem, tmp_path):
    """Each file's name holds its capacity."""
    rows = itertools.product(range(4), range(1, 4))
    small = tmp_path / "small.60.csv"
    small.write_text(HEADER + "".join(f"{t}_{n},{t},{t + n},{3 * n + t}\n" for t, n in rows))
    out = tmp_path / "out.csv"
    for path in [small, *sorted(CORPUS.glob("planner/*.*[0-9].csv"))]:
        capacity = int(path.suffixes[0][1:])
        header, *lines = path.read_text().splitlines()
        plans = []
        for order in (lines, lines[::-1]):
            etlens("plan", problem("\n".join([header, *order])), "--capacity", capacity, "-o", out)
            assert checked_arena(out) <= capacity
            plans.append(sorted(list(row.values())[1:] for row in rows_in(out)))
        assert plans[0] == plans[1]


@pytest.mark.parametrize(
    "content",
    [
        "Buffers of build 7\n\n" + PLAIN,
        "Buffers, by size, of build 7\n" + PLAIN.replace(",", ";"),
        "Report,,,\nsize;id,,,\n" + PLAIN,
        PLAIN + "Total,3,21,104\n",
        PLAIN + 'Grand total,,,"1,040"\n',
        PLAIN + ",,,104\n",
        PLAIN.replace("é", "Subtotal,3,12,80\né") + "Subtotal,0,9,24\nTOTAL,,,104\n",
    ],
)
def test_titles_and_totals_are_no_buffers(problem, content):
    (summary,) = etlens_json("plan", problem(content))["methods"]
    assert (summary["buffer_count"], summary["arena_bytes"]) == (3, 64)


@pytest.mark.parametrize("row", ["total,0,9,8", "sum_1,8,9,104", "c,3,21,104"])
def test_a_buffer_may_look_a_little_like_a_total(problem, row):
    assert etlens_json("plan", problem(PLAIN + row))["methods"][0]["buffer_count"] == 4


def test_a_total_is_reported_and_a_doubtful_row_is_refused(problem):
    assert "line 5 is a row of totals" in etlens("plan", problem(PLAIN + "Total,,,104")).stderr
    assert 'line 5: "Total" may be a buffer' in refusal("plan", problem(PLAIN + "Total,0,9,104"))
    assert "line 1: it looks like a buffer" in refusal("plan", problem("c,0,1,8\n" + PLAIN))
