#include <map>

#include <etlens/core/error.h>
#include <etlens/formats/graph_json/graph_json.h>

namespace etlens {
namespace {

using JsonDTypes = std::map<int64_t, DType>;

JsonDTypes with_common_dtypes(JsonDTypes dtypes) {
  for (int64_t number = 1; number <= 12; ++number) dtypes[number] = dtype_from_code(number - 1);
  dtypes[13] = DType::BFloat16;
  return dtypes;
}

const JsonDTypes& json_dtypes(GraphDialect dialect) {
  static const JsonDTypes kExecuTorch =
      with_common_dtypes({{14, DType::UInt16}, {15, DType::Float8E5M2}, {16, DType::Float8E4M3FN}});
  static const JsonDTypes kPyTorch = with_common_dtypes({{28, DType::UInt16},
                                                         {29, DType::Float8E4M3FN},
                                                         {30, DType::Float8E5M2},
                                                         {31, DType::Float8E4M3FNUZ},
                                                         {32, DType::Float8E5M2FNUZ},
                                                         {33, DType::Float8E8M0FNU},
                                                         {34, DType::UInt32},
                                                         {35, DType::UInt64}});
  return dialect == GraphDialect::PyTorch ? kPyTorch : kExecuTorch;
}

}  // namespace

DType dtype_from_json(int64_t number, GraphDialect dialect) {
  const JsonDTypes& dtypes = json_dtypes(dialect);
  const auto found = dtypes.find(number);
  require(found != dtypes.end(), "its graph has the unknown dtype {}", number);
  return found->second;
}

int64_t dtype_to_json(DType dtype, GraphDialect dialect) {
  for (const auto& [number, candidate] : json_dtypes(dialect)) {
    if (candidate == dtype) return number;
  }
  fail("its graph cannot hold the dtype {}", name_of(dtype));
}

}  // namespace etlens
