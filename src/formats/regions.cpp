#include <bpte_generated.h>
#include <ptd_generated.h>
#include <pte_generated.h>

#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/regions.h>
#include <etlens/formats/segments.h>

namespace etlens {
namespace {

constexpr std::string_view kHeaderRegion = "headers";
constexpr std::string_view kIndexRegion = "index of data";

// Reports tables, vectors and strings as regions of one kind. Absent ones are passed over.
struct RegionMarker {
  const VisitRegion& visit;
  std::string_view kind;
  std::string_view method;

  RegionMarker as(std::string_view other_kind) const { return {visit, other_kind, method}; }
  void bytes(const void* start, uint64_t size) const { visit({kind, method, start, size}); }

  template <class... Items>
  void operator()(const Items*... items) const {
    ((items != nullptr ? mark(items) : void()), ...);
  }

  // A vector of tables and those tables. `mark_fields` marks what each points to.
  template <class Tables, class MarkFields>
  void each(const Tables* tables, MarkFields mark_fields) const {
    (*this)(tables);
    for (const auto* table : or_empty(tables)) {
      mark(table);
      mark_fields(*table);
    }
  }

  template <class Tables>
  void each(const Tables* tables) const {
    each(tables, [](const auto&) {});
  }

  // A vtable starts with its own size and its table's.
  void mark(const void* table) const {
    const uint8_t* vtable = static_cast<const flatbuffers::Table*>(table)->GetVTable();
    const auto vtable_size = load_unaligned<uint16_t>(vtable);
    bytes(vtable, vtable_size);
    if (vtable_size >= 4) bytes(table, load_unaligned<uint16_t>(vtable + 2));
  }

  void mark(const flatbuffers::String* text) const {
    bytes(text, sizeof(uint32_t) + text->size() + 1);
  }

