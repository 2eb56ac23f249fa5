#include <set>
#include <unordered_map>

#include <etlens/formats/pickle/pickle_machine.h>
#include <etlens/formats/read_checks.h>

namespace etlens {
namespace {

class PickleMachine {
 public:
  PickleMachine(const Bytes& bytes, size_t& position, PickleVocabulary& vocabulary,
                PickleHeap& heap)
      : bytes_(bytes), position_(position), vocabulary_(vocabulary), heap_(heap) {}

  PickleObject& run() {
    for (auto op = next<PickleOp>(); op != PickleOp::Stop; op = next<PickleOp>()) execute(op);
    if (!unknown_globals_.empty()) refuse_global(*unknown_globals_.begin());
    return top();
  }

 private:
  using Sequence = PickleObject::Sequence;

  template <class T>
  T next() {
    return load_unaligned<T>(take(sizeof(T)).data());
  }

  Bytes take(uint64_t size) {
    Bytes taken = bytes_.slice(position_, size, "a pickle");
    position_ += size;
    return taken;
  }

  std::string take_line() {
    const size_t end = bytes_.text().find('\n', position_);
    require(end != std::string_view::npos, "truncated: a pickle ends inside a name");
    std::string line(take(end - position_).text());
    ++position_;
    return line;
  }

  void push(PickleObject object) {
    constexpr int64_t kMostObjects = 4'000'000;  // A tensor takes about fifteen.
    if (std::ssize(heap_) >= kMostObjects) {
      fail("its pickle has more than {} objects, which is the limit", with_commas(kMostObjects));
    }
    stack_.push_back(&heap_.emplace_back(std::move(object)));
  }

  void push_int(int64_t number) { push({number}); }
  void push_text(uint64_t size) { push({std::string(take(size).text())}); }

  PickleObject& top() {
    require(!stack_.empty(), "damaged: a pickle's stack is empty");
    return *stack_.back();
  }

  Sequence pop(size_t count) {
    require(count <= stack_.size(), "damaged: a pickle's stack is empty");
    Sequence items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Sequence pop_to_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size(), "damaged: a pickle lacks a mark");
    const size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  template <class T>
  T& top_as(std::string_view what) {
    top().as<T>(what);
    return std::get<T>(top().content);
  }

  void append(const Sequence& items) {
    auto& list = top_as<Sequence>("a list");
    list.insert(list.end(), items.begin(), items.end());
  }

  void set_items(const Sequence& items) {
    auto& dict = top_as<PickleObject::Dict>("a dict");
    for (size_t i = 0; i + 1 < items.size(); i += 2) dict.emplace_back(items[i], items[i + 1]);
  }

  void recall(uint32_t key) {
    const auto found = memo_.find(key);
    require(found != memo_.end(), "damaged: a pickle recalls an object that it never stored");
    stack_.push_back(found->second);
  }

  [[noreturn]] static void refuse_global(std::string_view global) {
    throw Error(format("its pickle names {}, and etlens reads data but never runs code", global),
                "Save only tensors, numbers, strings, and lists, tuples and dicts of them");
  }

  // An unknown one is refused later, unless it turns out to be the class of a named tuple.
  void push_global(const std::string& module, const std::string& name) {
    std::string global = module + "." + name;
    if (!vocabulary_.knows(global)) unknown_globals_.insert(global);
    push({PickleObject::Global{std::move(global)}});
  }

  void push_call() {
    const Sequence call = pop(2);
    const std::string& function = call[0]->as<PickleObject::Global>("a function").name;
    if (!vocabulary_.knows(function)) refuse_global(function);
    push(vocabulary_.call(function, call[1]->as<Sequence>("arguments")));
  }

  // A named tuple is its class and its items, and stands for just the items. An instance of another
  // class has no items, or gets attributes next.
  void push_named_tuple() {
    const Sequence call = pop(2);
    const std::string& type = call[0]->as<PickleObject::Global>("a class").name;
    if (vocabulary_.knows(type))
      return push(vocabulary_.call(type, call[1]->as<Sequence>("arguments")));
    if (call[1]->as<Sequence>("arguments").empty()) refuse_global(type);
    unknown_globals_.erase(type);
    stack_.push_back(call[1]);
    named_tuples_[call[1]] = &type;
  }

  // Attributes, such as a state dict's versions, are of no use to us.
  void drop_attributes() {
    pop(1);
    const auto instance = named_tuples_.find(&top());
    if (instance != named_tuples_.end()) refuse_global(*instance->second);
  }

