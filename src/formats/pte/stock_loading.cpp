#include <pte_generated.h>

#include <etlens/formats/flatbuffer.h>
#include <etlens/formats/pte/stock_loading.h>

namespace etlens {

bool has_too_many_tables(const Bytes& pte) {
  return verified_root<pte_fb::Program>(pte, /*size_prefixed=*/false, kMostStockTables) == nullptr;
}

bool has_inline_constants(const Bytes& pte) {
  const pte_fb::OffsetTable* constants = require_root<pte_fb::Program>(pte).constants();
  return constants == nullptr || or_empty(constants->offsets()).size() == 0;
}

}  // namespace etlens
