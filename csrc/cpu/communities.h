// The node moves of Louvain's method. `_move_in_python` in gcfagg_ext/_communities.py is the reference.
#pragma once

#include <cstdint>
#include <vector>

namespace gcfagg::cpu {

// Symmetric, in compressed rows, with weights above 0.
struct Graph {
  int32_t nodes;
  const int32_t* starts;
  const int32_t* ends;
  const double* weights;
  const double* volumes;
};

inline void move_nodes(const Graph& graph, double crowding, const int32_t* order, int32_t* labels) {
  constexpr double kLeastGain = 1e-9;  // of a node's volume, so that rounding cannot move it to and fro
  const int32_t nodes = graph.nodes;
  std::vector<double> totals(nodes), links(nodes);
  std::vector<int32_t> queue(order, order + nodes), linked;
  std::vector<char> queued(nodes, 1);
  for (int32_t node = 0; node < nodes; ++node) totals[labels[node]] += graph.volumes[node];

  for (int64_t head = 0, tail = nodes; head < tail; ++head) {
    const int32_t node = queue[head % nodes], old = labels[node];
    const int32_t first = graph.starts[node], last = graph.starts[node + 1];
    const double volume = graph.volumes[node], price = crowding * volume;
    queued[node] = 0;
    linked.clear();
    for (int32_t edge = first; edge < last; ++edge) {
      if (graph.ends[edge] == node) continue;
      const int32_t label = labels[graph.ends[edge]];
      if (links[label] == 0) linked.push_back(label);
      links[label] += graph.weights[edge];
    }
    totals[old] -= volume;
    int32_t best = old;
    double best_gain = links[old] - price * totals[old] + kLeastGain * volume;
    for (const int32_t label : linked) {
      const double gain = links[label] - price * totals[label];
      if (gain > best_gain) best = label, best_gain = gain;
      links[label] = 0;
    }
    totals[best] += volume;
    labels[node] = best;
    if (best == old) continue;
    for (int32_t edge = first; edge < last; ++edge) {
      const int32_t other = graph.ends[edge];
      if (!queued[other] && labels[other] != best) queued[other] = 1, queue[tail++ % nodes] = other;
    }
  }
}

}  // namespace gcfagg::cpu
