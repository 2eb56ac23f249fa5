#include <bit>

#include <etlens/core/overloaded.h>
#include <etlens/passes/passes.h>

namespace etlens::ir {
namespace {

// Larger constants are compared only by where they lie, so that they need not be read.
constexpr size_t kLargestComparedBytes = 1 << 20;

// Two arguments give the same text only if they are the same. Reals go by their bits.
void append_key(std::string& key, const Argument& argument) {
  key += static_cast<char>('A' + argument.content.index());
  match(
      argument.content, [](None) {},
      [&](double real) { key += std::to_string(std::bit_cast<uint64_t>(real)); },
      [&](const std::string& text) { key += format("{}:{}", text.size(), text); },
      [&](const Argument::List& items) {
        for (const Argument& item : items) append_key(key, item);
      },
      [&](auto integer) { key += std::to_string(static_cast<int64_t>(integer)); });
  key += ';';
}

std::string key_of_call(const Function& function, const Op& op) {
  std::string key = op.op->name + ';';
  for (const Argument& argument : op.arguments) append_key(key, argument);
  // Casts and factories differ only in the dtype of their result.
  for (const Id id : op.results) append_key(key, function.type(id).dtype);
  return key;
}

// Parameters and buffers that merely happen to be equal stay apart, as a .ptd file may replace one.
std::string key_of_constant(const Tensor& tensor, PortRole::Kind kind) {
  std::string key = type_string(tensor);
  if (kind != PortRole::Kind::Parameter && kind != PortRole::Kind::Buffer &&
      tensor.is_contiguous() && tensor.numel() > 0 && tensor.nbytes() <= kLargestComparedBytes) {
    return key.append("=").append(reinterpret_cast<const char*>(tensor.data), tensor.nbytes());
  }
  return format("{}@{}{}", key, reinterpret_cast<uintptr_t>(tensor.data),
                etlens::to_string(tensor.strides));
}

void merge_constants(Function& function) {
  NameMap<Id> firsts;
  for (const Id id : function.ids()) {
    const Tensor* tensor = function.constant(id);
    if (tensor == nullptr || function[id].users.empty()) continue;
    const auto [first, is_new] =
        firsts.emplace(key_of_constant(*tensor, function[id].role.kind), id);
    if (!is_new) function.replace_uses(id, first->second);
  }
}

// `earlier` has the calls whose results are in reach, by their keys.
void merge_calls(Function& function, Region& region, NameMap<const Op*>& earlier) {
  std::vector<const Op**> own;
  for (Op& op : region.ops) {
    for (Region& inner : op.regions) merge_calls(function, inner, earlier);
    if (!op.is_pure() && !op.is_guard()) continue;
    const Op*& first = earlier[key_of_call(function, op)];
    if (first == nullptr) {
      first = &op;
      own.push_back(&first);
      continue;
    }
    for (size_t i = 0; i < op.results.size(); ++i) {
      function.replace_uses(op.results[i], first->results[i]);
    }
    function.remove(op);
  }
  for (const Op** entry : own) *entry = nullptr;
}

}  // namespace

void merge_duplicates(Function& function) {
  merge_constants(function);
  NameMap<const Op*> earlier;
  merge_calls(function, function.body(), earlier);
}

}  // namespace etlens::ir
