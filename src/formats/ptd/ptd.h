// The file of weights that a program keeps outside its .pte.
#pragma once

#include <etlens/core/file.h>
#include <etlens/program/program.h>

namespace etlens {

bool is_ptd(const Bytes& bytes);

NamedData read_ptd(const File& file);

/// Equal bytes are stored once. The segment of each entry that has a layout ends in
/// `tensor_padding` more bytes. The caller commits the file.
void write_ptd(const NamedData& data, OutputFile& file, uint64_t tensor_padding = 0);

}  // namespace etlens
