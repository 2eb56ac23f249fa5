#include <bit>

#include <etlens/compiler/passes/passes.h>
#include <etlens/compiler/passes/rewriter.h>
#include <etlens/core/name_map.h>
#include <etlens/core/overloaded.h>

namespace etlens::compiler {
namespace {

// Larger constants are compared only by where they lie, so that they need not be read.
constexpr size_t kLargestComparedBytes = 1 << 20;

// Two arguments give the same text only if they are the same. Reals go by their bits.
void append_key(std::string& key, const Argument& argument) {
  key += static_cast<char>('A' + argument.content.index());
  match(
      argument.content, [&](bool flag) { key += flag ? '1' : '0'; },
      [&](int64_t integer) { key += std::to_string(integer); },
      [&](double real) { key += std::to_string(std::bit_cast<uint64_t>(real)); },
      [&](const std::string& text) { key += format("{}:{}", text.size(), text); },
      [&](DType dtype) { key += name_of(dtype); },
      [&](const ValueName& value) { key += format("{}:{}", value.name.size(), value.name); },
      [&](const Argument::List& items) {
        for (const Argument& item : items) append_key(key, item);
      },
      [](const None&) {}, [](const Argument::Body&) {});
  key += ';';
}

std::string key_of_call(const Node& node, const Rewriter& rewriter) {
  std::string key = node.op + ';';
  for (const Node::Input& input : node.inputs) append_key(key, input.argument);
  // Casts and factories differ only in the dtype of their result.
  for (const Argument& output : node.outputs) {
    const TensorType* type = rewriter.type(output);
    append_key(key, type != nullptr ? Argument{type->dtype} : Argument{});
  }
  return key;
}

// Parameters and buffers that merely happen to be equal stay apart, as a .ptd file may replace one.
std::string key_of_constant(const Tensor& tensor, PortRole::Kind kind) {
  std::string key = type_string(tensor);
  if (kind == PortRole::Kind::Constant && tensor.is_contiguous() && tensor.numel() > 0 &&
      tensor.nbytes() <= kLargestComparedBytes) {
    return key.append("=").append(reinterpret_cast<const char*>(tensor.data), tensor.nbytes());
  }
  return format("{}@{}{}", key, reinterpret_cast<uintptr_t>(tensor.data),
                to_string(tensor.strides));
}

void merge_constants(const ExportedGraph& exported, Rewriter& rewriter) {
  NameMap<const Argument*> firsts;
  for (size_t i = 0; i < exported.graph.inputs.size(); ++i) {
    const Argument& input = exported.graph.inputs[i];
    const Tensor* tensor = rewriter.constant(input);
    if (tensor == nullptr || rewriter.use_count(input) == 0) continue;
    const auto [first, is_new] =
        firsts.emplace(key_of_constant(*tensor, exported.input_roles[i].kind), &input);
    if (!is_new) rewriter.replace(input, *first->second);
  }
}

}  // namespace

void merge_duplicates(Model& model) {
  Rewriter rewriter(model);
  merge_constants(model.exported, rewriter);
  NameMap<std::vector<Argument>> results;
  rewriter.run([&](Node& node) {
    const Operator* op = operator_for(node.op);
    if (op == nullptr || op->is_random || node.outputs.empty()) return Rewriter::Verdict::Keep;
    std::vector<Argument>& earlier = results[key_of_call(node, rewriter)];
    // One in a body that has ended is out of reach.
    if (earlier.empty() || rewriter.producer(earlier[0]) == nullptr) {
      earlier = node.outputs;
      return Rewriter::Verdict::Keep;
    }
    for (size_t i = 0; i < earlier.size(); ++i) rewriter.replace(node.outputs[i], earlier[i]);
    return Rewriter::Verdict::Drop;
  });
}

}  // namespace etlens::compiler
