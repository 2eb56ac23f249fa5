"""The page of `etlens report`, as a user drives it in a browser."""

import itertools
import json
import re

import pytest
from browser import chromium
from harness import FAULTS, LLM, MODELS, XNNPACK, etlens, etlens_json, refusal
from lab import TICKS, write_lab_with_outlier, write_trace
from playwright.sync_api import expect

FILES = ("model.pt2", "model.pte", "model.etrecord", "run.etdp")
VIEWS = (
    "Graph",
    "Operators",
    "Timeline",
    "Memory",
    "Error",
    "Size",
    "Findings",
    "Quantization",
    "Tokens",
)
LATER_VIEW_KEYS = [str(number) for number in range(2, len(VIEWS) + 1)]
DATA = re.compile(r'(?<=id="data">).*?(?=</script>)', re.DOTALL)

# Pairs of boxes that overlap, boxes that leave their group, and edges that pass through a box.
LAYOUT_FLAWS = """() => {
  const {boxes, edges} = app.view().layout;
  const all = [...boxes.values()];
  const meet = (a, b) =>
    a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;
  const flaws = [];
  for (const a of all) {
    const {x, y, width, height} = a.parent;
    if (!(a.x >= x && a.y >= y && a.x + a.width <= x + width && a.y + a.height <= y + height)) {
      flaws.push(`${a.item.name} leaves its group`);
    }
    for (const b of a.parent.inner.children) {
      if (a !== b && meet(a, b)) flaws.push(`${a.item.name} overlaps ${b.item.name}`);
    }
  }
  for (const edge of edges) {
    const path = svg('path', {d: edge.path});
    for (let at = 4, length = path.getTotalLength(); at < length; at += 16) {
      const {x, y} = path.getPointAtLength(at);
      const cut = all.find((box) => !box.inner && meet(box, {x, y, width: 0, height: 0}));
      if (cut) flaws.push(`an edge cuts ${cut.item.name}`);
    }
  }
  return flaws;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def context(browser):
    return browser.new_context(viewport={"width": 1366, "height": 900})


@pytest.fixture
def report(context, tmp_path):
    """Opens a report, and fails the test if the page logs an error or asks for anything."""
    page = context.new_page()
    complaints = []
    paths = (tmp_path / f"report_{index}.html" for index in itertools.count())
    opened = []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error.stack))
    page.on("request", lambda request: request.url in opened or complaints.append(request.url))

    def open_report(case, files=FILES[1:], edit=None, options=(), status=0):
        path = next(paths)
        etlens("report", *(case / name for name in files), *options, "-o", path, status=status)
        if edit:
            text = path.read_text()
            data = json.loads(DATA.search(text)[0])
            edit(data)
            path.write_text(DATA.sub(lambda _: json.dumps(data).replace("<", "\\u003c"), text, 1))
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        assert complaints == []
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert complaints == []


def box(page, name):
    return page.locator(f'.box[data-name="{name}"]')


def selection(page):
    return page.locator("#details h2")


def show(page, view):
    page.get_by_role("tab", name=view).click()


def column(page, name):
    names = page.get_by_role("columnheader").all_text_contents()
    return page.locator(f".rows .row > :nth-child({names.index(name) + 1})").all_text_contents()


def click_mark(page, name):
    """The charts are canvases, so the page has to say where a mark is."""
    position = page.evaluate(
        """(name) => {
          const place = app.view().placed.find(({mark}) => mark.item?.name === name);
          return {x: place.x + place.width / 2, y: place.y + place.height / 2};
        }""",
        name,
    )
    page.locator(".plot:visible").click(position=position)


def with_graph(nodes, groups=()):
    def edit(data):
        data["methods"] = [{"name": "forward", "nodes": nodes, "groups": list(groups)}]

    return edit


def operator(index, reads, group=None):
    inputs = [[source, 0] for source in reads if source >= 0]
    return {"kind": "operator", "name": f"n{index}", "op": "add", "group": group, "inputs": inputs}


def test_summary(report):
    page = report(MODELS / "transformer" / "xnnpack")
    for card, text in {
        "Latency": "Mean of 5",
        "Arena": "bound",
        "Program size": "KiB",
        "Delegated": "of time",
        "Verify": "Passed",
        "Compare": "No divergence",
    }.items():
        expect(page.locator(f'[data-card="{card}"]')).to_contain_text(text)


def test_search_opens_groups_and_steps_through_matches(report):
    page = report(MODELS / "transformer")
    page.get_by_role("button", name="Collapse all").click()
    expect(box(page, "aten_bmm_default")).to_have_count(0)
    search = page.get_by_label("Search the graph")
    search.fill("BMM")
    expect(page.locator(".search-count")).to_have_text("1 of 2")
    expect(box(page, "aten_bmm_default")).to_be_in_viewport()
    search.press("Enter")
    expect(selection(page)).to_have_text("aten_bmm_default_1")
    search.press("Shift+Enter")
    expect(selection(page)).to_have_text("aten_bmm_default")
    search.fill("no such thing")
    expect(page.locator(".search-count")).to_have_text("No match")


def test_groups_open_and_close(report):
    page = report(MODELS / "transformer")
    expect(box(page, "qkv").locator(".badge")).to_have_text(re.compile(r"\d .?s"))
    box(page, "qkv").dblclick()
    expect(box(page, "aten_addmm_default")).to_be_visible()
    page.locator('.heading[data-name="qkv"] .toggle').click()
    expect(box(page, "aten_addmm_default")).to_have_count(0)


def test_a_selected_node_shows_its_details(report):
    page = report(MODELS / "transformer")
    expect(page.locator(".edge-label").first).to_have_text("i64[8]")
    box(page, "aten_embedding_default").click()
    for text in ("aten.embedding.default", "f32[8, 16]", "Median", "Range", ".py:", "weight"):
        expect(page.locator("#details")).to_contain_text(text)
    page.locator("#details").get_by_role("button", name="tokens").click()
    expect(box(page, "tokens")).to_contain_class("selected")


def test_dragging_pans_and_selects_nothing(report):
    page = report(MODELS / "transformer")
    node = box(page, "aten_embedding_default")
    before = node.bounding_box()
    page.mouse.move(before["x"] + 20, before["y"] + 20)
    page.mouse.down()
    page.mouse.move(before["x"] + 120, before["y"] + 20, steps=2)
    page.mouse.up()
    assert node.bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=1)
    expect(selection(page)).to_have_text("forward")
    page.get_by_role("button", name="Fit").click()
    assert node.bounding_box()["width"] < before["width"]


def test_selection_is_linked_across_views(report):
    page = report(FAULTS / "wrong_middle_weight")
    for view, name in {
        "Timeline": "aten_addmm_default",
        "Memory": "aten_tanh_default",
        "Error": "aten_addmm_default_2",
    }.items():
        show(page, view)
        click_mark(page, name)
        expect(selection(page)).to_have_text(name)
        show(page, "Operators")
        expect(page.get_by_role("row", selected=True)).to_contain_text(name)
        show(page, "Graph")
        expect(box(page, name)).to_contain_class("selected")


def test_the_verdict_leads_to_the_culprit(report):
    page = report(FAULTS / "wrong_middle_weight")
    expect(selection(page)).to_have_text("aten_addmm_default_1")
    page.keyboard.press("Escape")
    show(page, "Memory")
    page.locator('[data-card="Compare"]').click()
    expect(page.locator(".box.selected .badge")).to_have_text("wrong")


def test_overlays(report):
    page = report(MODELS / "transformer" / "xnnpack")
    badge = box(page, "aten_embedding_default").locator(".badge")
    for overlay, legend, text in [
        ("Memory", "Size of results", "512 B"),
        ("Backend", "XnnpackBackend", "kernel"),
        ("Error", "downstream", "ok"),
        ("Time", "Mean time", re.compile(r"\d .?s")),
    ]:
        page.get_by_label("Colour by").get_by_text(overlay).click()
        expect(page.locator(".legend")).to_contain_text(legend)
        expect(badge).to_have_text(text)


def test_the_table_sorts_and_filters(report):
    page = report(MODELS / "mlp")
    show(page, "Operators")
    shares = [float(text.strip("<%")) for text in column(page, "Share") if text]
    assert shares == sorted(shares, reverse=True)
    for descends in (False, True):
        page.get_by_role("button", name="#").click()
        instructions = [int(text) for text in column(page, "#") if text]
        assert instructions == sorted(instructions, reverse=descends)
    page.get_by_label("Filter operators").fill("addmm")
    assert set(column(page, "Operator")) == {"addmm"}


def test_keyboard(report):
    page = report(MODELS / "transformer")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("1", "Shift+E", "Home", "ArrowDown", "ArrowDown")
    expect(selection(page)).to_contain_text("0")
    press("Enter", "ArrowDown")
    expect(selection(page)).to_have_text("attention")
    press("Backspace")
    expect(box(page, "attention")).to_have_count(0)
    press("/", *"gelu", "Escape", "2")
    expect(page.get_by_role("row", selected=True)).to_contain_text("gelu")
    press("ArrowDown")
    expect(selection(page)).not_to_contain_text("gelu")
    press("5", "Home")
    expect(selection(page)).to_have_text("aten_embedding_default")
    press("?")
    expect(page.get_by_role("dialog")).to_be_visible()


def test_the_theme_follows_the_system_and_the_toggle(report):
    page = report(MODELS / "mlp")
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.get_by_role("button", name="Light").click()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")


def test_a_narrow_window_does_not_scroll_sideways(report):
    page = report(MODELS / "transformer" / "xnnpack")
    page.set_viewport_size({"width": 380, "height": 800})
    for view in VIEWS:
        show(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= 380


def test_methods(report):
    page = report(MODELS / "two_methods")
    for name in ("encode", "decode"):
        page.get_by_label("Method").select_option(name)
        expect(selection(page)).to_have_text(name)
        expect(page.locator(".box").first).to_be_visible()


@pytest.mark.parametrize(
    "files",
    [files for count in range(1, 5) for files in itertools.combinations(FILES, count)],
    ids="+".join,
)
def test_any_subset_of_files(report, files):
    page = report(MODELS / "cnn", files)
    expect(page.locator(".box .title", has_text="conv").first).to_be_visible()
    for key in LATER_VIEW_KEYS:
        page.keyboard.press(key)
    missing = " ".join(page.locator(".empty").all_text_contents())
    assert ("timeline needs a trace" in missing) == ("run.etdp" not in files)
    assert ("needs the program" in missing) == ("model.pte" not in files)
    assert not re.search("undefined|NaN|null", page.locator("body").inner_text())


@pytest.mark.parametrize("case", ["transformer", "transformer/xnnpack", "nested_control", "scan"])
def test_layouts_are_clean(report, case):
    page = report(MODELS / case)
    assert page.evaluate(LAYOUT_FLAWS) == []
    page.keyboard.press("e")
    assert page.evaluate(LAYOUT_FLAWS) == []


def test_closed_groups_that_feed_each_other(report):
    groups = [{"kind": "module", "name": name} for name in "abc"]
    nodes = [operator(index, [index - 1], group=index % 3) for index in range(9)]
    page = report(MODELS / "mlp", ["model.pte"], with_graph(nodes, groups))
    assert page.evaluate(LAYOUT_FLAWS) == []
    page.keyboard.press("Shift+E")
    expect(page.locator(".edge")).to_have_count(3)
    assert page.evaluate(LAYOUT_FLAWS) == []


def test_only_what_is_in_sight_is_drawn(report):
    nodes = [operator(index, [index - 1, index - 1 - index % 7]) for index in range(2500)]
    nodes.append(operator(2500, range(0, 2500, 10)))  # More long edges than get room of their own.
    page = report(MODELS / "mlp", ["model.pte"], with_graph(nodes))
    page.get_by_label("Search the graph").fill("n2400")
    expect(box(page, "n2400")).to_be_in_viewport()
    assert page.locator(".box").count() < 100
    show(page, "Operators")
    expect(page.get_by_role("row", selected=True)).to_be_in_viewport()
    assert page.get_by_role("row").count() < 100


def test_markup_in_names_stays_text(report):
    markup = "</script><u>x</u>"

    def mark(value):
        if isinstance(value, list):
            for element in value:
                mark(element)
        elif isinstance(value, dict):
            for key, element in value.items():
                if isinstance(element, str) and key not in ("kind", "status", "unit"):
                    value[key] = markup
                mark(element)

    page = report(FAULTS / "wrong_middle_weight", edit=mark)
    expect(selection(page)).to_have_text(markup)
    page.locator(".box.selected").hover()
    expect(page.locator("#tooltip")).to_contain_text(markup)
    for key in (*LATER_VIEW_KEYS, "Escape"):
        page.keyboard.press(key)
        expect(page.locator("u")).to_have_count(0)


def test_the_policy_forbids_the_network(report):
    policy = report(MODELS / "mlp").locator('meta[http-equiv="Content-Security-Policy"]')
    expect(policy).to_have_attribute("content", re.compile("^default-src 'none';"))


def test_the_treemap_shares_the_selection(report):
    page = report(XNNPACK / "tied_weights")
    page.locator('[data-card="Program size"]').click()
    expect(page.locator(".caption:visible")).to_contain_text("second copies")
    tile = page.locator('.tile[data-module="conv"]').first
    tile.click()
    expect(page.locator("#details")).to_contain_text("Moduleconv")
    expect(tile).to_have_class(re.compile("selected"))
    page.get_by_role("button", name="Kind").click()
    expect(page.locator(".treemap")).to_contain_text("XNNPACK weights (float32)")


def test_a_finding_leads_to_its_node(report):
    def edit(data):
        finding = {"concern": "time", "title": "Slow", "share": 0.5, "node_name": "culprit"}
        data["findings"] = [finding | {"method": 0, "node": 1}]
        data["methods"][0]["nodes"][1]["name"] = "culprit"

    page = report(MODELS / "mlp", edit=edit)
    page.locator('[data-card="Findings"]').click()
    expect(page.locator(".finding").first).to_contain_text("50% of the time")
    page.locator(".finding").get_by_role("button", name="culprit").click()
    expect(selection(page)).to_have_text("culprit")


@pytest.mark.parametrize(
    ("case", "edge", "weight"),
    [
        (FAULTS / "int8", "int8[8, 8]scale 0.02865, zp 10", "int8 weight"),
        (XNNPACK / "int8_dynamic_linear", "int8[2, 3, 7]dynamic per tensor", "int8 weight"),
        (XNNPACK / "int8_channels_conv", "scale", "int8 weight"),
    ],
)
def test_quantization_is_drawn_on_edges(report, case, edge, weight):
    page = report(case)
    page.keyboard.press("e")
    expect(page.locator(".edge-label.quantized").first).to_contain_text(edge)
    expect(page.locator(".box", has_text=weight).first).to_be_visible()
    assert not re.search("quantize|qparams", " ".join(page.locator(".box").all_text_contents()))
    assert page.evaluate(LAYOUT_FLAWS) == []


def test_a_conversion_keeps_its_time_and_its_fault(report):
    page = report(FAULTS / "int8_clipped", FILES)
    expect(selection(page)).to_contain_text("quantize_per_tensor")
    expect(page.locator(".box.selected")).to_have_attribute("data-name", "aten_relu_default")
    expect(page.locator(".box.selected")).to_contain_text("wrong")
    drawn, total = page.evaluate(
        """() => [sumOf(state.model.nodes.filter((node) => !node.host), drawnTime),
                  sumOf(state.model.nodes, (node) => node.time?.avg)]"""
    )
    assert drawn == pytest.approx(total)


def test_layers_are_charted_by_their_loss(report):
    markup = "<u>last</u>"

    def mark(data):
        data["compare"]["ranking"]["layers"][0]["name"] = markup

    page = report(FAULTS / "int8_clipped", FILES[:3], edit=mark)
    show(page, "Quantization")
    expect(page.locator(".layer-name")).to_have_text([markup, "first"])
    worst = page.locator(".layer[data-name]").first
    expect(worst.locator(".histogram").first).to_contain_text("clipped")
    expect(page.locator('.layer[data-name="first"]')).not_to_contain_text("clipped")
    worst.click()
    expect(selection(page)).to_have_text("aten_addmm_default_1")
    expect(page.locator("#details .histogram")).to_have_count(3)
    expect(page.locator("u")).to_have_count(0)


def test_a_language_model_has_its_time_per_token_and_its_cache(report, tmp_path):
    program, record, trace = (tmp_path / name for name in FILES[1:])
    etlens("compile", LLM / "model.pt2", "--llm", "-o", program, "--record", record)
    etlens("generate", program, "--tokens", "1,2,3,4,5", "--max-new", 11, "--trace", trace)
    page = report(tmp_path)
    show(page, "Tokens")
    expect(
        page.get_by_text(re.compile("Prefill: 5 tokens at .* Decode: 10 tokens"))
    ).to_be_visible()
    expect(page.get_by_text("6.0 KiB in blocks.*.past_values")).to_be_visible()
    spans = page.evaluate("app.view().marks.map((mark) => [mark.from, mark.to])")
    assert spans == [[0, 5], *([position, position + 1] for position in range(5, 15))]
    show(page, "Memory")
    assert "blocks.1.past_keys" in page.evaluate(
        "JSON.stringify(app.view().marks.map((m) => m.tip()))"
    )


def latency(page):
    return page.locator('[data-card="Latency"]')


def test_one_statistic_or_one_call_throughout(report, tmp_path):
    write_trace(tmp_path / "run.etdp", [TICKS * 10, TICKS, TICKS * 2, TICKS * 3])
    page = report(tmp_path, ["run.etdp"])
    slowest = page.locator("#details .rank").first
    expect(latency(page)).to_contain_text("62.1 µsMean of 4")
    expect(slowest).to_contain_text("32 µs")
    show(page, "Timeline")
    expect(page.locator(".caption:visible")).to_contain_text("Call 3, the nearest to the mean")

    page.get_by_label("Call", exact=True).select_option("Call 0: 155 µs, the slowest")
    expect(latency(page)).to_contain_text("155 µsCall 0")
    expect(slowest).to_contain_text("80 µs")
    expect(page.locator(".caption:visible")).to_contain_text("Call 0: 155 µs")
    show(page, "Operators")
    assert column(page, "Call 0")[0] == "80 µs"
    page.locator(".rows .row").first.click()
    page.get_by_label("Call", exact=True).select_option(index=2)
    expect(page.locator("#details")).to_contain_text("Call 18 µs · 51.3% of the call")

    page = report(tmp_path, ["run.etdp"], options=["--skip", 1])
    expect(latency(page)).to_contain_text("31.1 µsMean of 3")
    assert page.locator("#call option").all_text_contents()[:2] == [
        "Mean of 3 calls, after 1 skipped",
        "Call 1: 15.6 µs, the fastest",
    ]


def test_any_call_of_a_long_trace_can_be_chosen(report, tmp_path):
    calls = [TICKS * (9 if call == 123 else 2 if call == 250 else 1) for call in range(400)]
    trace = write_trace(tmp_path / "run.etdp", calls)
    page = report(tmp_path, ["run.etdp"], options=["--run", 250])
    expect(latency(page)).to_contain_text("31.1 µsCall 250")
    expect(page.locator("#call")).to_contain_text("Call 123: 140 µs, the slowest")
    assert page.locator("#call option").count() <= 102
    output = tmp_path / "none.html"
    assert "the last 399" in refusal("report", trace, "--run", 400, "-o", output)
    assert "of a trace" in refusal("report", MODELS / "mlp/model.pte", "--skip", 1, "-o", output)
    assert not output.exists()


@pytest.mark.parametrize(
    "files", [FILES[1:], ["model.pte", "run.etdp"], ["run.etdp"]], ids="+".join
)
def test_the_slowest_count_no_time_twice(report, files):
    case = MODELS / "transformer" / "xnnpack"
    page = report(case, files)
    (profile,) = etlens_json("inspect", *(case / name for name in files))["profiles"]
    listed = page.evaluate("sumOf(partsOf(state.model), (item) => item.time?.avg)")
    assert listed == pytest.approx(sum(row["avg"] for row in profile["rows"]), rel=1e-3)
    partitions = page.evaluate("state.model.groups.filter(isPartition).map((x) => x.name)")
    slowest = page.locator("#details section", has_text="Slowest").get_by_role("button")
    assert slowest.count() > 0 and not set(slowest.all_text_contents()) & set(partitions)


def test_the_runtime_and_the_device_are_named(report, tmp_path):
    expect(report(MODELS / "mlp").locator("header")).to_contain_text("Device: not recorded")
    write_trace(tmp_path / "run.etdp", [TICKS], labels={"runtime": "stock", "device": "<u>A</u>"})
    page = report(tmp_path, ["run.etdp"])
    expect(page.locator("header")).to_contain_text("Runtime: stock · Device: <u>A</u>")


def test_many_traces_are_set_side_by_side(report, tmp_path):
    write_lab_with_outlier(tmp_path / "lab")
    (tmp_path / "lab/device=odd").rename(tmp_path / "lab/device=<u>odd")
    (tmp_path / "lab/device=fast/0.etdp").write_bytes(b"")
    page = report(tmp_path, ["lab"], options=["--group-by", "device", "--skip", 1], status=1)

    def cells(table, index):
        return page.get_by_label(table).locator(f"td:nth-child({index})").all_text_contents()

    assert list(zip(cells("Calls", 1), cells("Calls", 3), strict=True)) == [
        ("<u>odd", "21"),
        ("fast", "14"),
        ("slow", "21"),
    ]
    assert (cells("Outliers", 1), cells("Outliers", 3)) == (["<u>odd"], ["softmax.out"])
    expect(page.get_by_label("Layers").locator(".wrong")).to_have_count(1)
    expect(page.locator(".traces")).to_contain_text("device=fast/0.etdp")
    expect(page.locator("u")).to_have_count(0)
    expect(latency(page)).to_be_hidden()
    show(page, "Timeline")
    expect(latency(page)).to_contain_text("Mean of 7")
    kept = tmp_path / "lab/device=slow/2.etdp"
    assert "an input" in refusal("report", tmp_path / "lab", "-o", kept)
