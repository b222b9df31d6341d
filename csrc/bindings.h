// Conversions shared by the CPU and CUDA modules. Python passes each struct of problem.h as a plain tuple.
#pragma once

#include <pybind11/pybind11.h>

#include <tuple>

#include "problem.h"

namespace gcfagg {

using Address = uintptr_t;
using MatrixTuple = std::tuple<Address, int, int64_t, int64_t>;
using StructureTuple = std::tuple<int64_t, int64_t, int64_t, float, Address, uint32_t, float>;
using AffinityTuple = std::tuple<Address, int64_t, float, float>;
using LossTuple = std::tuple<int, int64_t, int64_t, int64_t, int64_t, int64_t, float, MatrixTuple,
                             MatrixTuple, MatrixTuple, AffinityTuple, Address, Address, Address>;
using LossGradientsTuple = std::tuple<Address, MatrixTuple, MatrixTuple, MatrixTuple>;

template <typename T>
T* pointer(Address address) {
  return reinterpret_cast<T*>(address);
}

inline Matrix unpack(const MatrixTuple& fields) {
  const auto& [data, dtype, row_stride, column_stride] = fields;
  return {pointer<void>(data), static_cast<Dtype>(dtype), row_stride, column_stride};
}

inline Structure unpack(const StructureTuple& fields) {
  const auto& [rows, columns, first_row, scale, seed, threshold, kept_scale] = fields;
  return {rows, columns, first_row, scale, {pointer<const int64_t>(seed), threshold, kept_scale}};
}

inline Affinity unpack(const AffinityTuple& fields) {
  const auto& [factors, rank, scale, shift] = fields;
  return {pointer<const float>(factors), rank, scale, shift};
}

inline Loss unpack(const LossTuple& fields) {
  const auto& [kind, view_count, samples, width, first_row, rows, temperature, views, consensus, structure,
               affinity, labels, groups, statistics] = fields;
  return {static_cast<LossKind>(kind),
          view_count,
          samples,
          width,
          first_row,
          rows,
          temperature,
          unpack(views),
          unpack(consensus),
          unpack(structure),
          unpack(affinity),
          {pointer<const int32_t>(labels), pointer<const int32_t>(groups)},
          pointer<float>(statistics)};
}

inline LossGradients unpack(const LossGradientsTuple& fields) {
  const auto& [of_losses, views, consensus, structure] = fields;
  return {pointer<const float>(of_losses), unpack(views), unpack(consensus), unpack(structure)};
}

}  // namespace gcfagg
