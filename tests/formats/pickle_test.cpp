#include <etlens/formats/pickle/torch_pickle.h>

#include "support/testing.h"

namespace etlens {
namespace {

using namespace std::string_view_literals;

TensorsByName pickled_tensors(const std::string& name) {
  return TorchPickle(fixture("pickles/" + name).bytes).tensors();
}

std::string pickle_error(std::string_view bytes) {
  return error_from([&] { leaves_of(TorchPickle(Bytes::copy_of(bytes)).root()); });
}

TEST(TorchPickle, ReadsAStateDict) {
  const TensorsByName tensors = pickled_tensors("state_dict.pt");
  EXPECT_TRUE(same_bits(tensors.at("weight"), floats({2, 3}, {0, 1, 2, 3, 4, 5})));
  EXPECT_THAT(tensors.at("bias").to_doubles(), ElementsAre(10, 20));
}

TEST(TorchPickle, ReadsEveryDType) {
  const TensorsByName tensors = pickled_tensors("dtypes.pt");
  EXPECT_EQ(tensors.size(), 13U);
  for (const auto& [name, tensor] : tensors) {
    EXPECT_EQ(name_of(tensor.dtype), name);
    const std::vector<double> expected =
        name == "bool" ? std::vector<double>{0, 1, 1, 1} : std::vector<double>{0, 1, 2, 3};
    EXPECT_EQ(tensor.to_doubles(), expected) << name;
  }
}

TEST(TorchPickle, ViewsKeepTheirStridesAndOffsets) {
  const TensorsByName tensors = pickled_tensors("views.pt");
  EXPECT_THAT(tensors.at("row").to_doubles(), ElementsAre(4, 5, 6, 7));
  EXPECT_EQ(tensors.at("transposed").to_doubles()[1], 4);
  EXPECT_THAT(tensors.at("parameter").to_doubles(), ElementsAre(1, 1));
}

TEST(TorchPickle, ReadsTheBarePicklesOfOldRecords) {
  for (const char* name : {"pickles/bare_4.pkl", "pickles/bare_5.pkl"}) {
    const std::vector<Value> leaves = leaves_of(TorchPickle(fixture(name).bytes).root());
    EXPECT_EQ(join(leaves, " ", describe), "f32[2, 3] 7 2.5 True None \"text\"");
    EXPECT_THAT(std::get<Tensor>(leaves[0]).to_doubles(), ElementsAre(0, 1, 2, 3, 4, 5));
  }
}

TEST(TorchPickle, RefusesCodeByName) {
  EXPECT_THAT(pickle_error("\x80\x02"
                           "cos\nsystem\n)R."),
              HasSubstr("names os.system"));
}

TEST(TorchPickle, ANamedTupleIsItsItems) {
  const TorchPickle pickle(Bytes::copy_of("cm\nPair\nK\x07K\x09\x86\x81."));
  EXPECT_EQ(join(leaves_of(pickle.root()), " ", describe), "7 9");
}

TEST(TorchPickle, RefusesOtherClassesByName) {
  EXPECT_THAT(pickle_error("cm\nBox\n)\x81."), HasSubstr("names m.Box"));
  EXPECT_THAT(pickle_error("cm\nBox\nK\x07\x85\x81}b."), HasSubstr("names m.Box"));
  EXPECT_THAT(pickle_error("cm\nBox\n."), HasSubstr("names m.Box"));
}

TEST(TorchPickle, RefusesANewerProtocol) {
  EXPECT_THAT(pickle_error("\x80\x06N."), HasSubstr("too new"));
}

TEST(TorchPickle, RefusesAListThatHoldsItself) {
  EXPECT_THAT(pickle_error("\x80\x02]q\x00h\x00"
                           "a."sv),
              HasSubstr("nests too deeply"));
}

}  // namespace
}  // namespace etlens
