// Exact k-nearest-neighbour search. Float32 dot products of centred rows rule out most points while still in
// registers, by a bound that allows for rounding. The distances to the rest are computed in double precision.
#pragma once

#include <math.h>

#include "arena.h"
#include "kernels.h"
#include "parallel.h"

namespace gcfagg::cpu {
namespace {

constexpr int64_t kQueryBlock = 48;
static_assert(kQueryBlock % kBlockRows == 0);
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

// The points, centred and packed in strips. A point's score is its dot product with the query minus half its
// own squared length, so the nearest has the highest. The order is permuted, because in sorted data each
// point would beat the previous one and enter the shortlist.
class PackedPoints {
 public:
  PackedPoints(const Search& search, Arena& arena)
      : strips(divide_up(search.point_count, kStrip)),
        search_(search),
        memory_(arena.take(strips * (search.width + 2) * kStrip)),
        step_(scrambling_step(search.point_count)) {}

  // A row of error bounds, a row of initial scores (error - squared length / 2), then a row per feature.
  float* strip(int64_t number) const { return memory_ + number * (search_.width + 2) * kStrip; }
  int64_t index_at(int64_t place) const { return place * step_ % search_.point_count; }

  void pack(int64_t number) const {
    for (int64_t lane = 0; lane < kStrip; ++lane) {
      const float* point = search_.points + index_at(number * kStrip + lane) * search_.width;
      const double norm = centre(point, strip(number) + 2 * kStrip + lane, kStrip);
      const float error = strip(number)[lane] = error_of(norm);
      strip(number)[kStrip + lane] = error < HUGE_VALF ? static_cast<float>(error - norm / 2) : error;
    }
  }

  // Writes the centred row to `result`, and returns its squared length.
  double centre(const float* row, float* result, int64_t stride) const {
    for (int64_t j = 0; j < search_.width; ++j) result[j * stride] = row[j] - search_.centre[j];
    return squared_distance(row, search_.centre, search_.width);
  }

  // A row's part of the bound on a score's rounding error, which is the query's part plus the point's. It is
  // infinite if the row's products could overflow, so that such a row is never ruled out.
  float error_of(double norm) const {
    const auto terms = static_cast<double>(search_.width + 16);
    return norm < kLargestSafeNorm ? static_cast<float>(terms * (norm * FLT_EPSILON + 4 * FLT_MIN))
                                   : HUGE_VALF;
  }

  const int64_t strips;

 private:
  // A stride near count / golden ratio. It is coprime to `count`, so its multiples visit every point once.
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

// One query's candidates. A point stays while the upper bound on its score reaches the k-th largest lower
// bound so far. Most are displaced before their exact distances have to be computed.
class Shortlist {
 public:
  Shortlist() = default;
  Shortlist(const Search& search, const PackedPoints& points, Arena& arena)
      : search_(&search),
        points_(&points),
        capacity_(smaller(8 * search.k + kStrip, search.point_count)),
        sure_scores_(arena.take(kLanes + round_up(search.k, kLanes))),
        waiting_(arena.take_array<Waiting>(capacity_)),
        nearest_{arena.take_array<Found>(search.k), search.k} {}

  void start(const float* query, float error) {
    query_ = query, error_ = error, count_ = 0, least_score = -HUGE_VALF;
    fill(sure_scores_, kLanes, HUGE_VALF);
    fill(sure_scores_ + kLanes, round_up(search_->k, kLanes), -HUGE_VALF);
    for (int64_t j = 0; j < search_->k; ++j) nearest_.heap[j] = {HUGE_VAL, 0};
  }

  GCFAGG_INLINE void offer(int64_t place, float score, float error) {
    if (count_ == capacity_) measure_waiting();
    waiting_[count_++] = {place, score};
    // A branch-free insertion into the descending list of lower bounds. A NaN leaves the list unchanged.
    const Floats sure = splat(score - 2 * (error + error_));
    for (float* at = sure_scores_ + round_up(search_->k, kLanes); at > sure_scores_; at -= kLanes)
      store(at, larger(smaller(load(at - 1), sure), load(at)));
    least_score = sure_scores_[kLanes + search_->k - 1];
  }

  void finish(float* distances, int64_t* indices) {
    measure_waiting();
    for (Nearest left = nearest_; left.size > 0;) {
      distances[--left.size] = static_cast<float>(sqrt(left.heap[0].square));
      indices[left.size] = left.heap[0].index;
      left.replace_farthest(left.heap[left.size]);
    }
  }

