// An alignment that is too large must say so, and not pass for one that found nothing.
#include <etlens/analysis/join/event_alignment.h>
#include <etlens/analysis/join/method_graph.h>

#include "support/testing.h"

namespace etlens {
namespace {

TEST(Alignment, TooManyUnmappedInstructionsAreNoted) {
  const Record record(fixture("models/cond/model.etrecord"));
  const MethodGraph graph(record, record.methods().front());
  std::vector<std::string> notes;
  Outline outline;
  outline.instructions[100] = {InstructionKind::Kernel};
  graph.join(outline, &notes);
  EXPECT_THAT(notes, testing::IsEmpty());
  outline.instructions[2'000'000] = {InstructionKind::Kernel};
  graph.join(outline, &notes);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("too many to align")));
}

TEST(Alignment, EventsAreExactUnlessTwoPathsTieOrTheyAreTooMany) {
  static constexpr LayerKind kAdd = {"Add", "add"};
  const DelegateEvent event{.title = "Add", .kinds = {&kAdd}};
  const auto align = [&](size_t events, size_t layers) {
    return align_events(std::vector(events, event), std::vector(layers, LinkedLayer{{&kAdd}}));
  };
  using testing::FieldsAre;
  EXPECT_THAT(align(2, 2).value(),
              ElementsAre(FieldsAre(0U, Mapping::Exact), FieldsAre(1U, Mapping::Exact)));
  EXPECT_THAT(align(1, 2).value(), ElementsAre(FieldsAre(0U, Mapping::Uncertain)));
  EXPECT_FALSE(align(10'000, 10'000));
}

}  // namespace
}  // namespace etlens
