// Answers questions about the C++ library that it is built with. A line of input is an engine, a seed and calls:
//   raw COUNT | TYPE A B COUNT | shuffle N | sample N K | reservoir N K
// TYPE is int16, int32, uint32, int64 or uint64.
// The answer is one line: the values of all the calls, and then the number of engine calls.
#include <algorithm>
#include <cstdint>
#include <iostream>
#include <iterator>
#include <numeric>
#include <random>
#include <sstream>
#include <string>
#include <vector>

struct Tvm : std::minstd_rand {
  explicit Tvm(uint64_t seed) : std::minstd_rand(seed) {}
  static constexpr result_type min() { return 0; }
};

template <class E> struct Counted {
  using result_type = typename E::result_type;
  E engine;
  long calls = 0;
  static constexpr result_type min() { return E::min(); }
  static constexpr result_type max() { return E::max(); }
  result_type operator()() { ++calls; return engine(); }
};

template <class T> T next(std::istream& in) { T value; in >> value; return value; }

template <class T, class G> void integers(G& g, std::istream& in) {
  T a = next<T>(in), b = next<T>(in);
  std::uniform_int_distribution<T> distribution(a, b);
  for (int count = next<int>(in); count--;) std::cout << distribution(g) << ' ';
}

template <class G> void rearrange(G& g, const std::string& call, std::istream& in) {
  std::vector<int> items(next<size_t>(in)), out;
  std::iota(items.begin(), items.end(), 0);
  if (call == "shuffle") {
    std::shuffle(items.begin(), items.end(), g);
    out = items;
  } else if (call == "sample") {
    std::sample(items.begin(), items.end(), std::back_inserter(out), next<size_t>(in), g);
  } else {
    std::stringstream text;
    for (int item : items) text << item << ' ';
    out.resize(next<size_t>(in));
    using Reader = std::istream_iterator<int>;
    out.erase(std::sample(Reader(text), Reader(), out.begin(), out.size(), g), out.end());
  }
  for (int item : out) std::cout << item << ' ';
}

template <class E> void answer(std::istream& in) {
  Counted<E> g{E(next<uint64_t>(in))};
  for (std::string call; in >> call;) {
    if (call == "raw") for (int count = next<int>(in); count--;) std::cout << g() << ' ';
    else if (call == "int16") integers<int16_t>(g, in);
    else if (call == "int32") integers<int32_t>(g, in);
    else if (call == "uint32") integers<uint32_t>(g, in);
    else if (call == "int64") integers<int64_t>(g, in);
    else if (call == "uint64") integers<uint64_t>(g, in);
    else rearrange(g, call, in);
  }
  std::cout << g.calls << std::endl;
}

int main() {
#ifdef _GLIBCXX_RELEASE
  std::cout << "libstdc++ " << _GLIBCXX_RELEASE << std::endl;
#else
  std::cout << "libc++ " << _LIBCPP_VERSION << std::endl;
#endif
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream in(line);
    std::string engine = next<std::string>(in);
    if (engine == "MinstdRand0") answer<std::minstd_rand0>(in);
    else if (engine == "MinstdRand") answer<std::minstd_rand>(in);
    else if (engine == "MT19937") answer<std::mt19937>(in);
    else if (engine == "MT19937_64") answer<std::mt19937_64>(in);
    else answer<Tvm>(in);
  }
}
