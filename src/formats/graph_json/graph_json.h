// The JSON in which torch.export and ExecuTorch save a graph. It numbers its enumerations
// differently from programs and operators.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include <etlens/core/dtype.h>
#include <etlens/formats/json.h>
#include <etlens/graph/graph.h>

namespace etlens {

/// ExecuTorch's schema is a fork of PyTorch's, and numbers some dtypes differently.
enum class GraphDialect { ExecuTorch, PyTorch };

/// Both throw for what the dialect lacks.
DType dtype_from_json(int64_t number, GraphDialect dialect);
int64_t dtype_to_json(DType dtype, GraphDialect dialect);

constexpr int64_t kJsonStridedLayout = 7;

/// What an operator takes for each memory format of the JSON. The first stands for unknown.
constexpr std::array<int64_t, 5> kJsonMemoryFormats = {0, 0, 2, 3, 1};

/// How a signature spells the role of an input or an output.
struct JsonRole {
  std::string_view name;
  PortRole::Kind kind = PortRole::Kind::User;
  std::string_view target_key;  // The member that holds the role's target, if it has one.
};

/// The first of each kind is the one that etlens writes.
inline constexpr JsonRole kJsonRoles[] = {
    {"user_input"},
    {"constant_input"},
    {"user_output"},
    {"loss_output"},
    {"gradient_to_user_input"},
    {"gradient_to_parameter", PortRole::Kind::Gradient, "parameter_name"},
    {"parameter", PortRole::Kind::Parameter, "parameter_name"},
    {"buffer", PortRole::Kind::Buffer, "buffer_name"},
    {"tensor_constant", PortRole::Kind::Constant, "tensor_constant_name"},
    {"buffer_mutation", PortRole::Kind::BufferMutation, "buffer_name"},
    {"parameter_mutation", PortRole::Kind::BufferMutation, "parameter_name"},
    {"user_input_mutation", PortRole::Kind::InputMutation, "user_input_name"},
};

ExportedGraph read_graph_json(std::string_view text, GraphDialect dialect);

TensorType read_tensor_type(const Json& meta, GraphDialect dialect);

/// A lowered graph (see compiler/functionalize/functionalize.h) as the JSON of ExecuTorch's edge
/// dialect.
///
/// A body uses the values around it by name. Upstream's reader does not allow that, so it can read
/// the result only if the graph has no control flow.
std::string edge_graph_json(ExportedGraph exported);

}  // namespace etlens
