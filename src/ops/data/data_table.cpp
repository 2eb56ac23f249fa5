#include <etlens/ops/data/data_families.h>
#include <etlens/ops/families.h>

namespace etlens {

void add_data_operators(OperatorTable& table) {
  add_factory_operators(table);
  add_random_operators(table);
  add_copy_operators(table);
  add_view_operators(table);
  add_slice_operators(table);
  add_split_and_join_operators(table);
  add_rearranging_operators(table);
  add_pad_operators(table);
  add_gather_and_scatter_operators(table);
  add_subscript_operators(table);
  add_mask_operators(table);
}

}  // namespace etlens