  template <class T>
  void mark(const flatbuffers::Vector<T>* items) const {
    bytes(items, sizeof(uint32_t) + uint64_t{items->size()} * sizeof(T));
  }
};

void mark_file_header(const RegionMarker& mark, const Bytes& file, std::string_view magic) {
  using namespace extended_header;
  const bool is_extended = file.has_at(kStart, magic);
  mark.bytes(file.data(),
             kStart + (is_extended ? file.read<uint32_t>(kOwnSizeAt, "the header") : 0));
}

// The verifier passes over a union's member of an unknown kind, so that must not be followed.
template <class Tag>
bool is_known_member(Tag tag) {
  return tag != Tag::NONE && tag <= Tag::MAX;
}

// Python's builder shares a vtable among tables whose fields start alike, even if they are wider.
template <class Number>
void mark_wide_number(const RegionMarker& mark, const Number* number) {
  if (number == nullptr) return;
  const auto* table = reinterpret_cast<const flatbuffers::Table*>(number);
  if (const uint8_t* field = table->GetAddressOf(Number::VT_VALUE)) {
    mark.bytes(field, sizeof(number->value()));
  }
}

void mark_pte_value(const RegionMarker& mark, const pte_fb::Value& value) {
  if (is_known_member(value.content_type())) mark(value.content());
  if (const auto* tensor = value.content_as_Tensor()) {
    mark(tensor->sizes(), tensor->dim_order(), tensor->placement(), tensor->extras());
    if (tensor->extras() != nullptr) mark(tensor->extras()->name());
  }
  mark_wide_number(mark, value.content_as_Int());
  mark_wide_number(mark, value.content_as_Double());
  if (const auto* text = value.content_as_String()) mark(text->value());
  const auto mark_items = [&](const auto*... lists) {
    ((lists != nullptr ? mark(lists->items()) : void()), ...);
  };
  mark_items(value.content_as_IntList(), value.content_as_DoubleList(), value.content_as_BoolList(),
             value.content_as_TensorList(), value.content_as_OptionalTensorList());
}

void mark_pte_chain(const RegionMarker& mark, const pte_fb::Chain& chain) {
  mark(chain.inputs(), chain.outputs());
  mark.each(chain.instructions(), [&](const pte_fb::Instruction& instruction) {
    if (is_known_member(instruction.call_type())) mark(instruction.call());
    if (const auto* call = instruction.call_as_KernelCall()) mark(call->args());
    if (const auto* call = instruction.call_as_DelegateCall()) {
      mark(call->args());
      mark.each(call->scratch(), [&](const auto& scratch) { mark(scratch.placement()); });
    }
  });
  const RegionMarker traces = mark.as("stack traces");
  traces.each(chain.stack_traces(), [&](const pte_fb::StackTrace& trace) {
    traces.each(trace.frames(), [&](const pte_fb::Frame& frame) {
      traces(frame.file(), frame.function(), frame.text());
    });
  });
}

void mark_pte_method(const VisitRegion& visit, const pte_fb::Method& method) {
  const RegionMarker mark{visit, "method tables", text_of(method.name())};
  mark(&method, method.name(), method.trees(), method.inputs(), method.outputs(),
       method.arena_sizes());
  if (const auto* trees = method.trees()) mark(trees->inputs(), trees->outputs());
  mark.each(method.arena_devices());
  mark.each(method.operators(), [&](const auto& op) { mark(op.name(), op.overload()); });
  mark.each(method.delegates(), [&](const pte_fb::Delegate& delegate) {
    mark(delegate.backend(), delegate.blob());
    mark.each(delegate.compile_specs(), [&](const auto& spec) { mark(spec.key(), spec.value()); });
  });
  const RegionMarker values = mark.as("value tables");
  values.each(method.values(), [&](const auto& value) { mark_pte_value(values, value); });
  const RegionMarker code = mark.as("instructions");
  code.each(method.chains(), [&](const auto& chain) { mark_pte_chain(code, chain); });
}

template <class Root>
void mark_ptd_index(const RegionMarker& mark, const Root& root) {
  mark(&root);
  mark.each(root.segments());
  mark.each(root.entries(), [&](const ptd_fb::Entry& entry) {
    mark(entry.key(), entry.layout());
    if (const auto* layout = entry.layout()) mark(layout->sizes(), layout->dim_order());
  });
}

}  // namespace

void visit_pte_regions(const Bytes& file, const VisitRegion& visit) {
  const auto& root = require_root<pte_fb::Program>(file);
  const RegionMarker header{visit, kHeaderRegion};
  mark_file_header(header, file, extended_header::kPteMagic);
  header(&root, root.methods());
  for (const pte_fb::Method* method : or_empty(root.methods())) mark_pte_method(visit, *method);

  const RegionMarker index = header.as(kIndexRegion);
  const auto mark_length = [&](const pte_fb::InlineData& data) {
    if (data.bytes() != nullptr) index.bytes(data.bytes(), sizeof(uint32_t));
  };
  index.each(root.inline_constants(), mark_length);
  index.each(root.inline_blobs(), mark_length);
  index.each(root.segments());
  if (const auto* constants = root.constants()) index(constants, constants->offsets());
  index.each(root.state_tables(), [&](const auto& table) { index(table.offsets()); });
  index.each(root.named_segments(), [&](const auto& named) { index(named.key()); });
}

void visit_ptd_regions(const Bytes& file, const VisitRegion& visit) {
  mark_file_header({visit, kHeaderRegion}, file, extended_header::kPtdMagic);
  const RegionMarker index{visit, kIndexRegion};
  if (require_root<ptd_fb::LayoutProbe>(file).fourth() == 0) {
    return mark_ptd_index(index, require_root<ptd_fb::Weights>(file));
  }
  const auto& root = require_root<ptd_fb::PackedWeights>(file);
  mark_ptd_index(index, root);
  index.each(root.tensors(), [&](const ptd_fb::PackedTensor& tensor) {
    index(tensor.key(), tensor.sizes(), tensor.dim_order());
  });
}

void visit_bpte_regions(const Bytes& file, const VisitRegion& visit) {
  const auto& root = require_root<bpte_fb::Bundle>(file);
  const RegionMarker header{visit, kHeaderRegion};
  header.bytes(file.data(), extended_header::kStart);
  header(&root, root.suites());
  if (root.program() != nullptr) header.bytes(root.program(), sizeof(uint32_t));
  for (const bpte_fb::TestSuite* suite : or_empty(root.suites())) {
    const RegionMarker mark{visit, "test cases", text_of(suite->method())};
    const auto mark_value = [&](const bpte_fb::Value& value) {
      if (is_known_member(value.content_type())) mark(value.content());
      if (const auto* tensor = value.content_as_Tensor()) {
        mark(tensor->sizes(), tensor->data(), tensor->dim_order());
      }
    };
    mark(suite, suite->method());
    mark.each(suite->cases(), [&](const bpte_fb::TestCase& test_case) {
      mark.each(test_case.inputs(), mark_value);
      mark.each(test_case.expected_outputs(), mark_value);
    });
  }
}

}  // namespace etlens