  float least_score = 0;

 private:
  struct Waiting {
    int64_t place;
    float score;
  };

  __attribute__((noinline)) void measure_waiting() {
    const int64_t width = search_->width;
    int64_t kept = 0;
    for (int64_t i = 0; i < count_; ++i) {
      waiting_[kept] = waiting_[i];
      kept += !(waiting_[i].score < least_score);
    }
    for (int64_t i = 0; i < kept; ++i) {
      const int64_t index = points_->index_at(waiting_[i].place);
      const Found found{squared_distance(query_, search_->points + index * width, width), index};
      if (found < nearest_.heap[0]) nearest_.replace_farthest(found);
    }
    count_ = 0;
  }

  const Search* search_ = nullptr;
  const PackedPoints* points_ = nullptr;
  int64_t capacity_ = 0;
  float* sure_scores_ = nullptr;  // the k best lower bounds, descending, after kLanes sentinels of +infinity
  Waiting* waiting_ = nullptr;
  Nearest nearest_{};
  int64_t count_ = 0;
  const float* query_ = nullptr;
  float error_ = 0;
};

// One worker's search, for a block of queries at a time.
class BlockSearch {
 public:
  BlockSearch(const Search& search, const PackedPoints& points, Arena& arena)
      : search_(search), points_(points), centred_(arena.take(kQueryBlock * search.width)) {
    for (int64_t i = 0; i < smaller(kQueryBlock, search.query_count); ++i)
      lists_[i] = {search, points, arena};
  }

  void run(int64_t first) {
    const int64_t count = smaller(kQueryBlock, search_.query_count - first), width = search_.width,
                  k = search_.k;
    fill(centred_, round_up(count, kBlockRows) * width, 0.0f);
    for (int64_t i = 0; i < count; ++i) {
      const float* query = search_.queries + (first + i) * width;
      float* centred = centred_ + i / kBlockRows * kBlockRows * width + i % kBlockRows;
      lists_[i].start(query, points_.error_of(points_.centre(query, centred, kBlockRows)));
    }
    for (int64_t strip = 0; strip < points_.strips; ++strip) {
      for (int64_t i = 0; i < count; i += kBlockRows) screen(i, count, strip);
    }
    for (int64_t i = 0; i < count; ++i)
      lists_[i].finish(search_.distances + (first + i) * k, search_.indices + (first + i) * k);
  }

 private:
  GCFAGG_INLINE void screen(int64_t row, int64_t count, int64_t strip) {
    const float *a = centred_ + row * search_.width, *errors = points_.strip(strip), *b = errors + kStrip;
    const float* const end = a + kBlockRows * search_.width;
    Strip scores[kBlockRows];
#pragma GCC unroll 12
    for (int i = 0; i < kBlockRows; ++i) scores[i] = load_strip(b);
#pragma GCC unroll 4
    do {
      const Strip column = load_strip(b += kStrip);
#pragma GCC unroll 12
      for (int i = 0; i < kBlockRows; ++i) scores[i] = multiply_add(splat(a[i]), column, scores[i]);
      a += kBlockRows;
    } while (a != end);

    float kept[kBlockRows][kStrip];
    uint32_t lanes[kBlockRows], rows = 0;
#pragma GCC unroll 12
    for (int i = 0; i < kBlockRows; ++i) {
      const Floats least = splat(lists_[row + i].least_score);
      lanes[i] = lanes_not_below(scores[i].left, least) | lanes_not_below(scores[i].right, least) << kLanes;
      rows |= static_cast<uint32_t>(lanes[i] != 0) << i;
      store(kept[i], scores[i]);
    }
    for (rows &= (1u << smaller<int64_t>(count - row, kBlockRows)) - 1; rows; rows &= rows - 1) {
      const int i = __builtin_ctz(rows);
      for (uint32_t left = lanes[i]; left; left &= left - 1) {
        const int64_t lane = __builtin_ctz(left), place = strip * kStrip + lane;
        if (place < search_.point_count) lists_[row + i].offer(place, kept[i][lane], errors[lane]);
      }
    }
  }

  const Search& search_;
  const PackedPoints& points_;
  float* const centred_;  // [group of kBlockRows queries][column][query]
  Shortlist lists_[kQueryBlock];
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
  int64_t next = 0;  // scheduled dynamically, since no result depends on which worker computes it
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
