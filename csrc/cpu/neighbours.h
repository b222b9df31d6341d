// Exact nearest neighbours. Products of centred rows rule most points out while they are still in registers,
// by a bound that allows for their rounding. The rest are measured directly, in double precision.
#pragma once

#include <math.h>

#include "arena.h"
#include "kernels.h"
#include "parallel.h"

namespace gcfagg::cpu {
namespace {

constexpr int64_t kQueryBlock = 8 * kBlockRows;
constexpr double kLargestSafeNorm = 1e36;  // no float product or sum overflows below this squared length

struct Found {
  double square;
  int64_t index;

  bool operator<(const Found& other) const {
    return (square < other.square) | ((square == other.square) & (index < other.index));
  }
};

// The nearest points so far, in a heap with the farthest on top.
struct Nearest {
  Found* heap;
  int64_t size;

  void replace_farthest(const Found found) const {
    int64_t at = 0;
    for (int64_t child = 1; child < size; at = child, child = 2 * at + 1) {
      child += child + 1 < size && heap[child] < heap[child + 1];
      if (!(found < heap[child])) break;
      heap[at] = heap[child];
    }
    heap[at] = found;
  }
};

// Always in eight running sums, so that every instruction set gives the same bits.
inline double squared_distance(const float* a, const float* b, int64_t width) {
  double sums[8] = {};
  int64_t at = 0;
  const auto add = [&](int64_t count) {
    for (int64_t lane = 0; lane < count; ++lane) {
      const double difference = static_cast<double>(a[at + lane]) - b[at + lane];
      sums[lane] += difference * difference;
    }
  };
  for (; at + 8 <= width; at += 8) add(8);
  if (at < width) add(width - at);
  return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

// The points, centred and in strips. A point's score is its product with the query minus half its own squared
// length. They are scrambled, because in sorted data each would be nearer than the last, and be measured.
class PackedPoints {
 public:
  PackedPoints(const Search& search, Arena& arena)
      : strips(divide_up(search.point_count, kStrip)),
        search_(search),
        memory_(arena.take(strips * (search.width + 1) * kStrip)),
        step_(scrambling_step(search.point_count)) {}

  // A row of first scores, then a row for each column.
  float* strip(int64_t number) const { return memory_ + number * (search_.width + 1) * kStrip; }
  int64_t index_at(int64_t place) const { return place * step_ % search_.point_count; }

  void pack(int64_t number) const {
    for (int64_t lane = 0; lane < kStrip; ++lane) {
      const float* point = search_.points + index_at(number * kStrip + lane) * search_.width;
      const double norm = centre(point, strip(number) + kStrip + lane, kStrip);
      strip(number)[lane] = static_cast<float>(-norm / 2);
    }
  }

  // Returns the squared length less all that rounding could take from a distance, or minus infinity for a row
  // whose products could overflow, which is then never ruled out.
  double centre(const float* row, float* result, int64_t stride) const {
    for (int64_t j = 0; j < search_.width; ++j) result[j * stride] = row[j] - search_.centre[j];
    const double norm = squared_distance(row, search_.centre, search_.width);
    const auto terms = static_cast<double>(search_.width + 10);
    return norm < kLargestSafeNorm ? norm * (1 - terms * FLT_EPSILON) - 4 * terms * FLT_MIN : -HUGE_VAL;
  }

  const int64_t strips;

 private:
  // Near the golden section, and with no factor in common with `count`.
  static int64_t scrambling_step(int64_t count) {
    for (int64_t step = count * 618 / 1000 + 1;; ++step) {
      int64_t a = count, b = step;
      for (int64_t rest; b; a = b, b = rest) rest = a % b;
      if (a == 1) return step;
    }
  }

  const Search& search_;
  float* const memory_;
  const int64_t step_;
};

// One worker's search, for a block of queries at a time.
class BlockSearch {
 public:
  BlockSearch(const Search& search, const PackedPoints& points, Arena& arena)
      : search_(search),
        points_(points),
        centred_(arena.take(kQueryBlock * search.width)),
        heaps_(reinterpret_cast<Found*>(arena.take(smaller(kQueryBlock, search.query_count) * search.k *
                                                   sizeof(Found) / sizeof(float)))) {}

  void run(int64_t first) {
    first_ = first;
    const int64_t count = smaller(kQueryBlock, search_.query_count - first), width = search_.width;
    fill(centred_, round_up(count, kBlockRows) * width, 0.0f);
    fill(least_scores_, kQueryBlock, HUGE_VALF);
    for (int64_t i = 0; i < count; ++i) {
      norms_[i] = points_.centre(query(i), centred_ + i / kBlockRows * kBlockRows * width + i % kBlockRows,
                                 kBlockRows);
      least_scores_[i] = -HUGE_VALF;
      for (int64_t j = 0; j < search_.k; ++j) nearest(i).heap[j] = {HUGE_VAL, 0};
    }
    for (int64_t strip = 0; strip < points_.strips; ++strip) {
      for (int64_t i = 0; i < count; i += kBlockRows) screen(i, count, strip);
    }
    for (int64_t i = 0; i < count; ++i) write_results(i);
  }

 private:
  const float* query(int64_t i) const { return search_.queries + (first_ + i) * search_.width; }
  Nearest nearest(int64_t i) const { return {heaps_ + i * search_.k, search_.k}; }

  GCFAGG_INLINE void screen(int64_t row, int64_t count, int64_t strip) {
    const float *a = centred_ + row * search_.width, *b = points_.strip(strip);
    const float* const end = a + kBlockRows * search_.width;
    Strip scores[kBlockRows];
#pragma GCC unroll 6
    for (int i = 0; i < kBlockRows; ++i) scores[i] = load_strip(b);
#pragma GCC unroll 4
    do {
      const Strip column = load_strip(b += kStrip);
#pragma GCC unroll 6
      for (int i = 0; i < kBlockRows; ++i) scores[i] = multiply_add(splat(a[i]), column, scores[i]);
      a += kBlockRows;
    } while (a != end);

    float kept[kBlockRows][kStrip];
    uint32_t lanes[kBlockRows], rows = 0;
#pragma GCC unroll 6
    for (int i = 0; i < kBlockRows; ++i) {
      const Floats least = splat(least_scores_[row + i]);
      lanes[i] = lanes_not_below(scores[i].left, least) | lanes_not_below(scores[i].right, least) << kLanes;
      rows |= static_cast<uint32_t>(lanes[i] != 0) << i;
      store(kept[i], scores[i]);
    }
    for (; rows; rows &= rows - 1) {
      const int i = __builtin_ctz(rows);
      if (row + i < count) measure(row + i, strip * kStrip, lanes[i], kept[i]);
    }
  }

  __attribute__((noinline)) void measure(int64_t i, int64_t first_place, uint32_t lanes,
                                         const float* scores) {
    const Nearest best = nearest(i);
    for (; lanes; lanes &= lanes - 1) {
      const int lane = __builtin_ctz(lanes);
      if (scores[lane] < least_scores_[i] || first_place + lane >= search_.point_count) continue;
      const int64_t index = points_.index_at(first_place + lane), width = search_.width;
      const Found found{squared_distance(query(i), search_.points + index * width, width), index};
      if (!(found < best.heap[0])) continue;
      best.replace_farthest(found);
      const double least = (norms_[i] - best.heap[0].square * (1 + FLT_EPSILON)) / 2;
      least_scores_[i] = least < -FLT_MAX ? -HUGE_VALF : static_cast<float>(least);
    }
  }

  void write_results(int64_t i) const {
    for (Nearest best = nearest(i); best.size > 0;) {
      const int64_t at = (first_ + i) * search_.k + --best.size;
      search_.distances[at] = static_cast<float>(sqrt(best.heap[0].square));
      search_.indices[at] = best.heap[0].index;
      best.replace_farthest(best.heap[best.size]);
    }
  }

  const Search& search_;
  const PackedPoints& points_;
  float* const centred_;  // [group of kBlockRows queries][column][query]
  Found* const heaps_;
  int64_t first_ = 0;
  double norms_[kQueryBlock];
  float least_scores_[kQueryBlock];  // below which a point is farther than all those found
};

inline int search_workers(const Search& search, int threads) {
  return static_cast<int>(smaller<int64_t>(threads, divide_up(search.query_count, kQueryBlock)));
}

inline int64_t floats_per_search(const Search& search, const PackedPoints& points) {
  Arena arena;
  const BlockSearch measured(search, points, arena);
  return arena.used;
}

int64_t neighbours_workspace(const Search& search, int threads) {
  Arena common;
  const PackedPoints points(search, common);
  return common.used + floats_per_search(search, points) * search_workers(search, threads);
}

void neighbours(const Search& search, float* workspace, int threads) {
  Arena common(workspace);
  const PackedPoints points(search, common);
  const int workers = search_workers(search, threads);
  for_each_index(points.strips, workers, [&](int64_t strip) { points.pack(strip); });
  int64_t next = 0;  // blocks go to whoever is free, since no result depends on its worker
  for_each_worker(workers, [&](int worker) {
    Arena arena(workspace + common.used + worker * floats_per_search(search, points));
    BlockSearch block(search, points, arena);
    for (int64_t first;
         (first = __atomic_fetch_add(&next, kQueryBlock, __ATOMIC_RELAXED)) < search.query_count;)
      block.run(first);
  });
}

}  // namespace
}  // namespace gcfagg::cpu
