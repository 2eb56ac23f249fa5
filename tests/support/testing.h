// What the C++ tests share. They run from the project's root.
#pragma once

#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <etlens/core/error.h>
#include <etlens/core/file.h>
#include <etlens/core/tensor.h>

namespace etlens {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline File fixture(const std::string& path) { return open_file("tests/fixtures/" + path); }

/// The message of the Error that `work` throws, or "no error".
template <class Work>
std::string error_from(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline Tensor floats(const Dims& sizes, const std::vector<float>& elements) {
  const Bytes bytes = Bytes::copy_of(elements.data(), elements.size() * sizeof(float));
  return Tensor::view(DType::Float32, sizes, contiguous_strides(sizes), bytes);
}

}  // namespace etlens
