// Which entry of a matrix each lane holds, as the PTX manual defines mma and ldmatrix. The kernels do not
// share these maps, and cute_comparison.cu compares them with CuTe's.
#pragma once

namespace emulator {

struct Position {
  int row;
  int column;
};

// These are for m16n8k16 in float16, which has two elements in each register.
constexpr Position a_position(int lane, int element) {
  const int word = element / 2;
  return {lane / 4 + word % 2 * 8, (lane % 4 + word / 2 * 4) * 2 + element % 2};
}

// B is taken as n x k, like A.
constexpr Position b_position(int lane, int element) {
  return {lane / 4, (lane % 4 + element / 2 * 4) * 2 + element % 2};
}

constexpr Position sum_position(int lane, int element) {
  return {lane / 4 + element / 2 * 8, lane % 4 * 2 + element % 2};
}

// ldmatrix.x4: a lane receives element `column` of the row that lane `row` pointed to.
constexpr Position loaded_position(int lane, int element, bool transposed) {
  const int first_row = element / 2 * 8, across = lane / 4, along = lane % 4 * 2 + element % 2;
  return transposed ? Position{first_row + along, across} : Position{first_row + across, along};
}

}  // namespace emulator
