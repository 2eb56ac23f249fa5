// A method while the passes rewrite it. Here every operator makes a new tensor, views included, and
// no tensor has a place: the last passes decide what is only a view, and where the rest lie.
#pragma once

#include <list>
#include <map>
#include <optional>
#include <vector>

#include <etlens/ops/evaluate.h>
#include <etlens/program/lifetimes.h>
#include <etlens/runtime/tuning/tuned_method.h>

namespace etlens::tuning {

constexpr std::string_view kReshape = "aten::view_copy.out";

struct Task {
  int32_t origin = 0;            // The original instruction during which it runs.
  const Operator* op = nullptr;  // Null for an instruction that is kept as it is.
  std::vector<ValueId> arguments;
  std::vector<ValueId> results;
  std::optional<Instruction> kept;
  bool is_original = false;
  bool is_view = false;
  bool is_removed = false;

  bool is(std::string_view name) const { return op != nullptr && !is_removed && op->name == name; }
  ValueId result() const { return results.front(); }
};

class Draft {
 public:
  Draft(const Method& method, const MemoryUse& use, const NamedData& named_data,
        const OperatorTable& table, Workspace& workspace);

  /// In order. Passes may insert while they iterate, and removed tasks stay, marked.
  std::list<Task>& tasks() { return tasks_; }
  Method& method() { return method_; }
  std::map<int32_t, Fate>& fates() { return fates_; }

  // What is known of a value.

  /// Throws if it is no tensor. The reference lasts until the next value is added.
  TensorSpec& spec(ValueId id);
  Dims sizes(ValueId id) { return spec(id).sizes; }
  bool is_static(ValueId id) { return spec(id).dynamism == Dynamism::Static; }
  bool is_float32(ValueId id) const;

  /// Something outside the passes' sight uses it, so it must exist, laid out as it was.
  bool is_pinned(ValueId id) const { return facts_[id].is_pinned; }

  /// Its contents may change after it is made, so it must be read just when it was meant to be.
  bool is_mutable(ValueId id) const { return facts_[id].is_mutable; }

  /// Null unless it is a constant tensor.
  const Tensor* constant(ValueId id) const;

  /// Whether it is known before the method runs: a constant, a literal, or a list of them.
  bool is_known(ValueId id) const;

  /// Whether it is an optional argument that was left out.
  bool is_absent(ValueId id) const;

  /// A known number, or the element of a constant of no dimensions.
  std::optional<double> known_number(ValueId id) const;

  /// A known value; any other tensor as its shape.
  Operand operand(ValueId id);

  /// The tensors of a list, or the value itself if it is one.
  std::vector<ValueId> tensors_in(ValueId id) const;

  Task* producer(ValueId id) const { return facts_[id].producer; }
  const std::vector<Task*>& users(ValueId id) const { return facts_[id].users; }

  /// Null unless one task reads it, once, and it is not pinned.
  Task* only_user(ValueId id) const;

  // Changes.

  ValueId add_value(const Operand& known);
  ValueId add_integers(const Dims& integers);
  ValueId add_tensor(DType dtype, const Dims& sizes);
  void make_constant(ValueId id, const Tensor& tensor);

  /// The new task runs during `before`'s instruction, and becomes the producer of `results`.
  Task& insert(Task& before, std::string_view op, std::vector<ValueId> arguments,
               std::vector<ValueId> results);

  /// Likewise, a task that gives `source` the sizes of `result`.
  void insert_reshape(Task& before, ValueId source, ValueId result);

  /// A static value in another shape, looking through earlier reshapes.
  ValueId reshape(ValueId id, const Dims& sizes, Task& before);

  void add_argument(Task& task, ValueId id);
  void set_argument(Task& task, size_t index, ValueId id);

  /// Removes a task whose result now equals `source`. If that result is pinned, a copy stays.
  void bypass(Task& task, ValueId source, Fate fate);

  /// Also removes the tasks that only this one needed, with the same fate.
  void remove(Task& task, Fate fate);

  /// Runs an operator now.
  std::vector<Value> evaluate(std::string_view op, const std::vector<Operand>& operands,
                              std::vector<ResultRequest> results = {});

  /// The constants that are still needed.
  ConstantOverrides take_constants();

 private:
  struct Facts {
    Task* producer = nullptr;
    std::vector<Task*> users;
    std::optional<Tensor> constant;
    bool is_variable = false;
    bool is_pinned = false;
    bool is_mutable = false;
  };

  void find_mutable(const MemoryUse& use);
  void import_instruction(int32_t index, const Instruction& instruction);
  void import_views_of(ValueId base, int32_t origin);
  void import_view(ValueId view, ValueId base, ValueId sizes, int32_t origin, bool is_original);
  void keep(int32_t origin, Instruction instruction, const std::vector<ValueId>& values);
  Task& add_task(std::list<Task>::iterator position, Task task);
  void forget_use(Task& task, ValueId id);

  Method method_;
  const OperatorTable& table_;
  Workspace& workspace_;
  std::list<Task> tasks_;
  std::map<const Task*, std::list<Task>::iterator> positions_;
  std::vector<Facts> facts_;
  std::multimap<ValueId, ValueId> static_views_;  // By base.
  std::map<int32_t, Fate> fates_;
};

}  // namespace etlens::tuning