  // Two's complement. Anything wider than 64 bits, such as torch's magic number, stays bytes.
  void push_long(const Bytes& digits) {
    if (digits.size() > sizeof(int64_t)) return push({digits});
    const bool is_negative = !digits.empty() && (digits.text().back() & 0x80) != 0;
    int64_t number = is_negative ? -1 : 0;
    std::memcpy(&number, digits.data(), digits.size());
    push_int(number);
  }

  void execute(PickleOp op) {
    switch (op) {
      case PickleOp::Proto:
        return require_known_version("the pickle protocol", next<uint8_t>(), 5);
      case PickleOp::Frame:
        take(sizeof(uint64_t));
        return;
      case PickleOp::Mark:
        return marks_.push_back(stack_.size());

      case PickleOp::None:
        return push({});
      case PickleOp::NewTrue:
      case PickleOp::NewFalse:
        return push({op == PickleOp::NewTrue});
      case PickleOp::BinInt:
        return push_int(next<int32_t>());
      case PickleOp::BinInt1:
        return push_int(next<uint8_t>());
      case PickleOp::BinInt2:
        return push_int(next<uint16_t>());
      case PickleOp::Long1:
        return push_long(take(next<uint8_t>()));
      case PickleOp::BinFloat:
        return push({std::bit_cast<double>(__builtin_bswap64(next<uint64_t>()))});
      case PickleOp::ShortBinUnicode:
        return push_text(next<uint8_t>());
      case PickleOp::BinUnicode:
        return push_text(next<uint32_t>());
      case PickleOp::BinUnicode8:
        return push_text(next<uint64_t>());
      case PickleOp::ShortBinBytes:
        return push({take(next<uint8_t>())});
      case PickleOp::BinBytes:
        return push({take(next<uint32_t>())});
      case PickleOp::BinBytes8:
        return push({take(next<uint64_t>())});

      case PickleOp::EmptyTuple:
      case PickleOp::EmptyList:
        return push({Sequence()});
      case PickleOp::EmptyDict:
        return push({PickleObject::Dict()});
      case PickleOp::Tuple:
        return push({pop_to_mark()});
      case PickleOp::Tuple1:
        return push({pop(1)});
      case PickleOp::Tuple2:
        return push({pop(2)});
      case PickleOp::Tuple3:
        return push({pop(3)});
      case PickleOp::Append:
        return append(pop(1));
      case PickleOp::Appends:
        return append(pop_to_mark());
      case PickleOp::SetItem:
        return set_items(pop(2));
      case PickleOp::SetItems:
        return set_items(pop_to_mark());

      case PickleOp::BinPut:
        return remember(next<uint8_t>());
      case PickleOp::LongBinPut:
        return remember(next<uint32_t>());
      case PickleOp::Memoize:
        return remember(memo_.size());
      case PickleOp::BinGet:
        return recall(next<uint8_t>());
      case PickleOp::LongBinGet:
        return recall(next<uint32_t>());

      case PickleOp::Global: {
        const std::string module = take_line();
        return push_global(module, take_line());
      }
      case PickleOp::StackGlobal: {
        const Sequence names = pop(2);
        return push_global(names[0]->as<std::string>("a module"),
                           names[1]->as<std::string>("a name"));
      }
      case PickleOp::Reduce:
        return push_call();
      case PickleOp::NewObj:
        return push_named_tuple();
      case PickleOp::BinPersId:
        return push(vocabulary_.resolve(*pop(1)[0]));
      case PickleOp::Build:
        return drop_attributes();
      default:
        fail("its pickle has opcode 0x{:02x} at byte {}, which plain data never needs",
             static_cast<int>(op), position_ - 1);
    }
  }

  void remember(uint32_t key) { memo_[key] = &top(); }

  const Bytes& bytes_;
  size_t& position_;
  PickleVocabulary& vocabulary_;
  PickleHeap& heap_;
  Sequence stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint32_t, PickleObject*> memo_;
  std::set<std::string> unknown_globals_;
  std::unordered_map<const PickleObject*, const std::string*> named_tuples_;  // With their classes.
};

}  // namespace

PickleObject& unpickle(const Bytes& bytes, size_t& position, PickleVocabulary& vocabulary,
                       PickleHeap& heap) {
  return PickleMachine(bytes, position, vocabulary, heap).run();
}

}  // namespace etlens
