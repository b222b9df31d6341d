// One number for each row of a thread's patch and one for each column, such as their samples' labels.
#pragma once

#include "patch.h"

namespace gcfagg::cuda {

template <typename T, int kColumns>
class Margins {
  using Entries = Patch<kColumns>;

 public:
  // The pointers are to the warp's first row and first column, in arrays that are padded to whole tiles.
  GCFAGG_DEVICE Margins(const T* of_rows, const T* of_columns) {
    rows_ = *reinterpret_cast<const Run<T, kPatchRows>*>(of_rows + patch_row(0));
#pragma unroll
    for (int k = 0; k < Entries::kLength; k += kRun) {
      columns_[k / kRun] = *reinterpret_cast<const Run<T, kRun>*>(of_columns + patch_column(k));
    }
  }

  GCFAGG_DEVICE T of_row(int r) const { return rows_.values[r]; }
  GCFAGG_DEVICE T of_column(int k) const { return columns_[k / kRun].values[k % kRun]; }
  GCFAGG_DEVICE bool match(int r, int k) const { return of_row(r) == of_column(k); }

 private:
  Run<T, kPatchRows> rows_;
  Run<T, kRun> columns_[Entries::kLength / kRun];
};

}  // namespace gcfagg::cuda
